"""A request as the provider saw it, read the same way in every dialect."""

import json
import re
import threading
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import unquote

from .wire import PATHS, Usage

TITLE_PROMPTS = ("You are a title generator", "You name conversations")
_GEMINI_PATH = re.compile(r"/models/([^?]+):(generateContent|streamGenerateContent(?=\?alt=sse))")


def text_of(content):
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content if isinstance(part, dict))
    return content or ""


def parsed(text):
    """The JSON value in `text`, or `text` itself where a test sent something else."""
    try:
        return json.loads(text)
    except (ValueError, TypeError):
        return text


def reply_limit(body):
    return body.get(
        "max_tokens", body.get("max_output_tokens", body.get("generationConfig", {}).get("maxOutputTokens"))
    )


def _gemini_output(response):
    return next((response[key] for key in ("content", "output", "error") if key in response), response)


@dataclass(eq=False)
class Received:
    method: str
    path: str  # with its query
    headers: dict = field(repr=False)
    raw: bytes = field(repr=False)
    usage: Usage | None = None
    disconnected: threading.Event = field(default_factory=threading.Event, repr=False)

    @cached_property
    def body(self):
        value = parsed(self.raw)
        return value if isinstance(value, dict) else {}

    @property
    def dialect(self):
        if self.method == "POST" and _GEMINI_PATH.search(self.path):
            return "gemini"
        path = self.path.partition("?")[0]
        return next((name for name, end in PATHS.items() if self.method == "POST" and path.endswith(end)), None)

    @property
    def model(self):
        if self.dialect == "gemini":
            return unquote(_GEMINI_PATH.search(self.path)[1])
        return self.body.get("model")

    @property
    def streamed(self):
        if self.dialect == "gemini":
            return ":streamGenerateContent" in self.path
        return bool(self.body.get("stream"))

    @property
    def items(self):
        items = self.body.get({"responses": "input", "gemini": "contents"}.get(self.dialect, "messages"), [])
        return items if isinstance(items, list) else [{"role": "user", "content": items}]

    @property
    def system(self):
        if self.dialect == "gemini":
            return text_of(self.body.get("systemInstruction", {}).get("parts"))
        inline = [item.get("content") for item in self.items if item.get("role") in ("system", "developer")]
        return "".join(map(text_of, [self.body.get("system"), self.body.get("instructions"), *inline]))

    @property
    def is_title(self):
        return self.system.startswith(TITLE_PROMPTS)

    @property
    def results(self):
        if self.dialect == "gemini":
            return [_gemini_output(part["functionResponse"]["response"]) for part in self.parts("functionResponse")]
        if self.dialect == "chat":
            return [text_of(item.get("content")) for item in self.items if item.get("role") == "tool"]
        if self.dialect == "responses":
            return [text_of(item["output"]) for item in self._typed("function_call_output")]
        return [text_of(block.get("content")) for block in self._typed("tool_result")]

    @property
    def calls(self):
        if self.dialect == "gemini":
            calls = [part["functionCall"] for part in self.parts("functionCall")]
            return [(call["name"], call.get("args", {})) for call in calls]
        if self.dialect == "messages":
            return [(block["name"], block["input"]) for block in self._typed("tool_use")]
        in_chat = [call["function"] for item in self.items for call in item.get("tool_calls") or ()]
        return [(call["name"], parsed(call["arguments"])) for call in in_chat or self._typed("function_call")]

    @property
    def reasonings(self):
        if self.dialect == "gemini":
            return [part["text"] for part in self.parts("thought")]
        if self.dialect == "chat":
            return [text for item in self.items if (text := item.get("reasoning_content") or item.get("reasoning"))]
        if self.dialect == "responses":
            return [text_of(item.get("summary")) for item in self._typed("reasoning")]
        return [block["thinking"] for block in self._typed("thinking")]

    @property
    def effort(self):
        """The level, or the thinking budget where no level is given."""
        if self.dialect == "gemini":
            thinking = self.body.get("generationConfig", {}).get("thinkingConfig", {})
            return thinking.get("thinkingLevel", "").lower() or thinking.get("thinkingBudget")
        reasoning, config, thinking = (self.body.get(key) or {} for key in ("reasoning", "output_config", "thinking"))
        level = self.body.get("reasoning_effort") or reasoning.get("effort") or config.get("effort")
        return level or thinking.get("budget_tokens")

    @property
    def declared(self):
        """The definition of each tool, by name."""
        groups = (tool.get("functionDeclarations", [tool.get("function", tool)]) for tool in self.body["tools"])
        return {spec["name"]: spec for group in groups for spec in group}

    @property
    def tool_choice(self):
        """In chat's words, unless it names a tool."""
        if self.dialect == "gemini":
            return self.body["toolConfig"]["functionCallingConfig"]["mode"].lower()
        chosen = self.body["tool_choice"]
        return chosen["type"] if self.dialect == "messages" else chosen

    def parts(self, key):
        """Gemini's parts that have this key."""
        return [part for item in self.items for part in item.get("parts", ()) if key in part]

    def _typed(self, kind):
        blocks = [block for item in self.items if isinstance(item.get("content"), list) for block in item["content"]]
        return [entry for entry in (*self.items, *blocks) if entry.get("type") == kind]
