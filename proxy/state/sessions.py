"""The one owner of what sessions carry from one request to the next."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from ...core.errors import RequestError
from ...guards.turn import StepCount
from ...opencode.requests.identity import Identity
from ...profiles.route import Route
from ...pruning.basis import stored_form
from ...pruning.calibration import HitShare
from ...pruning.fit import Fit
from ...pruning.observations import raised_key
from ...request.facts import RequestFacts
from ...request.session import SessionView, effort_key, inherited
from ...routing.pins import release_pins
from ...store.records import NO_CHOICES, Choices, Pin, SessionState, SpentTurn, Visit
from ...store.store import KEPT_SESSIONS, Store, read_sessions

MOST_OBSERVATIONS = 1024  # of each kind, for each route
MOST_PINS = 32
MOST_PLANS = 32
MOST_EFFORTS = 32
MOST_CHOOSERS = 8
MOST_ANCESTORS = 16

Value = TypeVar("Value")


class Sessions:
    """Makes every change to a session, and saves it.

    A change replaces the session's state, so a view that a request holds stays as it was.
    """

    def __init__(self, store: Store, now: Callable[[], float]) -> None:
        self._store = store
        self._now = now
        self._states = store.read(read_sessions).result()

    def view(self, session_id: str) -> SessionView:
        return SessionView(self._state_of(session_id), self._now())

    def note_request(self, facts: RequestFacts) -> None:
        """Remember what was last asked for, whose fallback order the status page shows."""
        session_id = facts.identity.session
        if facts.identity.role != "title":
            self._change(session_id, spent=None, parent=facts.identity.parent)
        if not facts.identity.is_side_call:
            if facts.asked_for != self._state_of(session_id).asked:
                self._change(session_id, asked=facts.asked_for, asked_since=self._now())
            self._change(session_id, asked_as=facts.identity.role)
        elif facts.is_compaction and facts.session.told_to_compact:
            # It counts only once it has been answered. If it fails, the session must be told again.
            self._change(session_id, told_to_compact=False, compacting_as_told=True)

    def choices_of(self, session_id: str, chooser: str) -> Choices:
        """`chooser` is the fingerprint of a plugin's key. Each sees only the choices that were made with that key."""
        state = self._states.get(session_id)
        if state is None:
            return NO_CHOICES
        return state.choices.get(chooser, NO_CHOICES)

    def choose(self, session_id: str, chooser: str, choices: Choices) -> None:
        state = self._state_of(session_id)
        kept = {other: theirs for other, theirs in state.choices.items() if other != chooser}
        if choices != NO_CHOICES:
            # Dropping the oldest would let any caller undo what the user chose.
            if len(kept) >= MOST_CHOOSERS:
                raise RequestError("Too many other programs have made choices for this session. Start a new session.")
            kept[chooser] = choices
        self._change(session_id, choices=kept)

    def unpin(self, session_id: str) -> None:
        """The session has another chain now, and starts from its top."""
        lanes = self._state_of(session_id).lanes
        unpinned = {name: replace(pin, released=True, rechosen=True) for name, pin in lanes.items()}
        self._change(session_id, lanes=unpinned)

    def choices_for(self, who: Identity, asked: str, chooser: str) -> Choices:
        """Those that hold for a request for the model `asked`: its session's, and what a subagent inherits."""
        choices = self._own_choices(who, asked, chooser)
        ancestor = who.parent
        for _ in range(MOST_ANCESTORS):
            if ancestor is None or ancestor not in self._states:
                break
            choices = inherited(choices, self.choices_of(ancestor, chooser), asked)
            ancestor = self._states[ancestor].parent
        return choices

    def _own_choices(self, who: Identity, asked: str, chooser: str) -> Choices:
        """Also ends a `use`, if the request shows that the user has picked another model since."""
        choices = self.choices_of(who.session, chooser)
        if not choices.use or choices.instead_of == asked:
            return choices
        if who.role == "title":  # it names a smaller model than the picked one, and carries the user's prompt
            return choices
        if not choices.instead_of:
            if not who.is_side_call:
                self.choose(who.session, chooser, replace(choices, instead_of=asked))
            return choices
        ended = replace(choices, use="", instead_of="", only_free=False)
        if not who.is_side_call:
            self.choose(who.session, chooser, ended)
            self.unpin(who.session)
        return ended

    def pin_route(self, facts: RequestFacts, route: Route, pin: Pin, effort: str) -> None:
        """Keep the session with the route that answered, and remember the effort that was sent to it."""
        session_id = facts.identity.session
        role = facts.identity.role
        state = self._state_of(session_id)
        changed = self._change(
            session_id,
            lanes=_with_entry(state.lanes, facts.pin_name, pin, MOST_PINS),
            efforts=_with_entry(state.efforts, effort_key(route, role), effort, MOST_EFFORTS),
            role=role,
            told_to_compact=False,
            compacting_as_told=False,
        )
        if changed and route.id != facts.pinned_route:
            self._store.flush()

    def release_pins(self, routes: list[Route] | None) -> None:
        """Let the sessions that fell back from `routes`, or from any, start from the top of their chains."""
        for session_id, state in release_pins(self._states, routes).items():
            self._save(session_id, state)

    def note_steps(self, session_id: str, count: StepCount) -> None:
        """Save the turn's count at each step, since a restart may come between any step and a compaction."""
        self._change(
            session_id,
            turn_steps=count.in_history,
            steps_compacted=count.compacted,
            steps_by_summary=count.compacted_by_summary,
            repeats_asked=count.repeats_asked,
        )

    def add_correction(self, session_id: str, route: Route, history_hash: str, scale: float) -> None:
        corrections = self._state_of(session_id).corrections
        self._change(session_id, corrections=_with_observation(corrections, route, history_hash, scale))

    def raise_scale(self, session_id: str, route: Route, history_hash: str, scale: float) -> None:
        """The request was larger than its plan took it to be. No cut was served, so its next plan may differ."""
        corrections = self._state_of(session_id).corrections
        known = _with_entry(corrections.get(route.key, {}), raised_key(history_hash), scale, MOST_OBSERVATIONS)
        self._change(session_id, corrections=corrections | {route.key: known})

    def note_sending(self, session_id: str, route: Route, fit: Fit) -> None:
        """Keep what the request's plan took the cache to hold, so that a retry and a restart plan alike."""
        state = self._state_of(session_id)
        self._change(session_id, last_tried=_with_entry(state.last_tried, route.key, fit.history_hash, MOST_PINS))
        if fit.basis:
            name, encoded = stored_form(fit.basis)
            self._change(session_id, plans=_with_entry(state.plans, name, encoded, MOST_PLANS))
        if fit.cached_replies is not None:
            observed = _with_observation(state.cached_replies, route, fit.history_hash, fit.cached_replies)
            self._change(session_id, cached_replies=observed)
            self._store.flush()

    def note_visit(self, session_id: str, route: Route, visit: Visit, back_off_level: int) -> None:
        """The route has read the request, and so has it in its cache."""
        state = self._state_of(session_id)
        others = {key: other for key, other in state.visits.items() if key != route.key}
        visits = _with_entry(others, route.key, visit, MOST_PINS)
        self._change(session_id, visits=visits, back_off_level=max(state.back_off_level, back_off_level))

    def note_renewal(self, session_id: str, route: Route, time: float) -> None:
        """A ping has read the last request again, so its cache lasts from this time."""
        visits = self._state_of(session_id).visits
        if route.key in visits:
            self._change(session_id, visits=visits | {route.key: replace(visits[route.key], time=time)})

    def note_hit_share(self, session_id: str, route: Route, history_hash: str, share: HitShare) -> None:
        state = self._state_of(session_id)
        self._change(session_id, mean_hit_shares=_with_entry(state.mean_hit_shares, route.key, share.mean, MOST_PINS))
        if share.is_news:
            self._change(session_id, hit_shares=_with_observation(state.hit_shares, route, history_hash, share.mean))

    def note_compacted(self, session_id: str) -> None:
        """The history that showed pruning to hurt is gone, so the next one starts from the level that it reached."""
        state = self._state_of(session_id)
        told = state.told_to_compact or state.compacting_as_told
        self._change(session_id, backed_off=state.back_off_level, told_to_compact=told, compacting_as_told=False)

    def note_told_to_compact(self, session_id: str, told: bool) -> None:
        self._change(session_id, told_to_compact=told)

    def note_spent(self, session_id: str, turn: SpentTurn) -> None:
        self._change(session_id, spent=turn)

    def asked_for(self, session_id: str) -> str:
        """The route or `auto` name in the session's last main request. Looking keeps no session from eviction."""
        return self._states.get(session_id, SessionState()).asked

    def asked_since(self, session_id: str) -> float:
        """When the session changed to what it asks for now."""
        return self._states.get(session_id, SessionState()).asked_since

    def spent_turn(self, session_id: str) -> SpentTurn | None:
        """Asking makes no session, so that questions about unknown ones evict none."""
        if session_id not in self._states:
            return None
        return self._state_of(session_id).spent

    def note_told_of_training(self, session_id: str) -> None:
        self._change(session_id, told_of_training=True)

    def note_unpruned(self, session_id: str, route_id: str, cause: str) -> bool:
        """Remember why the route is not pruned, and say whether that is news in this session."""
        told = self._state_of(session_id).told_unpruned
        return self._change(session_id, told_unpruned=_with_entry(told, f"{route_id} {cause}", True, MOST_PINS))

    def _state_of(self, session_id: str) -> SessionState:
        """The session's state, which becomes the last to be evicted."""
        state = self._states.pop(session_id, None) or SessionState()
        self._states[session_id] = state
        if len(self._states) > KEPT_SESSIONS:
            del self._states[next(iter(self._states))]
        return state

    def _change(self, session_id: str, **fields: object) -> bool:
        """Set fields of a session, and say whether any was different."""
        state = self._state_of(session_id)
        if all(getattr(state, name) == value for name, value in fields.items()):
            return False
        self._save(session_id, replace(state, **fields))
        return True

    def _save(self, session_id: str, state: SessionState) -> None:
        self._states[session_id] = state
        self._store.save_session(session_id, state, self._now())


def _with_observation(
    by_route: dict[str, dict[str, Value]], route: Route, history_hash: str, value: Value
) -> dict[str, dict[str, Value]]:
    """Only the first for each history is kept. A second would move cuts that were already sent."""
    known = by_route.get(route.key, {})
    if history_hash in known:
        return by_route
    return by_route | {route.key: _with_entry(known, history_hash, value, MOST_OBSERVATIONS)}


def _with_entry(table: dict[str, Value], key: str, value: Value, most: int) -> dict[str, Value]:
    """A copy of `table` with the entry set, less its oldest if that makes too many."""
    table = table | {key: value}
    if len(table) > most:
        del table[next(iter(table))]
    return table
