"""A provider's error, parsed once, with what it says kept apart from what it quotes."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from ...core.jsonio import Json, as_count, as_list, as_object, as_text, dig, objects, parsed
from .fields import is_in, named_fields, validation_problems
from .sizes import Sizes, stated_sizes
from .times import Clock, stated_period, stated_wait

_LONGEST_MESSAGE = 4096  # characters that are read of one message
_LONGEST_LOGGED_CODE = 48
_MOST_GATEWAYS = 3  # each may wrap the error of the one behind it
_CODE = re.compile(r"[\w.-]{1,80}", re.ASCII)
_CODE_PATHS = (
    *("type", "code", "status", "status_code", "error_code", "reason", "name", "innererror.code"),
    *("details.error_code", "metadata.error_type", "metadata.provider_code", "metadata.reason"),
)
# Inside a stream, Google may give only the name of a status.
_STATUS_BY_NAME = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "RESOURCE_EXHAUSTED": 429,
    "INTERNAL": 500,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
_MESSAGE_KEYS = ("message", "msg", "status_msg", "detail", "Message", "error_msg", "title")
_LEADING_CODE = re.compile(r"\[?([\w.-]{1,80})(?:\]|:|$)", re.ASCII)
_ECHO_BEGINS = re.compile(r"""["']input\\?["']:|input_value=|\braw=|failed_generation\\?["']:|```|at pos \d+:""")
_QUOTATION = re.compile(r"""(?<!\w)(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)(?!\w)""")


@dataclass(frozen=True, slots=True)
class ProviderError:
    """What an error states. Only `status` and `sizes` are safe to log: the rest is the provider's text."""

    status: int = 0  # for an error inside a stream, the status that it says it would have had
    codes: tuple[str, ...] = field(default=(), repr=False)  # its types and codes, in lower case
    words: str = field(default="", repr=False)  # its messages in lower case, without the passages that they quote
    fields: tuple[str, ...] = field(default=(), repr=False)  # what it names as it would a field; see `fields_in`
    sizes: Sizes = field(default_factory=Sizes)  # they mean something only if the request was too large
    wait: float | None = None  # seconds
    period: float | None = None  # seconds; of the limit that it speaks of
    is_page: bool = False  # HTML, and so from something that stands before the provider's API

    def fields_in(self, request: Json) -> list[str]:
        """The fields of a request that the error names, surest first, as paths such as `messages.3.name`."""
        return [path for path in self.fields if is_in(request, path)]


def read_error(status: int, headers: Mapping[str, str], body: bytes, now: float, utc_offset: int = 0) -> ProviderError:
    """Parse an error reply, or the error event of a stream. `utc_offset` is for a time that names no zone."""
    clock = Clock(now, utc_offset)
    if body.lstrip().startswith(b"<"):
        return ProviderError(status, wait=stated_wait(status, headers, [], "", clock), is_page=True)
    outermost = error_in(body) or {"message": body[:_LONGEST_MESSAGE].decode(errors="replace")}
    errors, messages = _unwrapped(outermost)
    codes = [code for error, message in zip(errors, messages, strict=True) for code in _codes_of(error, message)]
    own_messages = [_ECHO_BEGINS.split(message, maxsplit=1)[0] for message in messages]
    words = "\n".join(_QUOTATION.sub(_name_or_nothing, message) for message in own_messages).lower().strip()
    fields = [name for error, text in zip(errors, own_messages, strict=True) for name in named_fields(error, text)]
    return ProviderError(
        status=_status_meant(status, outermost),
        codes=tuple(codes),
        words=words,
        fields=tuple(dict.fromkeys(fields)),
        sizes=stated_sizes(errors[-1], words),
        wait=stated_wait(status, headers, errors, words, clock),
        period=stated_period(words),
    )


def error_in(body: bytes) -> Json:
    """The error object in a body. It comes nested, flat, as a bare string, or wrapped in a list."""
    return _error_of(parsed(body))


def short_code(body: bytes, keys: tuple[str, ...]) -> str:
    """The first of an error's `keys` that holds a code and no prose, and so is safe to log."""
    error = error_in(body)
    codes = (str(error.get(key) or "") for key in keys)
    return next((code for code in codes if _CODE.fullmatch(code) and len(code) <= _LONGEST_LOGGED_CODE), "")


def _error_of(value: object) -> Json:
    if isinstance(value, str):
        return {"message": value}
    outer = as_object(next(iter(as_list(value)), value))
    inner = _error_field(outer)
    if isinstance(inner, str):
        beside = {key: outer[key] for key in ("code", "message") if outer.get(key)}
        if "message" in beside:  # then `error` is its name
            return {"type": inner} | beside
        return {"message": inner} | beside
    return as_object(inner) or as_object(outer.get("detail")) or outer


def _error_field(body: Json) -> object:
    """What stands in the first of the places where providers put an error, or None."""
    places = [body.get("error"), dig(body, "x_groq.error"), dig(body, "response.error")]
    places += [choice.get("error") for choice in objects(body.get("choices"))]
    places += [body.get("base_resp"), *objects(body.get("errors"))]
    return next(filter(None, places), None)


def _unwrapped(error: Json) -> tuple[list[Json], list[str]]:
    """An error and those that gateways have wrapped in it, outermost first, and the message of each."""
    errors: list[Json] = []
    messages: list[str] = []
    while error and len(errors) <= _MOST_GATEWAYS:
        errors.append(error)
        message, error = _split_off_inner(_message_of(error))
        messages.append(message[:_LONGEST_MESSAGE])
    return errors, messages


def _message_of(error: Json) -> str:
    texts = [as_text(error.get(key)) for key in _MESSAGE_KEYS]
    texts += [as_text(problem.get("msg")) for problem in validation_problems(error)]
    texts.append(as_text(dig(error, "metadata.raw")))  # where OpenRouter puts its upstream's error
    return "\n".join(dict.fromkeys(filter(None, texts)))


def _split_off_inner(message: str) -> tuple[str, Json]:
    """A message without the JSON error that it holds, and that error. JSON that is only quoted stays where it is."""
    start = message.find("{", 0, _LONGEST_MESSAGE)
    before = message[:start]
    if start < 0 or _ECHO_BEGINS.search(before) or before.endswith(("'", '"', "`")):
        return message, {}
    value, end = _object_at(message, start)
    inner = _error_of(value)
    if not any(key in inner for key in (*_MESSAGE_KEYS, "type", "code")):
        return message, {}
    return before + message[end:], inner


