"""The privacy floor: which routes meet it, which it rules out even by name, and what the user is told."""

from ..config.settings import Privacy
from ..core.errors import RequestError
from ..core.jsonio import Json
from ..opencode.requests.retry_text import final_pattern, final_text
from ..profiles.patterns import matches
from ..profiles.retention import STRICTNESS
from ..profiles.route import Route


def is_listed(route: Route, privacy: Privacy) -> bool:
    return matches(route.id, privacy.allow) or matches(route.key, privacy.allow)


def meets_floor(route: Route, privacy: Privacy) -> bool:
    return STRICTNESS[route.retention] >= STRICTNESS[privacy.minimum] or is_listed(route, privacy)


def is_written(privacy: Privacy) -> bool:
    """Whether the user set the floor, if only to its default value."""
    return "minimum" in privacy.model_fields_set


def rules_out(route: Route, privacy: Privacy) -> bool:
    """Whether a route is refused even to a request that names it.

    Most models' terms are unknown, so only `local` refuses those.
    """
    if not is_written(privacy) or meets_floor(route, privacy):
        return False
    return privacy.minimum == "local" or route.retention != "unknown"


def floor_fields(route: Route, privacy: Privacy) -> Json:
    """Request fields with which the provider itself enforces the floor on a hop."""
    fields = (route.quirks.retention_fields or {}).get(privacy.minimum, {})
    return {} if route.passthrough or is_listed(route, privacy) else fields


def is_enforced(route: Route, privacy: Privacy) -> bool:
    """Whether a route needs no stated terms, since each hop tells its provider to keep to the floor."""
    return route.retention == "unknown" and bool(floor_fields(route, privacy))


def may_be_picked(route: Route, privacy: Privacy) -> bool:
    """Whether the floor lets tokenweir choose a route unasked. A look-alike host may ignore the floor's fields."""
    is_look_alike = route.provider.kind != route.provider.id
    return meets_floor(route, privacy) or (is_enforced(route, privacy) and not is_look_alike)


def line_allowing(names: list[str], privacy: Privacy, from_opencode: bool = False) -> str:
    """The whole `privacy` setting with `names` allowed, so that pasting it loses nothing that the user wrote."""
    allowed = [*privacy.allow, *names]
    if from_opencode:
        allowed = [final_pattern(name) for name in allowed]
    minimum = f"minimum: {privacy.minimum}, " if is_written(privacy) else ""
    return f"privacy: {{{minimum}allow: {allowed!r}}}"


def refusal(route: Route, privacy: Privacy, from_opencode: bool) -> RequestError:
    """For a request that names a route which the floor rules out."""
    message = (
        f"tokenweir: nothing was sent to {route.id}. Its terms ({route.retention}) are below your privacy.minimum "
        f"({privacy.minimum}). Pick another model, or allow this one in tokenweir.yml:\n"
        f"{line_allowing([route.id], privacy, from_opencode)}"
    )
    if from_opencode:
        message = final_text(message)
    return RequestError(message, 400, "below_privacy_floor", {"x-should-retry": "false"})


def training_notice(route: Route, privacy: Privacy, for_titles: bool = False) -> str | None:
    """For a route that may train on prompts, and is served only because a request names it."""
    if route.retention != "may-train" or meets_floor(route, privacy):
        return None
    way_out = "pick the model `auto` to avoid that"
    if for_titles:
        way_out = "it writes your sessions' titles, so set another `small_model` in OpenCode's config"
    elif route.provider.is_login:
        way_out = "turn training off in your account with its provider, pick another provider's model"
    return (
        f"{route.id} may train on your prompts: {way_out}, "
        f"or accept it with `{line_allowing([route.id], privacy)}` in tokenweir.yml."
    )
