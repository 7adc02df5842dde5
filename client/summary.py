"""What the proxy did between two moments, read from its status and its ledger."""

from collections import Counter
from dataclasses import dataclass
from urllib.parse import quote

from ..config.settings import Settings
from ..core.jsonio import Json, as_object, dig
from ..opencode.requests.identity import SIDE_ROLES
from ..store.notes import NoteKind
from ..store.outcomes import Ending
from ..store.records import SPENDING_SUMS, WATCHED
from .running import ask_proxy


@dataclass(frozen=True)
class Summary:
    """The requests of one stretch of time. Token counts are estimates."""

    requests: int
    tokens_before: int
    tokens_not_sent: int
    tokens_saved: int  # net of lost cache
    spent: Json  # with the keys of a period in `spending`
    watched: Json  # what `balanced` would have saved in watch mode, with the keys of `savings.watched`
    unpruned: list[Json]  # as in the status
    awaits_a_cut: bool  # a route could have been pruned, but no cut has paid yet
    privacy_notices: list[str]
    failovers: Counter[tuple[str, str]]  # by the route that was left and the route that was tried


def summary_since(settings: Settings, before: Json | None) -> Summary | None:
    """What has happened since `/status` answered `before`. None if the proxy has stopped."""
    after = ask_proxy(settings, "/status")
    if before is None or after is None:
        return None

    def added(path: str) -> int:
        # A proxy left running from before an upgrade lacks some figures.
        return round((dig(after, f"savings.{path}") or 0) - (dig(before, f"savings.{path}") or 0))

    attempts: list[Json] = []
    for session in after["sessions"]:
        if session not in before["sessions"]:
            attempts += _attempts(settings, session["id"], since=before["time"])
    unpruned = [entry for entry in after.get("unpruned", ()) if entry["time"] >= before["time"]]
    return Summary(
        requests=added("requests"),
        tokens_before=added("estimated.tokens_before"),
        tokens_not_sent=added("estimated.tokens_not_sent"),
        tokens_saved=added("estimated.tokens_saved"),
        spent=_spent(as_object(dig(before, "spending.all")), as_object(dig(after, "spending.all"))),
        watched={name: added(f"watched.{name}") for name in WATCHED},
        unpruned=unpruned,
        awaits_a_cut=_awaits_a_cut(attempts, unpruned),
        privacy_notices=_privacy_notices(attempts),
        failovers=_failovers(attempts),
    )


def _spent(before: Json, after: Json) -> Json:
    """What was added to the money of all time, and to each model's and project's share."""
    spent = _increase(before, after)
    for kind in ("by_model", "by_project"):
        earlier = {share["id"]: share for share in before.get(kind, ())}
        shares = [share | _increase(earlier.get(share["id"], {}), share) for share in after.get(kind, ())]
        used = [share for share in shares if share["requests"] > 0]
        spent[kind] = sorted(used, key=lambda share: share["cost"], reverse=True)
    return spent


def _increase(before: Json, after: Json) -> Json:
    # Rounded, since the same amounts added in another order differ in their last bits.
    return {name: round(after.get(name, 0) - before.get(name, 0), 9) for name in SPENDING_SUMS}


def _attempts(settings: Settings, session: str, since: float) -> list[Json]:
    ledger = ask_proxy(settings, f"/status/sessions/{quote(session)}") or {}
    return [attempt for attempt in ledger.get("attempts", ()) if attempt["time"] >= since]


def _awaits_a_cut(attempts: list[Json], unpruned: list[Json]) -> bool:
    explained = {entry["route"] for entry in unpruned}
    answered = [attempt for attempt in attempts if attempt["outcome"] == Ending.OK]
    if any(attempt["tokens_after"] < attempt["tokens_before"] for attempt in answered):
        return False
    return any(attempt["route"] not in explained and attempt["role"] not in SIDE_ROLES for attempt in answered)


def _notes(attempt: Json, kind: NoteKind) -> list[Json]:
    return [note for note in attempt["marks"] if note["kind"] == kind]


def _privacy_notices(attempts: list[Json]) -> list[str]:
    notices = [note["text"] for attempt in attempts for note in _notes(attempt, NoteKind.PRIVACY)]
    return list(dict.fromkeys(notices))


def _failovers(attempts: list[Json]) -> Counter[tuple[str, str]]:
    """Counts the moves from route to route. A title or compaction call only follows its session, so it adds none."""
    moves = Counter[tuple[str, str]]()
    for attempt in attempts:
        if attempt["role"] in SIDE_ROLES:
            continue
        for note in _notes(attempt, NoteKind.FAILOVER):
            left = note.get("left_route", "another route")  # a proxy left running from before an upgrade names none
            moves[left, attempt["route"]] += 1
    return moves
