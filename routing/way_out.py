"""The advice that ends a "no route" error: the one step that is most likely to bring an answer."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..config.settings import Privacy
from ..profiles.route import Route
from ..store.outcomes import FailureKind
from .cap_text import cap_name
from .caps import Limit, is_metered
from .chain import Chain
from .floor import line_allowing
from .spares import is_below_floor, may_cost_money, most_private_first, price_text

_NAMED_AT_MOST = 8
_SHARED_BY_A_PROVIDER = (FailureKind.BAD_KEY, FailureKind.NO_CREDIT, FailureKind.NETWORK)

Failures = Sequence[tuple[Route, FailureKind]]


@dataclass(frozen=True, slots=True)
class Means:
    """What this user has, beyond the routes that failed."""

    privacy: Privacy
    config_file: str
    offers: Sequence[Route]  # a paid model at each provider with a key
    is_available: Callable[[Route], bool]  # it has a key, admits this client, and is in no cooldown
    caps_reached: Sequence[Limit] = ()


def advice(failures: Failures, chain: Chain, means: Means, from_opencode: bool) -> list[str]:
    """Lines that name at most one command, and no route that would fail for the same reason."""
    held = _able_to_answer(chain.held_by_privacy, failures, means)[:_NAMED_AT_MOST]
    lines: list[str] = []
    if held:
        names = ", ".join(f"{route.id} ({route.retention})" for route in held)
        lines.append(f"Held back by privacy.minimum: {names}.")
    if chain.takes_spares:
        lines += _caps_on_offers(means)
    step = _mending_a_route(failures, means) or _finding_another_route(held, failures, chain, means, from_opencode)
    if step:
        lines.append(step)
    return lines


def _caps_on_offers(means: Means) -> list[str]:
    """Why a paid route that the user has a key for is not the way out."""
    caps = [cap for cap in means.caps_reached if any(cap.covers(route) for route in means.offers)]
    return [f"The {cap_name(cap)} (`{cap.setting}`) is reached, so a paid route under it is no help." for cap in caps]


def _is_capped(route: Route, means: Means) -> bool:
    return is_metered(route) and any(cap.covers(route) for cap in means.caps_reached)


def _mending_a_route(failures: Failures, means: Means) -> str | None:
    """The step that makes a route of the chain answer, if there is one."""
    kinds = {kind for _, kind in failures}
    if FailureKind.UNTRIED in kinds:
        return "Send the request again to try the remaining routes."
    if kinds == {FailureKind.BAD_KEY}:
        return "Store a working key with `opencode auth login`."
    if kinds == {FailureKind.NETWORK}:
        return "Check the connection, then run `tokenweir doctor`."
    for route, kind in failures:
        if kind == FailureKind.UNFIT and not route.needs_client and not means.is_available(route):
            return f"Store a key for {route.provider.id} with `opencode auth login`."
    return None


def _finding_another_route(
    held: list[Route], failures: Failures, chain: Chain, means: Means, from_opencode: bool
) -> str | None:
    if chain.takes_spares:
        offers = [route for route in means.offers if route not in chain.routes]
        return _adding_a_spare([*held, *_able_to_answer(offers, failures, means)], means.privacy)
    if held:
        setting = line_allowing([route.id for route in held], means.privacy, from_opencode)
        return f"To allow them, put this in {means.config_file}, in place of any `privacy` there: {setting}"
    if any(kind != FailureKind.UNFIT for _, kind in failures):
        return "If a limit has been lifted since, run `tokenweir reset`."
    return None


def _able_to_answer(routes: list[Route], failures: Failures, means: Means) -> list[Route]:
    available = [route for route in routes if means.is_available(route) and not _is_capped(route, means)]
    return [route for route in available if not any(_shares_failure(route, *failure) for failure in failures)]


def _shares_failure(route: Route, failed: Route, kind: FailureKind) -> bool:
    """A provider's free models mostly share one quota, though each is put in a cooldown by itself."""
    if route.provider is not failed.provider:
        return False
    if kind == FailureKind.QUOTA:
        return route.free and failed.free
    return kind in _SHARED_BY_A_PROVIDER


def _adding_a_spare(candidates: list[Route], privacy: Privacy) -> str:
    able = [route for route in candidates if route.tools is not False]
    # Whoever keeps everything at home is not urged towards the cloud.
    if not able or privacy.minimum == "local":
        return "To go on now, run `tokenweir fallback add`: it finds local servers, and providers with a key."
    best = most_private_first(able, privacy)[0]
    terms = [price_text(best)]
    if is_below_floor(best, privacy):
        terms.append(f"terms: {best.retention}")
    asks = " It asks first." if may_cost_money(best) or is_below_floor(best, privacy) else ""
    return f"To go on now, run `tokenweir fallback add {shlex.quote(best.id)}` ({'; '.join(terms)}).{asks}"
