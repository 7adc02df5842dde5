"""Replies from :generateContent and :streamGenerateContent."""

import re
from typing import cast

from ...core.jsonio import Json, as_count, as_object, as_text, dig, dumps, objects, parsed, present, with_path, without
from ..events import Call, CallPiece, Event, Fault, Finish, FinishReason, OtherOutput, Seal, TextSeal, Thought, Usage
from ..reply_format import Block, ReplyReader, ReplyWriter, read_text
from ..stream import sse
from ..usage import read_gemini_usage
from .blocks import PLACEHOLDER_SIGNATURE, SIGNATURE, can_be_signature

UNPARSED_ARGUMENTS = "invalid_json"  # holds arguments that are not an object, which is all that `args` can be
_WIRE_REASONS: dict[FinishReason, str] = {
    "stop": "STOP",
    "calls": "STOP",
    "length": "MAX_TOKENS",
    "overflow": "MAX_TOKENS",
    "filtered": "SAFETY",
}
_NO_REASON_YET = ("", "FINISH_REASON_UNSPECIFIED")
_UNFINISHED_REASONS = ("MAX_TOKENS", "CONTINUATION")
_FILTERED_REASON = re.compile("SAFETY|RECITATION|BLOCKLIST|PROHIBITED|SPII|LANGUAGE|MODEL_ARMOR")
_FAILED_REASON = re.compile("MALFORMED|UNEXPECTED_TOOL_CALL|TOO_MANY_TOOL_CALLS|MISSING_THOUGHT_SIGNATURE")
_STATUS_NAMES = {
    401: "UNAUTHENTICATED",
    402: "FAILED_PRECONDITION",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    504: "DEADLINE_EXCEEDED",
}
_ERROR_INFO = "type.googleapis.com/google.rpc.ErrorInfo"


class GeminiReader(ReplyReader):
    """Reads chunks and whole replies, which have the same shape. A call arrives whole, in one part."""

    always_gives_reason = True
    may_come_as_list = True

    def __init__(self) -> None:
        self._calls_read = 0
        self._counts: object = None
        self._unfinished: set[int] = set()  # the candidates that have begun and not ended
        self._finish: Finish | None = None  # the first candidate's

    def read_event(self, payload: Json) -> list[Event]:
        if payload.get("error"):
            return [Fault(payload)]
        usage = self._read_usage(payload.get("usageMetadata"))
        if "promptFeedback" in payload and dig(payload, "promptFeedback.blockReason"):
            self._finish = Finish("filtered")
            return [self._finish, *usage]
        events: list[Event] = []
        for position, candidate in enumerate(objects(payload.get("candidates"))):
            index = as_count(candidate.get("index", position))
            reason = as_text(candidate.get("finishReason"))
            if reason and index == 0 and _FAILED_REASON.search(reason):
                return [*usage, _fault(reason)]
            for part in objects(as_object(candidate.get("content")).get("parts")):
                events += self._read_part(part, index)
            events += self._read_ending(candidate, index, reason)
        return events + usage

    def read_whole(self, body: Json) -> list[Event]:
        return self.read_event(body)

    def missing_ending(self, reason: FinishReason, usage: Usage) -> bytes:
        if self._finish:
            return b""
        return sse.event({"candidates": [_candidate([]) | {"finishReason": _WIRE_REASONS[reason]}]})

    def add_call(self, finish: Json, call: Call) -> bytes:
        block = Block("call", 0, seal=PLACEHOLDER_SIGNATURE, call_id=call.call_id, name=call.name)
        for candidate in objects(finish.get("candidates"))[:1]:
            parts = objects(dig(candidate, "content.parts"))
            candidate["content"] = {"role": "model", "parts": [*parts, _part(block, call.arguments)]}
        return b""

    def _read_usage(self, counts: object) -> list[Event]:
        """Every chunk has counts, and most only repeat the last."""
        if not counts or counts == self._counts:
            return []
        self._counts = counts
        return [read_gemini_usage(as_object(counts))]

    def _read_part(self, part: Json, candidate: int) -> list[Event]:
        """Calls are read from every candidate, since each needs a verdict. Prose is read from the first alone."""
        if "functionCall" in part:
            return [self._read_call(as_object(part["functionCall"]), as_text(part.get(SIGNATURE)))]
        if candidate:
            return [OtherOutput()]
        if "text" not in part and without(part, "thought", SIGNATURE):
            return [OtherOutput(part)]
        return _read_prose(part)

    def _read_call(self, call: Json, seal: str) -> CallPiece:
        given = call.get("args")
        arguments = as_text(given) or dumps(given or {}).decode()
        call["args"] = given or {}  # so that a veto writes an object here
        call_id = as_text(call.get("id"))
        name = as_text(call.get("name"))
        self._calls_read += 1
        return CallPiece(self._calls_read, call, "args", arguments, call_id, name, restates=True, last=True, seal=seal)

    def _read_ending(self, candidate: Json, index: int, reason: str) -> list[Event]:
        """The first candidate's finish, once every candidate has had its own."""
        if reason in _NO_REASON_YET:
            self._unfinished.add(index)
            return []
        self._unfinished.discard(index)
        if index == 0:
            self._finish = Finish(_read_reason(reason), without(candidate, "content"))
        if self._finish and not self._unfinished:
            return [self._finish]
        return []


