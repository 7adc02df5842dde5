"""The four wire formats, and every way in which the rest of the proxy must treat them differently."""

from dataclasses import dataclass

from ..config.quirks import Quirks
from .address import Address, FixedPath, InUrl, ModelPath
from .chat.reply import ChatReader, ChatWriter
from .chat.request import ChatRequest
from .gemini.reply import GeminiReader, GeminiWriter
from .gemini.request import GeminiRequest
from .messages.reply import MessagesReader, MessagesWriter
from .messages.request import MessagesRequest
from .reply_format import ReplyReader, ReplyWriter
from .request_format import RequestFormat
from .responses.reply import ResponsesReader, ResponsesWriter
from .responses.request import ResponsesRequest


@dataclass(frozen=True, kw_only=True)
class CallIdRules:
    """What a dialect itself demands of tool call ids, whichever model is behind it."""

    pattern: str | None
    """A regular expression that a whole id must match, or None if any id will do."""

    unique: bool
    """Whether an id may appear only once in a history."""

    replaces_model_pattern: bool
    """Whether `pattern` also stands in for a model's `call_id_pattern`, which then holds only in other dialects."""

    def pattern_for(self, quirks: Quirks, hop: bool) -> str | None:
        """The pattern that ids must match for a target with these quirks.

        The dialect's own rules are enforced only on a hop: otherwise the client wrote its ids for this very target.
        """
        if quirks.call_id_pattern and self.replaces_model_pattern:
            return self.pattern
        if quirks.call_id_pattern:
            return quirks.call_id_pattern
        return self.pattern if hop else None

    def unique_for(self, quirks: Quirks, hop: bool) -> bool:
        """Whether a repeated id must be replaced for a target with these quirks."""
        return quirks.unique_call_ids or (hop and self.unique)


@dataclass(frozen=True, eq=False, kw_only=True)
class Dialect:
    """One wire format. Other packages ask these fields, and never which dialect they hold.

    No field has a default, so that a new dialect has to answer every question.
    """

    name: str
    """What the config and the ledger call it."""

    address: Address
    """Where requests are posted, below a provider's base URL."""

    request: RequestFormat
    """Reads, edits and writes its requests."""

    reader: type[ReplyReader]
    """Turns its replies into neutral events."""

    writer: type[ReplyWriter]
    """Turns neutral events into its replies."""

    closes_calls: bool
    """Whether a stream says where each tool call ends."""

    key_header: str
    """The header that carries the API key."""

    key_prefix: str
    """What stands before the key in that header."""

    required_headers: tuple[tuple[str, str], ...]
    """Headers that every request needs, with the values to send if the client gave none."""

    feature_headers: tuple[str, ...]
    """The client's headers that follow a request to another provider, since some fields are refused without them."""

    call_ids: CallIdRules
    """What it demands of tool call ids."""

    holds_bare_reasoning: bool
    """Whether reasoning can be sent as plain text, with no seal. Only then can it be stubbed, padded or unsealed."""

    field_names_vary: bool
    """Whether providers name its fields differently, so that the quirks `effort_field` and `max_tokens_field` apply."""

    requires_max_tokens: bool
    """Whether a request with no limit on the reply is refused."""

    max_temperature: float | None
    """The highest temperature it takes, where that is below the usual 2."""

    has_thinking_type: bool
    """Whether `thinking.type` chooses between a budget and adaptive thinking, so that that quirk applies."""

    caches_by_marks: bool
    """Whether any host of it takes cache marks, whatever the model's `cache` quirk says."""


CHAT = Dialect(
    name="chat",
    address=FixedPath("chat/completions"),
    request=ChatRequest(),
    reader=ChatReader,
    writer=ChatWriter,
    closes_calls=False,
    key_header="authorization",
    key_prefix="Bearer ",
    required_headers=(),
    feature_headers=(),
    call_ids=CallIdRules(pattern=None, unique=False, replaces_model_pattern=False),
    holds_bare_reasoning=True,
    field_names_vary=True,
    requires_max_tokens=False,
    max_temperature=None,
    has_thinking_type=False,
    caches_by_marks=False,
)
RESPONSES = Dialect(
    name="responses",
    address=FixedPath("responses"),
    request=ResponsesRequest(),
    reader=ResponsesReader,
    writer=ResponsesWriter,
    closes_calls=True,
    key_header="authorization",
    key_prefix="Bearer ",
    required_headers=(),
    feature_headers=(),
    # This limit is looser than the one that the same models have in chat.
    call_ids=CallIdRules(pattern=".{1,64}", unique=False, replaces_model_pattern=True),
    holds_bare_reasoning=False,
    field_names_vary=False,
    requires_max_tokens=False,
    max_temperature=None,
    has_thinking_type=False,
    caches_by_marks=False,
)
MESSAGES = Dialect(
    name="messages",
    address=FixedPath("messages"),
    request=MessagesRequest(),
    reader=MessagesReader,
    writer=MessagesWriter,
    closes_calls=True,
    key_header="x-api-key",
    key_prefix="",
    required_headers=(("anthropic-version", "2023-06-01"),),
    feature_headers=("anthropic-version", "anthropic-beta"),
    call_ids=CallIdRules(pattern="[a-zA-Z0-9_-]{1,64}", unique=True, replaces_model_pattern=False),
    holds_bare_reasoning=False,
    field_names_vary=False,
    requires_max_tokens=True,
    max_temperature=1,
    has_thinking_type=True,
    caches_by_marks=True,
)
GEMINI = Dialect(
    name="gemini",
    address=ModelPath(),
    request=GeminiRequest(),
    reader=GeminiReader,
    writer=GeminiWriter,
    closes_calls=True,
    key_header="x-goog-api-key",
    key_prefix="",
    required_headers=(),
    feature_headers=(),
    call_ids=CallIdRules(pattern=None, unique=False, replaces_model_pattern=True),
    holds_bare_reasoning=False,
    field_names_vary=False,
    requires_max_tokens=False,
    max_temperature=None,
    has_thinking_type=False,
    caches_by_marks=False,
)
DIALECTS = {dialect.name: dialect for dialect in (CHAT, RESPONSES, MESSAGES, GEMINI)}


def dialect_at(path: str, query: str) -> tuple[Dialect, InUrl] | None:
    """The dialect that is posted to a path below a base URL, with what the URL says of the request."""
    for dialect in DIALECTS.values():
        in_url = dialect.address.match(path, query)
        if in_url:
            return dialect, in_url
    return None


def dialect_of_path(path: str) -> Dialect:
    """The dialect in which to answer a request to this URL path. Any other path gets chat, which most clients read."""
    for dialect in DIALECTS.values():
        if dialect.address.ends(path):
            return dialect
    return CHAT


def dialect_named(name: str | None) -> Dialect:
    """The dialect whose headers a provider expects. One that names none is addressed as chat."""
    return DIALECTS.get(name or "", CHAT)
