"""The models that tokenweir adds to OpenCode's picker."""

from ...core.jsonio import Json, as_object, present
from ...dialects.dialect import GEMINI
from ...profiles.registry import AUTO_NAMES, Registry
from ...profiles.route import Route
from .addresses import AUTO_TITLE, OWN_PROVIDER, provider_options

_USUAL_OUTPUT = 32_000  # what OpenCode asks of a model that states no limit


def picker_entries(registry: Registry, config: Json, routed: dict[str, str]) -> dict[str, Json]:
    """Picker entries by provider: the user's own profiles, and the `auto` names."""

    def listed_under(route: Route) -> str:
        # OpenCode sends its identity, and a key from its config, only under the provider's own name.
        name = route.provider.id
        needs_own_name = route.provider.needs_client or provider_options(config, name).get("apiKey")
        if needs_own_name and name in routed:
            return name
        return OWN_PROVIDER

    def entry(title: str, route: Route) -> Json:
        is_googles_client = listed_under(route) != OWN_PROVIDER and route.provider.dialect == GEMINI.name
        return _model_entry(title, route, is_googles_client)

    offered: dict[str, Json] = {}
    narrowest = _narrowest_start(registry)
    if narrowest:
        offered[listed_under(narrowest)] = {name: entry(AUTO_TITLE.format(name), narrowest) for name in AUTO_NAMES}
    for name, route in registry.profiles.items():
        home = listed_under(route)
        if not registry.is_shipped(name) and name not in registry.catalog.models(home):
            offered.setdefault(home, {})[name] = entry(route.profile.title or name, route)
    return offered


def auto_limit(registry: Registry) -> Json | None:
    """The window and output limit that OpenCode should assume for `auto`."""
    narrowest = _narrowest_start(registry)
    if not narrowest:
        return None
    return _model_entry("", narrowest).get("limit")


def _narrowest_start(registry: Registry) -> Route | None:
    starts = [registry.default_route] if registry.default_route else registry.shipped
    return min(starts, key=lambda route: route.context or 0, default=None)


def for_version_2(model: Json) -> Json:
    variants = [{"id": level, "settings": values} for level, values in as_object(model.get("variants")).items()]
    return present(name=model["name"], limit=model.get("limit"), variants=variants or None)


def _model_entry(title: str, route: Route, is_googles_client: bool = False) -> Json:
    context = route.context
    limit = context and {"context": context, "output": route.output_limit or min(_USUAL_OUTPUT, context // 4)}
    return present(
        name=title,
        limit=limit,
        modalities={"input": ["text", "image"], "output": ["text"]} if route.images else None,
        variants={level: _variant(level, route, is_googles_client) for level in route.levels or ()} or None,
    )


def _variant(level: str, route: Route, is_googles_client: bool) -> Json:
    """The options that ask for a level of effort. OpenCode's client for Google drops `reasoningEffort`."""
    if is_googles_client:
        return as_object(GEMINI.request.with_effort({}, level, route.quirks).get("generationConfig"))
    return {"reasoningEffort": level}
