"""A route: one model at one provider, with everything known about it."""

from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from ..config.quirks import Quirks
from ..config.schema import LEVELS, Level, Retention
from ..config.settings import Timeouts
from ..core.jsonio import Json, dumps, loads
from ..dialects.dialect import CHAT, DIALECTS, Dialect
from .catalog import ModelFacts
from .data_files import quirks_for
from .providers import Provider
from .retention import RetentionTable
from .schema import Cost, Profile, Terms


class PriceClass(StrEnum):
    """What using a route costs. The values are shown to users."""

    FREE = "free"  # a cloud model known to cost nothing
    LOCAL = "local"  # the user's own server, with no price
    PAID = "paid"
    UNPRICED = "unpriced"  # no price is known, or a subscription covers it


@dataclass(frozen=True, eq=False)
class Route:
    """One model at one provider. Two routes are equal only if they are the same object."""

    id: str
    provider: Provider
    model: str
    profile: Profile
    catalog_entry: ModelFacts | None  # None: the catalogue does not know it
    base_url: str
    dialect: str | None
    terms: Terms
    cost: Cost | None
    context: int | None
    input_limit: int | None
    output_limit: int | None
    levels: tuple[Level, ...] | None  # None: unknown
    tools: bool | None
    images: bool | None
    temperature: bool | None
    quirks: Quirks
    passthrough: bool
    self_hosted: bool

    @property
    def retention(self) -> Retention:
        return self.terms.retention

    @property
    def key(self) -> str:
        """Names the model itself, which several profiles may share."""
        return f"{self.provider.id}/{self.model}"

    @property
    def needs_client(self) -> bool:
        """Whether its provider admits only OpenCode to it."""
        return self.provider.needs_client == "all" or (self.provider.needs_client == "free" and not self.paid)

    @property
    def needs_clients_tools(self) -> bool:
        """Whether its provider must see the client's own tools. Zen's free tier judges a client by them too."""
        return self.needs_client and not self.paid

    @property
    def may_be_local(self) -> bool:
        """Whether it may be the user's own server, from which no request goes to the cloud unasked."""
        return self.retention == "local" or (self.retention == "unknown" and self.provider.may_be_own)

    @property
    def price_class(self) -> PriceClass:
        if self.paid:
            return PriceClass.PAID
        if self.self_hosted:
            return PriceClass.LOCAL
        if self.cost is None or self.provider.subscription:
            return PriceClass.UNPRICED
        return PriceClass.FREE

    @property
    def free(self) -> bool:
        return self.price_class is PriceClass.FREE

    @property
    def paid(self) -> bool:
        return _is_paid(self.cost)

    @property
    def timeouts(self) -> Timeouts:
        return self.provider.timeouts

    def dialect_for(self, client: Dialect, from_elsewhere: bool) -> Dialect:
        """The dialect in which to send it a client's request. `from_elsewhere`: it was for another provider."""
        if self.dialect is None:
            if from_elsewhere and client.address.names_model:  # few servers have such paths
                return CHAT
            return client
        keeps_to_its_own = self.profile.dialect or (from_elsewhere and self.provider.has_compatible_copy)
        if client.name in self.provider.other_dialects and not keeps_to_its_own:
            return client
        return DIALECTS.get(self.dialect, client)

    def url_for(self, dialect: Dialect, stream: bool) -> str:
        """Where a request in this dialect is posted."""
        base_url = self.native_url if dialect.address.names_model else self.base_url
        return f"{base_url}/{dialect.address.path(self.model, stream)}"

    @property
    def native_url(self) -> str:
        """The base URL of the paths that name a model."""
        if self.base_url == self.provider.base_url:
            return self.provider.native_url
        return self.base_url


def _is_paid(cost: Cost | None) -> bool:
    return cost is not None and cost.input + cost.output > 0