def _read_prose(part: Json) -> list[Event]:
    seal = as_text(part.get(SIGNATURE))
    if part.get("thought"):
        thought = Thought(as_text(part.get("text")))
        if seal:
            return [thought, Seal(seal)]
        return [thought]
    events = read_text(part.get("text"))
    if seal:
        events.append(TextSeal(seal))
    return events


def _read_reason(wire_reason: str) -> FinishReason:
    if wire_reason in _UNFINISHED_REASONS:
        return "length"
    if _FILTERED_REASON.search(wire_reason):
        return "filtered"
    return "stop"


def _fault(reason: str) -> Fault:
    """A failed finish, as an error. `finishMessage` is left out: it quotes the model, which could say anything."""
    return Fault({"error": {"code": None, "message": f"The model gave no usable reply: {reason}", "status": reason}})


class GeminiWriter(ReplyWriter):
    """Writes chunks of one part each, or a whole reply."""

    passing_error = "UNAVAILABLE"
    seals_calls = True
    keep_alive = b"\n\n"  # Google's Python SDK takes a comment for broken JSON

    def __init__(self, reply_id: str, model: str, created: int) -> None:
        super().__init__(reply_id, model, created)
        self._ending: Json = {}
        # Clients drop a signature that comes on an empty thought, so the newest piece waits in case one follows.
        self._waiting_thought = ""

    @staticmethod
    def error(status: int, code: str, message: str) -> Json:
        usual_name = "UNAVAILABLE" if status >= 500 else "INVALID_ARGUMENT"
        details = [{"@type": _ERROR_INFO, "reason": code}]
        name = _STATUS_NAMES.get(status, usual_name)
        return {"error": {"code": status, "message": message, "status": name, "details": details}}

    @staticmethod
    def stream_error(kind: str, code: str, message: str) -> Json:
        status = 503 if kind == GeminiWriter.passing_error else 400
        return GeminiWriter.error(status, code, message)

    @staticmethod
    def error_frames(event: Json) -> bytes:
        """The error, then its message as an event that is not JSON.

        OpenCode 1 skips error events here, and would take the reply as finished. It does report an event that it
        cannot parse, with its text. Clients that read the error stop before that.
        """
        if not dig(event, "error.code"):  # a provider's refusal, which OpenCode 2 would retry if it had no number
            event = with_path(event, "error.code", 400)
        words = " ".join(as_text(dig(event, "error.message")).split())
        return sse.event(event) + b"data: tokenweir: %s\n\n" % words.encode(errors="replace")

    def write(self, event: Event) -> bytes:
        if isinstance(event, TextSeal):
            opening = self._extend("text", "")
            self.blocks[-1].seal = event.seal
            return opening + self._close()
        if isinstance(event, OtherOutput) and event.gemini_part:
            block = Block("text", len(self.blocks), gemini_part=event.gemini_part)
            return self._open(block) + self._close()
        if isinstance(event, Finish):
            self._ending = event.gemini_fields
        return super().write(event)

    def start(self) -> bytes:
        return b""

    def block_delta(self, block: Block, text: str) -> bytes:
        if block.kind != "thought":
            return self._chunk(_part(block, text))
        earlier = self._waiting_thought
        self._waiting_thought = text
        if earlier:
            return self._chunk(_part(block, earlier))
        return b""

    def block_end(self, block: Block) -> bytes:
        rest = self._waiting_thought
        self._waiting_thought = ""
        if block.kind != "call" and (rest or block.seal or block.gemini_part):
            return self._chunk(_part(block, rest))
        return b""

    def end(self) -> bytes:
        return sse.event(self._finished([{"text": ""}]))

    def whole(self) -> Json:
        said = [block for block in self.blocks if block.pieces or block.seal or block.gemini_part]
        return self._finished([_part(block, block.text) for block in said])

    def _chunk(self, part: Json) -> bytes:
        return sse.event(self._envelope(_candidate([part])))

    def _finished(self, parts: list[Json]) -> Json:
        candidate = _candidate(parts) | {"finishReason": _WIRE_REASONS[self.reason]} | self._ending
        return self._envelope(candidate) | {"usageMetadata": _write_usage(self.usage)}

    def _envelope(self, candidate: Json) -> Json:
        return {"candidates": [candidate], "modelVersion": self.model, "responseId": self.reply_id}


def _candidate(parts: list[Json]) -> Json:
    return {"content": {"role": "model", "parts": parts}, "index": 0}


def _part(block: Block, text: str) -> Json:
    """The part that holds `text`, which is some or all of a block."""
    if block.gemini_part:
        return block.gemini_part
    part: Json = {"text": text}
    if block.kind == "thought":
        part["thought"] = True
    elif block.kind == "call":
        part = {"functionCall": {"id": block.call_id, "name": block.name, "args": _write_arguments(text)}}
    if can_be_signature(block.seal):
        part[SIGNATURE] = block.seal
    return part


def _write_arguments(text: str) -> Json:
    """Broken arguments are kept, so that the tool refuses them and the model sees what it wrote."""
    arguments = parsed(text)
    if isinstance(arguments, dict):
        return cast(Json, arguments)
    return {UNPARSED_ARGUMENTS: text}


def _write_usage(usage: Usage) -> Json:
    thoughts = min(usage.reasoning, usage.output)
    return present(
        promptTokenCount=usage.input,
        cachedContentTokenCount=usage.cached or None,
        candidatesTokenCount=usage.output - thoughts,
        thoughtsTokenCount=thoughts or None,
        totalTokenCount=usage.input + usage.output,
    )
