"""The ledger's row for a call that is only relayed, but may cost money."""

import json
import re
import time
from collections.abc import Mapping
from urllib.parse import unquote

from ...core.jsonio import Json, as_object
from ...dialects.events import Usage
from ...dialects.tokens import CHARACTERS_PER_TOKEN, media_tokens, text_tokens
from ...dialects.usage import read_any_usage, stated_cost
from ...opencode.requests.identity import named_parent, named_session
from ...opencode.requests.project import project_of
from ...profiles.route import Route
from ...routing.cap_text import uncountable_call_error
from ...routing.caps import worst_cost
from ...store.notes import Note, NoteKind
from ...store.outcomes import Ending, FailureKind, Outcome
from ...store.records import AttemptRow
from ...store.reservations import Reservation
from ..state.services import Services
from .accounting import charge
from .incoming import without_blocking

ROLE = "relayed"
KEPT_BYTES = 16_384  # of each end of a reply; usage is at one of them, and embeddings can run to megabytes
_BY_TOKEN = re.compile(
    r"(chat/|fim/)?completions|embeddings|responses(/compact)?|messages"
    r"|models/.+:(generateContent|streamGenerateContent|embedContent|batchEmbedContents)"
)
_BY_OTHER_UNITS = re.compile(r"(images|audio)/\w+|videos(/generations)?|rerank|ocr|models/.+:predict\w*")
# Any other POST may be billed: a batch or a fine-tuning job, say.
_NEVER_BILLED = re.compile(
    r"/api/show|messages/count_tokens|responses/input_tokens|models/.+:countTokens|moderations|files|.+/cancel"
)
_USAGE = re.compile(r'"usage(?:Metadata)?"\s{0,8}:\s{0,8}(?=\{)')
_COST = re.compile(r'"cost"\s{0,8}:')
_TEXT = re.compile(rb'"(?:text|content)": ?"((?:[^"\\]++|\\.)*+)')
_ENCODED_FILE = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{1000,}")


def may_cost_money(method: str, path: str) -> bool:
    path = unquote(path)
    return method == "POST" and bool(_BY_TOKEN.fullmatch(path) or _BY_OTHER_UNITS.fullmatch(path))


class RelayedRecord:
    """Watches a reply go by, and writes the row at its end."""

    def __init__(self, services: Services, route: Route, headers: Mapping[str, str], path: str, body: bytes) -> None:
        self._services = services
        self.route = route
        self._body = body
        self._is_billed_by_token = bool(_BY_TOKEN.fullmatch(unquote(path)))
        self._began = time.perf_counter()
        self._head = b""
        self._tail = b""
        self._text_bytes = 0
        self._reservation: Reservation | None = None
        now = services.now()
        # A session's cap never resets, so one session for all calls that name none would stop them for good.
        session = named_session(headers) or time.strftime("anon_relayed_%Y-%m-%d", time.localtime(now))
        self.row = AttemptRow(now, session, named_parent(headers), ROLE, route.id, route.model, Ending.CANCELLED)
        self.row.provider = route.provider.id
        self.row.project = project_of(headers, system_prompt="")

    async def reserve(self, method: str, path: str) -> None:
        """Keep to the spending caps. Raises `AttemptError` if one forbids the call, or could not count it."""
        meter = self._services.meter
        callers = (None, self.row.session, self.row.parent)  # a job's cap is not on the calls of other sessions
        limits = [limit for limit in meter.limits_on(self.route) if limit.root in callers]
        if not limits or method != "POST" or _NEVER_BILLED.fullmatch(unquote(path)):
            return
        if not self._is_billed_by_token:
            raise uncountable_call_error(limits[0])
        prompt = await without_blocking(len(self._body), lambda: _prompt_tokens(self._body))
        most = worst_cost(self.route, self._services.snapshot.settings.prune, prompt, reply_limit=None)
        self._reservation = await meter.reserve(self.route, self.row, most)

    def note_status(self, status: int) -> None:
        """A refusal is filed under the request: how a route does on another API says nothing of its health."""
        if not 200 <= status < 300:
            self.row.outcome = FailureKind.BAD_REQUEST
            self.row.notes.append(Note(NoteKind.FAILURE, f"request refused ({status})"))

    def note_end(self, outcome: Outcome) -> None:
        if self.row.outcome == Ending.CANCELLED:
            self.row.outcome = outcome

    def note_chunk(self, chunk: bytes) -> None:
        self._head += chunk[: KEPT_BYTES - len(self._head)]
        self._tail = (self._tail + chunk)[-KEPT_BYTES:]
        self._text_bytes += sum(map(len, _TEXT.findall(chunk)))

    def write(self) -> None:
        row = self.row
        row.total_ms = (time.perf_counter() - self._began) * 1000
        if row.outcome in (Ending.OK, Ending.CANCELLED, FailureKind.CUT):
            fields = _last_usage(self._tail) or _last_usage(self._head)
            usage = read_any_usage(fields)
            settings = self._services.snapshot.settings.prune
            stated = stated_cost({"usage": fields} | _top_level_cost(self._tail))
            charge(row, self.route, settings, usage, stated, self._estimate(usage))
        self._services.meter.settle(self.route, row, self._reservation)

    def _estimate(self, reported: Usage) -> Usage | None:
        """All that was used, if the provider's counts fall short and tokens are what it bills."""
        if not self._is_billed_by_token or (reported.input and self.row.outcome == Ending.OK):
            return None
        output = max(reported.output, self._text_bytes // CHARACTERS_PER_TOKEN)
        if reported.input:
            return Usage(reported.fresh, reported.cached, reported.written, output)
        return Usage(fresh=_prompt_tokens(self._body), output=output)


def _last_usage(part_of_reply: bytes) -> Json:
    text = part_of_reply.decode(errors="replace")
    for match in reversed(list(_USAGE.finditer(text))):
        try:
            fields, _ = json.JSONDecoder().raw_decode(text, match.end())
        except (ValueError, RecursionError):  # the reply, or what was kept of it, ends inside it
            continue
        return as_object(fields)
    return {}


def _top_level_cost(end_of_reply: bytes) -> Json:
    """Zen's `cost` field, from a whole reply or a stream's last event. A `cost` deeper down is something else."""
    text = end_of_reply.decode(errors="replace")
    starts = [match.start() for match in _COST.finditer(text)]
    if not starts:
        return {}
    rest_of_object = "{" + text[starts[-1] :]
    try:
        fields, end = json.JSONDecoder().raw_decode(rest_of_object)
    except (ValueError, RecursionError):
        return {}
    is_nested = rest_of_object[end:].lstrip().startswith((",", "}", "]"))
    if is_nested:
        return {}
    return {"cost": fields["cost"]}


def _prompt_tokens(body: bytes) -> int:
    """An attachment's bytes say little of its tokens, so it is counted apart."""
    text = body.decode(errors="replace")
    attachments = sum(map(media_tokens, _ENCODED_FILE.findall(text)))
    return text_tokens(_ENCODED_FILE.sub("", text)) + attachments