def resolve(
    name: str, profile: Profile, provider: Provider, catalog_entry: ModelFacts | None, retention: RetentionTable
) -> Route:
    """The route for a profile at a provider. Each value is the profile's own, or else the catalogue's."""
    known = catalog_entry or ModelFacts()
    cost = _cost(profile, known)
    base_url = _base_url(provider, known)
    terms = _terms(profile, provider, _is_paid(cost), retention)
    context = _smallest(profile.limits.context or known.context)
    supports = profile.supports
    quirks = _quirks(profile, provider, known, base_url)
    return Route(
        id=name,
        provider=provider,
        model=profile.model,
        profile=profile,
        catalog_entry=catalog_entry,
        base_url=base_url,
        dialect=_dialect(profile, provider, known),
        terms=terms,
        cost=cost,
        context=context,
        input_limit=_smallest(profile.limits.input or known.input, context),
        output_limit=_smallest(profile.limits.output or known.output),
        levels=_levels(profile, catalog_entry, quirks),
        tools=_ability(supports.tool_call, catalog_entry and catalog_entry.tools),
        images=_ability(supports.attachment, catalog_entry and catalog_entry.images),
        temperature=_ability(supports.temperature, catalog_entry and catalog_entry.temperature),
        quirks=quirks,
        passthrough=profile.passthrough or provider.user_settings.passthrough,
        self_hosted=_is_self_hosted(provider, terms, cost),
    )


def _cost(profile: Profile, known: ModelFacts) -> Cost | None:
    if profile.cost is None and known.cost:
        return Cost.model_validate({**known.cost, "tiers": known.tiers})
    return profile.cost


def _base_url(provider: Provider, known: ModelFacts) -> str:
    return provider.user_settings.base_url or known.base_url or provider.base_url


def _dialect(profile: Profile, provider: Provider, known: ModelFacts) -> str | None:
    return profile.dialect or provider.user_settings.dialect or known.dialect or provider.dialect


def _terms(profile: Profile, provider: Provider, paid: bool, retention: RetentionTable) -> Terms:
    if profile.retention:
        return Terms(provider=provider.id, retention=profile.retention, source="the profile", date=profile.verified)
    return retention.terms(provider, profile.model, paid)


def _smallest(*limits: int | None) -> int | None:
    """The smallest known limit. The catalogue has 0 for an unknown one."""
    return min((limit for limit in limits if limit), default=None)


def _levels(profile: Profile, catalog_entry: ModelFacts | None, quirks: Quirks) -> tuple[Level, ...] | None:
    """The model's effort levels, lowest first."""
    if profile.effort.levels is not None:
        levels = profile.effort.levels
    elif quirks.effort_budgets and catalog_entry and catalog_entry.reasoning:
        levels = list(quirks.effort_budgets)
    elif catalog_entry:
        levels = catalog_entry.levels
    else:
        return None
    return tuple(level for level in LEVELS if level in levels)


def _ability(stated: bool | None, listed: bool | None) -> bool | None:
    return listed if stated is None else stated


def _is_self_hosted(provider: Provider, terms: Terms, cost: Cost | None) -> bool:
    if terms.retention == "local":
        return True
    return provider.on_private_network and provider.keyless and cost is None


def _quirks(profile: Profile, provider: Provider, known: ModelFacts, base_url: str) -> Quirks:
    """The catalogue's quirks, under the shipped rules, under the user's for the provider and then the profile."""
    quirks: Json = {}
    if known.reasoning_field == "reasoning_content":
        quirks["reasoning_field"] = known.reasoning_field
    quirks |= quirks_for(provider.kind, profile.model, base_url + "/")
    quirks |= provider.user_settings.quirks.model_dump(exclude_unset=True)
    quirks |= profile.quirks.model_dump(exclude_unset=True)
    return _shared_quirks(dumps(quirks))


@lru_cache(maxsize=256)
def _shared_quirks(values: bytes) -> Quirks:
    """Equal quirks are one object, so that comparing them on each request costs nothing."""
    return Quirks.model_validate(loads(values))
