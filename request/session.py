"""A session as decisions see it."""

from collections.abc import Mapping
from dataclasses import replace

from ..profiles.route import Route
from ..store.records import Choices, Pin, SessionState, Visit


def effort_key(route: Route, role: str) -> str:
    return f"{route.id} {role}"


def inherited(own: Choices, parents: Choices, asked: str) -> Choices:
    """A subagent takes its parent's mode, and its `use` too unless the subagent asks for a model of its own."""
    if parents.mode and not own.mode:
        own = replace(own, mode=parents.mode)
    if parents.use and not own.use and parents.instead_of == asked:
        own = replace(own, use=parents.use, only_free=parents.only_free)
    return own


class SessionView:
    """Reads what a session has stored, and offers no way to change it."""

    def __init__(self, state: SessionState, time: float = 0) -> None:
        self._state = state
        self.time = time  # when the request arrived

    @property
    def role(self) -> str:
        """The role of its last main request that was answered. Empty in a new session."""
        return self._state.role

    @property
    def asked(self) -> str:
        """The route or `auto` name in its last main request. Empty in a new session."""
        return self._state.asked

    @property
    def told_to_compact(self) -> bool:
        return self._state.told_to_compact

    @property
    def told_of_training(self) -> bool:
        return self._state.told_of_training

    @property
    def step_count(self) -> tuple[int, int, dict[str, int], int]:
        """The fields of `guards.turn.StepCount`, in order."""
        state = self._state
        return state.turn_steps, state.steps_compacted, dict(state.steps_by_summary), state.repeats_asked

    @property
    def backed_off(self) -> int:
        """How far pruning had backed off by the last compaction."""
        return self._state.backed_off

    def pin(self, name: str) -> Pin | None:
        return self._state.lanes.get(name)

    def last_effort(self, route: Route, role: str) -> str | None:
        """What the role last sent to the route: a level, "" for none, or None if nothing yet."""
        return self._state.efforts.get(effort_key(route, role))

    def corrections(self, route: Route) -> Mapping[str, float]:
        """Reported tokens per estimated one, by the hash of the history that showed it, oldest first."""
        return self._state.corrections.get(route.key, {})

    def hit_shares(self, route: Route) -> Mapping[str, float]:
        """How much the cache served of what it should have, by the hash of the history that showed it."""
        return self._state.hit_shares.get(route.key, {})

    def mean_hit_share(self, route: Route) -> float | None:
        """None until the route has reported cached tokens."""
        return self._state.mean_hit_shares.get(route.key)

    def cached_replies(self, route: Route) -> Mapping[str, int]:
        """For the histories that found the cache colder than usual, how many of their replies it held."""
        return self._state.cached_replies.get(route.key, {})

    def last_tried(self, route: Route) -> str | None:
        """The hash of the history that was last sent to the route, answered or not."""
        return self._state.last_tried.get(route.key)

    def last_visit(self, route: Route) -> Visit | None:
        return self._state.visits.get(route.key)

    def was_elsewhere(self, route: Route) -> bool:
        """Whether the latest answer came from another route."""
        return next(reversed(self._state.visits), route.key) != route.key
