"""Why a request was not pruned, in words that tell the user what to do."""

from enum import StrEnum

from ..config.settings import Prune
from ..profiles.route import Route
from .policy import is_watched, tariff_of, why_unpruned


class Unpruned(StrEnum):
    """The values are stored and documented."""

    OFF = "off"
    WATCH = "watch"
    PASSTHROUGH = "passthrough"
    FREE_CACHE = "free_cache"
    RELAYED = "relayed"
    PRUNED_BEFORE = "pruned_before"
    NO_RECALL_TOOL = "no_recall_tool"
    HELD_BY_PROVIDER = "held_by_provider"
    DEFECT = "defect"

    @property
    def advice(self) -> str:
        return _ADVICE[self]


_ADVICE = {
    Unpruned.OFF: "pruning is turned off; set `prune.mode` to balanced, and check the profile's own `prune`",
    Unpruned.WATCH: "`prune.mode` is watch, which only counts what pruning would save; set it to balanced to save that",
    Unpruned.PASSTHROUGH: "passthrough is on; remove `passthrough` from the profile or its provider",
    Unpruned.FREE_CACHE: (
        "`prune.cache_read` is 0, so no cut can pay and only a full window causes one; "
        "set it to a cached token's share of the input price"
    ),
    Unpruned.RELAYED: (
        "its requests use a path that is only relayed; "
        "use /chat/completions in place of /completions, or add ?alt=sse to :streamGenerateContent"
    ),
    Unpruned.PRUNED_BEFORE: (
        "another pruner has cut this history, so only a full window causes a cut; "
        "send requests through one pruner only, such as one tokenweir, and start a new session"
    ),
    Unpruned.NO_RECALL_TOOL: (
        "the client has no tool to recall with, so only results that can be had again are cut; "
        "allow the agent `read` or a shell"
    ),
    Unpruned.HELD_BY_PROVIDER: "the provider holds the history; have the client send all of it with each request",
    Unpruned.DEFECT: "a defect in tokenweir's pruning let a request go whole; please report it, with the proxy's log",
}
# These follow from the config alone, so they are known before any request.
BY_CONFIG = (Unpruned.OFF, Unpruned.WATCH, Unpruned.PASSTHROUGH, Unpruned.FREE_CACHE)


def by_config(route: Route, settings: Prune) -> Unpruned | None:
    """What in the config keeps the route from being pruned."""
    if route.passthrough:
        return Unpruned.PASSTHROUGH
    if is_watched(route, settings):
        return Unpruned.WATCH
    if why_unpruned(route, settings):
        return Unpruned.OFF
    if not tariff_of(route, settings).read:
        return Unpruned.FREE_CACHE
    return None