def _object_at(message: str, start: int) -> tuple[object, int]:
    """The object that begins at `start`, and where it ends. Gateways written in Python print theirs as Python."""
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder(strict=False).raw_decode(message, start)
    end = message.rfind("}", start, _LONGEST_MESSAGE) + 1
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return json.loads(json.dumps(ast.literal_eval(message[start:end]))), end  # tuples become lists
    return None, start


def _codes_of(error: Json, message: str) -> list[str]:
    codes = [dig(error, path) for path in _CODE_PATHS]
    for detail in objects(error.get("details")):  # Google's
        codes.append(detail.get("reason"))
        codes += [quota.get("quotaId") for quota in (detail, *objects(detail.get("violations")))]
    for line in message[:_LONGEST_MESSAGE].splitlines()[:2]:
        leading = _LEADING_CODE.match(line)
        if leading:
            codes.append(leading[1])
    return [str(code).lower() for code in codes if code and _CODE.fullmatch(str(code))]


def _name_or_nothing(quotation: re.Match[str]) -> str:
    """A quoted name stays. A quoted passage may be from the prompt or the model, and could say anything."""
    if " " in quotation[0]:
        return "''"
    return quotation[0]


def _status_meant(status: int, error: Json) -> int:
    stated = as_count(error.get("code")) or as_count(error.get("status")) or as_count(error.get("status_code"))
    stated = stated or _STATUS_BY_NAME.get(as_text(error.get("status")), 0)
    if status == 200 and 400 <= stated < 600:
        return stated
    return status
