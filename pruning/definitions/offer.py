"""The tools that one request offers to the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ...config.settings import Prune
from ...core.jsonio import Json, as_text, dumps, loads
from ...dialects.request_format import RequestFormat
from ...dialects.tokens import text_tokens
from ...opencode.requests.tools import READ
from ...profiles.route import Route
from ...profiles.tool_wordings import Wordings
from ...request.facts import RequestFacts
from ..observations import Observations
from ..planner import Planner
from ..policy import Policy, mode_of
from .catalogue import Catalogue, catalogue_of
from .demand import Demand, PlannerWithCatalogue
from .shortening import shortened, with_spec

LEVER = "tools"
_CACHE_MARK = "cache_control"


@dataclass(frozen=True, slots=True)
class Offer:
    """What is sent in place of the client's tools."""

    tools: list[Json] | None = None  # None: the client's own
    removed_tokens: int = 0
    catalogue: Catalogue | None = None
    demand: Demand | None = None

    @property
    def just_loaded(self) -> bool:
        """Whether the tools differ from the last request's, so that nothing of this one is cached."""
        return self.demand is not None and self.demand.just_loaded

    @property
    def tokens_of_latest_step(self) -> int:
        return self.demand.latest_tokens if self.demand else 0

    def planner(self, policy: Policy, observations: Observations) -> Planner:
        if self.catalogue is None:
            return Planner(policy, observations)
        return PlannerWithCatalogue(policy, observations, self.catalogue)

    def saving(self, planner: Planner, tokens: int, has_replies: bool) -> float:
        """What a request of so many tokens saves at the plain input price, the planner's cuts included."""
        tariff = planner.tariff
        fixed = tokens - planner.draft.tokens
        if not has_replies:
            return planner.bill.latest_saving + tariff.write * self.removed_tokens
        if self.demand and self.demand.only_looked_up:
            return -tariff.cost(0 if self.just_loaded else fixed + planner.cached_tokens, tokens)
        saving = planner.bill.latest_saving + tariff.read * self.removed_tokens
        if self.just_loaded:  # the planner has billed the history's share of the lost cache
            saving -= (tariff.write - tariff.read) * fixed
        return saving


OWN_TOOLS = Offer()


def shrinks_tools(route: Route, settings: Prune) -> bool:
    mode = mode_of(route, settings)
    if mode == "off":
        return False
    if route.needs_clients_tools:
        return False
    for asked in (route.profile.prune.tools, settings.tools):
        if asked is not None:
            return asked
    return mode == "lean"


def offer_for(facts: RequestFacts, route: Route, settings: Prune, wordings: Wordings, withheld: Sequence[str]) -> Offer:
    """`withheld` names the tools that this role may not use, which are neither declared nor listed."""
    conversation = facts.conversation
    if not conversation.tool_names or not shrinks_tools(route, settings):
        return Offer()
    request = conversation.dialect.request
    allowed = [tool for tool in request.tools(conversation.fields) if request.tool_name(tool) not in withheld]
    encoded = dumps(allowed)
    tools, catalogue = _prepared(encoded, request, wordings)
    if not catalogue.listed or not _may_load_later(facts, route):
        return Offer(tools, _tokens_removed(encoded, tools))

    demand = facts.analyses.fold(catalogue, lambda: Demand(catalogue))
    choice = dumps(request.option(conversation.fields, request.tool_choice_field)).decode()
    chosen = {listed.server for name, listed in catalogue.listed.items() if f'"{name}"' in choice}
    tools = _with_listing(tools, catalogue, catalogue.names_outside(demand.servers | chosen), request)
    return Offer(tools, _tokens_removed(encoded, tools), catalogue, demand)


def _may_load_later(facts: RequestFacts, route: Route) -> bool:
    if route.quirks.binds_history:  # a change of tools would invalidate its thinking
        return False
    if route.free:  # its quota counts requests, and a look-up takes one
        return False
    # Other clients name their tools in other ways, and a history that the provider holds hides what was loaded.
    return facts.identity.from_opencode and not facts.conversation.is_stateful


@lru_cache(maxsize=8)
def _prepared(encoded: bytes, request: RequestFormat, wordings: Wordings) -> tuple[list[Json], Catalogue]:
    """Every request of a session has the same tools. Requests share the result, so copy it to change it."""
    tools = [shortened(tool, request, wordings) for tool in loads(encoded)]
    return tools, catalogue_of(tools, request)


def _with_listing(tools: list[Json], catalogue: Catalogue, names: list[str], request: RequestFormat) -> list[Json]:
    """Leave out the tools with these names, and list them in the description of `read`."""
    if not names:
        return tools
    left_out = set(names)
    declared: list[Json] = []
    for tool in tools:
        spec = request.tool_spec(tool)
        name = request.tool_name(tool)
        if name == READ:
            description = f"{as_text(spec.get('description'))}\n\n{catalogue.listing(names)}"
            declared.append(with_spec(tool, {**spec, "description": description}, request))
        elif name not in left_out:
            declared.append(tool)
        elif _CACHE_MARK in tool and declared:
            declared[-1] = {**declared[-1], _CACHE_MARK: tool[_CACHE_MARK]}
    return declared


def _tokens_removed(original: bytes, tools: list[Json]) -> int:
    return text_tokens(original.decode()) - text_tokens(dumps(tools).decode())
