"""A request as the provider saw it, read the same way in every dialect."""

import json
import threading
from dataclasses import dataclass, field
from functools import cached_property

from .wire import PATHS, Usage

TITLE_PROMPTS = ("You are a title generator", "You name conversations")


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
        path = self.path.partition("?")[0]
        return next((name for name, end in PATHS.items() if self.method == "POST" and path.endswith(end)), None)

    @property
    def model(self):
        return self.body.get("model")

    @property
    def items(self):
        items = self.body.get("input" if self.dialect == "responses" else "messages", [])
        return items if isinstance(items, list) else [{"role": "user", "content": items}]

    @property
    def system(self):
        inline = [item.get("content") for item in self.items if item.get("role") in ("system", "developer")]
        return "".join(map(text_of, [self.body.get("system"), self.body.get("instructions"), *inline]))

    @property
    def is_title(self):
        return self.system.startswith(TITLE_PROMPTS)

    @property
    def results(self):
        if self.dialect == "chat":
            return [text_of(item.get("content")) for item in self.items if item.get("role") == "tool"]
        if self.dialect == "responses":
            return [text_of(item["output"]) for item in self._typed("function_call_output")]
        return [text_of(block.get("content")) for block in self._typed("tool_result")]

    @property
    def calls(self):
        if self.dialect == "messages":
            return [(block["name"], block["input"]) for block in self._typed("tool_use")]
        in_chat = [call["function"] for item in self.items for call in item.get("tool_calls") or ()]
        return [(call["name"], parsed(call["arguments"])) for call in in_chat or self._typed("function_call")]

    @property
    def reasonings(self):
        if self.dialect == "chat":
            return [text for item in self.items if (text := item.get("reasoning_content") or item.get("reasoning"))]
        if self.dialect == "responses":
            return [text_of(item.get("summary")) for item in self._typed("reasoning")]
        return [block["thinking"] for block in self._typed("thinking")]

    @property
    def effort(self):
        """The level, or in Messages the thinking budget where no level is given."""
        reasoning, config, thinking = (self.body.get(key) or {} for key in ("reasoning", "output_config", "thinking"))
        level = self.body.get("reasoning_effort") or reasoning.get("effort") or config.get("effort")
        return level or thinking.get("budget_tokens")

    def _typed(self, kind):
        blocks = [block for item in self.items if isinstance(item.get("content"), list) for block in item["content"]]
        return [entry for entry in (*self.items, *blocks) if entry.get("type") == kind]
