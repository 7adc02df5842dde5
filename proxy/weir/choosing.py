"""The subcommands that change how one session is served."""

from ...core.errors import RequestError
from ...core.money import dollars
from ...profiles.registry import AUTO, AUTO_NAMES, suggestion
from ...profiles.route import Route
from ...pruning.policy import is_watched, mode_of
from ...pruning.watch import in_mode
from ...routing import floor
from ...snapshot.choices import free_chain
from ...snapshot.credentials import why_unreachable
from ...snapshot.snapshot import ANY_CODING_TASK
from .call import Call

DEFAULT = "default"
MODES = ("off", "watch", "balanced", "lean")
RACES = {"off": 1, DEFAULT: 0} | {str(width): width for width in range(1, 9)}


async def use(call: Call) -> str:
    if not call.argument:
        return f"{use_line(call)}\nTo change it: /weir use ID, auto or default. /weir models lists IDs."
    if call.argument.lower() == DEFAULT:
        await _set_use(call, "", instead_of="")
        return "From its next request, this session uses the model picked in OpenCode."
    name = call.argument.lower()
    notes = ["It keeps within your privacy floor, and may cost money only where your config names a paid route."]
    if name not in AUTO_NAMES:
        route = _usable_route(call)
        name = route.id
        notes = _notes_on(route, call)
    picked = call.services.sessions.view(call.session).asked
    await _set_use(call, name, instead_of=picked)
    if not picked:
        notes.append("That holds only if the picked model goes through tokenweir, which `tokenweir doctor` checks.")
    opening = f"From its next request, this session uses {name} in place of {picked or 'the model picked in OpenCode'}."
    return "\n".join([opening, *notes, "Picking another model in OpenCode ends this, as does /weir use default."])


async def mode(call: Call) -> str:
    wanted = call.argument.lower()
    if not wanted:
        return f"{await mode_line(call)}\nTo change it: /weir mode {', '.join(MODES)} or {DEFAULT}."
    if wanted not in (*MODES, DEFAULT):
        raise RequestError(f"There is no mode {call.argument}. Type /weir mode {', '.join(MODES)} or {DEFAULT}.")
    route = await _latest_route(call)
    before = _mode_in_effect(call, route)
    await call.choose(mode="" if wanted == DEFAULT else wanted)
    lines = [await mode_line(call)]
    if route and _mode_in_effect(call, route) != before:
        lines.append("The change can cost the prompt cache once: the next request may be billed in full.")
        if route.quirks.binds_history:
            lines.append(f"{route.id} binds its thinking to the history, so its thinking so far is left out.")
    return "\n".join(lines)


async def race(call: Call) -> str:
    wanted = call.argument.lower()
    usage = f"/weir race N (2 to {max(RACES.values())}), off or {DEFAULT}"
    if not wanted:
        return f"{race_line(call)}\nTo change it: {usage}."
    if wanted not in RACES:
        raise RequestError(f"There is no race {call.argument}. Type {usage}.")
    await call.choose(race=RACES[wanted])
    if call.choices.race < 2:
        return race_line(call)
    terms = "Only this session's own fallbacks at other providers take part, and never with a login."
    return f"{race_line(call)}\n{terms} Each uses quota, and a paid one may be billed even when it loses."


async def before_ask(call: Call) -> str:
    """Keeps the child session of `/weir ask` on free routes."""
    if not free_chain(call.services.snapshot, ANY_CODING_TASK).entries:
        raise RequestError("No free model is within your privacy floor. /weir models shows what holds each back.")
    await call.choose(use=AUTO, only_free=True)
    return "Asking the best free model."


def use_line(call: Call) -> str:
    if call.choices.use:
        return f"Model: {call.choices.use}, set by /weir use."
    picked = call.services.sessions.view(call.session).asked
    if picked:
        return f"Model: {picked}, as picked in OpenCode."
    return "Model: as picked in OpenCode."


async def mode_line(call: Call) -> str:
    route = await _latest_route(call)
    in_effect = _mode_in_effect(call, route)
    chosen = call.choices.mode
    if not chosen:
        return f"Pruning: {in_effect}, from the config."
    line = f"Pruning: {chosen}, for this session and its subagents."
    if route and in_effect != chosen:
        line += f" It stays off on {route.id}, whose profile has `passthrough` or `prune.enabled: false`."
    return line


def race_line(call: Call) -> str:
    source = "for this session" if call.choices.race else "from the config"
    width = call.choices.race or call.services.snapshot.settings.failover.race
    if width == 1:
        return f"Race: off, {source}."
    return f"Race: up to {width} routes at once, {source}."


async def _set_use(call: Call, name: str, instead_of: str) -> None:
    if name != call.choices.use and call.chooser:
        call.services.sessions.unpin(call.session)
    await call.choose(use=name, instead_of=instead_of)


def _usable_route(call: Call) -> Route:
    snapshot = call.services.snapshot
    registry = snapshot.registry
    route = registry.in_ledger(call.argument) or registry.find(call.argument, registry.default_provider)
    if route is None:
        hint = suggestion(call.argument, [*registry.profiles, *AUTO_NAMES])
        raise RequestError(
            f"{call.argument} is not a profile or provider/model; {hint}type /weir use with one of those, "
            "auto or default. /weir models lists IDs."
        )
    if route.provider.is_login:
        raise RequestError(f"{route.id} is a login, which serves only its own requests. Pick it in OpenCode.")
    if floor.rules_out(route, snapshot.settings.privacy):
        raise floor.refusal(route, snapshot.settings.privacy, from_opencode=False)
    # OpenCode sends its own key with each request, and that serves the provider's other models too.
    picked = registry.in_ledger(call.services.sessions.view(call.session).asked)
    may_bring_key = picked and picked.provider is route.provider and not route.provider.anonymous_key
    obstacle = why_unreachable(route, None, snapshot, from_opencode=True)
    if obstacle and not may_bring_key:
        raise RequestError(f"{route.id} cannot be used ({obstacle} where the proxy runs). Nothing has changed.")
    return route


def _notes_on(route: Route, call: Call) -> list[str]:
    snapshot = call.services.snapshot
    notes = [_price_of(route)]
    if route.retention == "may-train":
        notes.append("It may train on your prompts, and gets this session's whole history.")
    elif route.retention == "unknown":
        notes.append("Its terms are not known, so it may keep or train on your prompts.")
    if route.catalog_entry is None and route.id not in snapshot.registry.profiles:
        notes.append("The catalogue does not list it, so check the spelling.")
    role = call.services.sessions.view(call.session).role or "build"
    by_role = snapshot.registry.role_routes.get(role)
    if by_role and by_role is not route:
        notes.append(f"Your `roles` setting still sends {role} to {by_role.id} first.")
    return notes


def _price_of(route: Route) -> str:
    if route.free or route.self_hosted:
        return "It costs nothing."
    if route.provider.subscription:
        return "It uses up your plan's allowance."
    if route.cost is None:
        return "Its price is not known, so it may cost money."
    prices = f"{dollars(route.cost.input)} in and {dollars(route.cost.output)} out per million tokens"
    return f"It costs money: {prices}. Your caps still hold."


async def _latest_route(call: Call) -> Route | None:
    answers = await call.answers()
    if not answers:
        return None
    return call.services.snapshot.registry.in_ledger(answers[-1]["route"])


def _mode_in_effect(call: Call, route: Route | None) -> str:
    settings = call.services.snapshot.settings.prune
    if route is None:
        return call.choices.mode or settings.mode
    route = in_mode(route, call.choices.mode)
    if is_watched(route, settings):
        return "watch"
    return mode_of(route, settings)
