"""Watch mode: what `balanced` would have made of a request that is sent unpruned."""

from dataclasses import replace

from ..profiles.route import Route


def as_if_balanced(route: Route) -> Route:
    """The route to plan for. Nothing is ever sent to it."""
    return in_mode(route, "balanced")


def in_mode(route: Route, mode: str) -> Route:
    """The route to plan for, as if its profile named this mode. The route itself, if `mode` is empty."""
    if not mode:
        return route
    prune = route.profile.prune.model_copy(update={"mode": mode})
    return replace(route, profile=route.profile.model_copy(update={"prune": prune}))
