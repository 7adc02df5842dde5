"""Whose `/weir` choices a request follows, and the chain that `/weir use` gives it."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

from ..core.errors import RequestError
from ..profiles.registry import AUTO_NAMES
from ..profiles.route import Route
from ..request.facts import RequestFacts
from ..routing import floor
from ..routing.chain import Chain, ChainEntry, Why, fleet_chain
from ..routing.fleet import Needs
from .snapshot import ConfigSnapshot

CHOOSER_HEADER = "x-tokenweir-chooser"


def chooser_of(headers: Mapping[str, str]) -> str:
    """A fingerprint of the plugin's key, safe to store. Empty if none was sent.

    The agent's shell can reach the proxy too. So a choice holds only for requests with the key that made it.
    """
    key = headers.get(CHOOSER_HEADER)
    if not key:
        return ""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32]


def wanted_route(facts: RequestFacts) -> str:
    """The id of the route that the user chose, with `/weir use` or else in OpenCode. Empty for `auto`."""
    name = facts.choices.use or facts.asked_for
    if name in AUTO_NAMES:
        return ""
    return name


def chosen_chain(snapshot: ConfigSnapshot, facts: RequestFacts, needs: Needs) -> Chain:
    """The chain that the model of `/weir use` would have, had the request named it."""
    if facts.has_login:  # a login's token is a key to no other route
        needs = replace(needs, provider=None)
    category = facts.choices.use.partition("/")[2]
    if facts.choices.only_free:
        chain = free_chain(snapshot, needs)
    elif facts.choices.use not in AUTO_NAMES:
        chain = snapshot.chain(_used_route(snapshot, facts), facts.identity.role, needs)
    else:
        needs = replace(needs, category=category or needs.category, category_named=bool(category))
        chain = snapshot.chain(None, facts.identity.role, needs)
    return replace(chain, entries=tuple(_as_seen_from(facts.named, entry) for entry in chain.entries))


def free_chain(snapshot: ConfigSnapshot, needs: Needs) -> Chain:
    """The routes of `auto` that cost nothing or, where it starts at a paid one, the free fleet."""
    entries = _costing_nothing(snapshot.chain(None, "", needs))
    if entries:
        return Chain(entries)
    chain = fleet_chain(snapshot.registry, snapshot.ranked_fleet(needs))
    return replace(chain, entries=_costing_nothing(chain))


def _costing_nothing(chain: Chain) -> tuple[ChainEntry, ...]:
    return tuple(entry for entry in chain.entries if entry.route.free or entry.route.self_hosted)


def _used_route(snapshot: ConfigSnapshot, facts: RequestFacts) -> Route:
    """The config may have changed since the choice. Going back unasked could send the session anywhere."""
    route = snapshot.registry.find(facts.choices.use)
    if route is None:
        message = f"`{facts.choices.use}`, which /weir use chose, has left the config; type /weir use default"
        raise RequestError(message, 400, "unknown_profile")
    if floor.rules_out(route, snapshot.settings.privacy):
        raise floor.refusal(route, snapshot.settings.privacy, facts.identity.from_opencode)
    return route


def _as_seen_from(named: Route | None, entry: ChainEntry) -> ChainEntry:
    """The request was written for the model that it names, so any other is a hop and has it adapted."""
    if named and entry.route.id == named.id:
        return ChainEntry(named, Why.NAMED)
    if entry.why is Why.NAMED:
        return ChainEntry(entry.route, Why.CHOSEN)
    return entry
