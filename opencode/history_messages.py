"""One form for the messages that OpenCode 1 and 2 store and export."""

from dataclasses import dataclass, field

from ..dialects.events import Usage
from ..dialects.jsonio import Json, as_count, as_object, as_text, dig, dumps, objects
from ..dialects.parts import Kind, Part

_SPOKEN = {"text": Kind.TEXT, "reasoning": Kind.REASONING}


@dataclass(slots=True)
class Message:
    """A user's message, one step of the model, or a compaction. Times are epoch milliseconds."""

    id: str
    role: str  # user, assistant, compaction, or another of version 2's row types
    data: Json  # the row as stored
    parts: list[Part] = field(default_factory=list[Part])  # as later requests carry it: results follow all calls
    provider: str = ""
    model: str = ""
    variant: str = ""
    replaces_history: bool = False  # a compaction that succeeded
    keeps_from: str = ""  # the first message that the compaction asked for here leaves as it is
    inherited: bool = False  # a copy of another session's message: context here, but paid for there

    @property
    def created(self) -> int:
        return _time(dig(self.data, "time.created"))

    @property
    def completed(self) -> int:
        return _time(dig(self.data, "time.completed"))

    @property
    def agent(self) -> str:
        return as_text(self.data.get("agent"))

    @property
    def cost(self) -> float:
        cost = self.data.get("cost")
        return cost if isinstance(cost, int | float) and 0 <= cost < 1e12 else 0

    @property
    def usage(self) -> Usage:
        tokens = as_object(self.data.get("tokens"))
        fresh, cached, written, output, reasoning = (
            as_count(dig(tokens, path)) for path in ("input", "cache.read", "cache.write", "output", "reasoning")
        )
        return Usage(fresh, cached, written, output + reasoning, reasoning)


def from_version_1(message_id: str, data: Json, stored_parts: list[Json]) -> Message:
    message = Message(message_id, as_text(data.get("role")), data)
    if message.role != "assistant":
        for stored in stored_parts:
            if stored.get("type") == "text" and not stored.get("ignored"):
                message.parts.append(Part(Kind.USER, as_text(stored.get("text"))))
            elif stored.get("type") == "file":
                message.parts += _attachment(as_text(stored.get("mime")), as_text(stored.get("url")))
            elif stored.get("type") == "compaction":
                message.keeps_from = as_text(stored.get("tail_start_id"))
        return message
    message.provider, message.model, message.variant = (
        as_text(data.get(key)) for key in ("providerID", "modelID", "variant")
    )
    message.parts = _step(stored_parts)
    if data.get("summary") is True:
        message.role, message.replaces_history = "compaction", bool(data.get("finish")) and not data.get("error")
    return message


def from_version_2(message_id: str, row_type: str, data: Json) -> Message:
    message = Message(message_id, row_type, data)
    message.provider, message.model, message.variant = (
        as_text(dig(data, f"model.{key}")) for key in ("providerID", "id", "variant")
    )
    if row_type == "assistant":
        message.parts = _step(objects(data.get("content")))
        return message
    message.replaces_history = row_type == "compaction" and data.get("status") == "completed"
    if text := as_text(data.get("text") or data.get("summary") or dig(data, "output.output")):
        message.parts.append(Part(Kind.USER, text))
    for file in objects(data.get("files")):
        mime = as_text(file.get("mime"))
        message.parts += _attachment(mime, f"data:{mime};base64,{as_text(file.get('data'))}")
    return message


def _time(value: object) -> int:
    return value if isinstance(value, int) else 0


def _attachment(mime: str, url: str) -> list[Part]:
    """Text files and folders reach the model as text, not as attachments."""
    return [] if mime.startswith("text/") or mime == "application/x-directory" else [Part(Kind.MEDIA, media=(url,))]


def _step(stored_parts: list[Json]) -> list[Part]:
    said, results = list[Part](), list[Part]()
    for stored in stored_parts:
        stored_type = as_text(stored.get("type"))
        if stored_type in _SPOKEN and (text := as_text(stored.get("text"))):
            said.append(Part(_SPOKEN[stored_type], text))
        elif stored_type == "tool":
            state = as_object(stored.get("state"))
            name, call_id = stored.get("tool") or stored.get("name"), stored.get("callID") or stored.get("id")
            call = Part(Kind.CALL, dumps(as_object(state.get("input"))).decode(), as_text(name), as_text(call_id))
            said.append(call)
            results.append(_result(call, state))
    return said + results


def _result(call: Part, state: Json) -> Part:
    content = objects(state.get("content")) + objects(state.get("attachments"))
    texts = [state.get("output"), state.get("error"), dig(state, "error.message"), *(c.get("text") for c in content)]
    return Part(
        Kind.RESULT,
        "\n".join(filter(None, map(as_text, texts))),
        call_id=call.call_id,
        media=tuple(url for item in content if (url := as_text(item.get("uri") or item.get("url")))),
        failed=state.get("status") != "completed",
        call=call,
    )
