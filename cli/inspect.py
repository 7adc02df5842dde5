"""`tokenweir inspect`: shows a session as the model saw it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from ..config.loading import Sources
from ..config.paths import data_dir
from ..core.counts import counted
from ..core.errors import TokenweirError
from ..core.jsonio import Json, as_text
from ..opencode.history.choice import latest_session, session_named
from ..opencode.history.reader import History, Session, open_history
from ..opencode.history.requests import Request, requests_in
from ..opencode.history.wire import parts_as_sent
from ..opencode.wiring.files import database_file, open_read_only
from ..pruning.basis import Basis
from ..pruning.inspection.account import account_of, pairs_in, terms_of
from ..pruning.inspection.rebuild import Guess, Rebuilder, Rebuilt, stored_bases, withheld_from
from ..pruning.policy import budget_of, is_watched, mode_of
from ..pruning.replay import MODES, pricing_for
from ..snapshot.snapshot import ConfigSnapshot, load_snapshot
from ..store.records import AttemptRow
from ..store.trail import Trail, read_trail
from .inspect_text import show_diff, show_request, show_session
from .output import print_result


def inspect_session(
    sources: Sources, name: str | None, db: Path | None, number: int | None, diff: bool, as_json: bool
) -> None:
    """Prints the session's story or, given `number` or `diff`, one request of it."""
    with open_history(db or database_file()) as history:
        session = _chosen(history.sessions, name)
        trail = _trail_of(session.id)
        requests = _own_requests(history, session, trail)
    rebuilt = Rebuilder(trail, _Guesser(sources, session.directory)).rebuild(requests)
    heading = {
        "session": session.id,
        "title": session.title,
        "directory": session.directory,
        "unreadable_rows": history.unreadable_rows,
    }
    if number is None and not diff:
        print_result(heading | _story(rebuilt, trail), show_session, as_json)
        return
    if number is None:
        number = max(len(requests), 1)
    if not 1 <= number <= len(requests):
        raise TokenweirError(f"there is no request {number}; the session has {counted(len(requests), 'request')}")
    request = _request(next(islice(rebuilt, number - 1, None)), diff)
    print_result(heading | {"requests": len(requests)} | request, show_diff if diff else show_request, as_json)


def _chosen(sessions: list[Session], name: str | None) -> Session:
    if name is None:
        return latest_session(sessions, Path.cwd())
    return session_named(sessions, name)


def _own_requests(history: History, session: Session, trail: Trail) -> list[Request]:
    """Those that a fork copied were made by another session."""
    flags_failures = any(basis.sees_failures for basis in stored_bases(trail).values())
    wording = partial(parts_as_sent, version=session.version, flags_failures=flags_failures)
    return [request for request in requests_in(history.messages(session), wording) if not request.reply.inherited]


def _trail_of(session_id: str) -> Trail:
    """The file is only read, so a proxy may be running or not."""
    path = data_dir() / "tokenweir.db"
    if not path.exists():
        return Trail()
    try:
        with closing(open_read_only(path)) as connection:
            return read_trail(connection, session_id)
    except sqlite3.Error as error:
        raise TokenweirError(f"{path}: the ledger cannot be read ({error}); run `tokenweir doctor`") from None


def _story(rebuilt: Iterator[Rebuilt], trail: Trail) -> Json:
    return asdict(account_of(rebuilt)) | {"usd_saved": sum(row.cost_saved for row in trail.attempts)}


def _request(rebuilt: Rebuilt, diff: bool) -> Json:
    """A diff shows the plan even where it was only watched."""
    edits = rebuilt.edits if diff else rebuilt.sent_edits
    withheld = withheld_from(rebuilt)
    pairs = pairs_in(rebuilt.request.history, edits | withheld)
    parts = pairs if diff else [pair.sent for pair in pairs if pair.sent]
    return {
        "request": rebuilt.number,
        "terms": terms_of(rebuilt),
        "proof": rebuilt.proof,
        "is_applied": rebuilt.sent_edits == rebuilt.edits,
        "guard_notes": rebuilt.row.guard_notes if rebuilt.row else 0,
        "reasonings_withheld": len(withheld),
        "tokens_before": sum(pair.original.tokens for pair in pairs),
        "tokens_after": sum(pair.sent.tokens for pair in pairs if pair.sent),
        "parts": [asdict(part) for part in parts],
    }


class _Guesser:
    """Gives the terms of today's settings, which are loaded only if a request needs them."""

    def __init__(self, sources: Sources, directory: str) -> None:
        self._sources = sources
        self._directory = directory
        self._known: dict[tuple[str, str, str, int], Guess] = {}

    @cached_property
    def _snapshot(self) -> ConfigSnapshot:
        return load_snapshot(self._sources)

    def __call__(self, request: Request, row: AttemptRow | None, fixed_tokens: int) -> Guess:
        provider = request.reply.provider
        model = request.reply.model
        if row and "/" in row.route:
            provider, _, model = row.route.partition("/")
        elif row:
            provider = ""  # the route is a profile
            model = row.route
        key = (provider, model, as_text(request.reply.data.get("agent")), fixed_tokens)
        if key not in self._known:
            self._known[key] = self._guess(*key)
        return self._known[key]

    def _guess(self, provider: str, model: str, role: str, fixed_tokens: int) -> Guess:
        registry = self._snapshot.registry
        settings = self._snapshot.settings.prune
        route = registry.profiles.get(model)
        if provider:
            route = registry.recorded(provider, model)
        pricing = pricing_for(route, settings, registry.need_model)
        mode = settings.mode
        budget = None
        route_key = f"{provider}/{model}"
        if route:
            mode = MODES[0] if is_watched(route, settings) else mode_of(route, settings)
            budget = budget_of(route, settings, role, route.input_limit)
            route_key = route.key
        policy = pricing.policies.get(mode, pricing.policies[MODES[0]])
        if mode == "off":
            policy = replace(policy, mode=mode)
        policy = replace(policy, keep=policy.keep.in_folder(self._directory))
        return Guess(Basis(route_key, policy.within(budget, fixed_tokens)), pricing.cache_lifetime)
