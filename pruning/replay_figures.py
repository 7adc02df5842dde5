"""Adds up a replay's accounts into the figures that `tokenweir replay` shows."""

from typing import Any

from ..store.records import LEVERS
from .replay import RULES, Account, Replay

Figures = dict[str, Any]


def figures_of(replay: Replay) -> Figures:
    """The totals, and the same for each model, the busiest first."""
    busiest_first = sorted(replay.accounts.items(), key=lambda item: -item[1].bills["none"].sent)
    models = [_model(provider, model, account) for (provider, model), account in busiest_first]
    return {**_totals(list(replay.accounts.values())), "models": models, "keep_warm": replay.keep_warm.figures()}


def _model(provider: str, model: str, account: Account) -> Figures:
    pricing = account.pricing
    return {
        "provider": provider,
        "model": model,
        "usd_per_million": pricing.usd_per_million,
        "cache_read": round(pricing.tariff.read, 4),
        "cache_write": round(pricing.tariff.write, 4),
        "unpruned_because": pricing.unpruned_because,
        **_totals([account]),
    }


def _totals(accounts: list[Account]) -> Figures:
    return {
        "requests": sum(account.requests for account in accounts),
        "reported": {
            "input_tokens": sum(account.reported_input for account in accounts),
            "cached_tokens": sum(account.reported_cached for account in accounts),
            "usd": round(sum(account.reported_usd for account in accounts), 6),
        },
        "estimated_overhead_tokens": sum(account.overhead for account in accounts),
        "estimated": {rule: _estimate(accounts, rule) for rule in RULES},
    }


def _estimate(accounts: list[Account], rule: str) -> Figures:
    bills = [account.bills[rule] for account in accounts]
    billed = sum(bill.billed for bill in bills)
    unpruned = sum(account.bills["none"].billed for account in accounts)
    return {
        "sent_tokens": sum(bill.sent for bill in bills),
        "cached_tokens": sum(bill.cached for bill in bills),
        "billed_tokens": round(billed),
        "cache_breaks": sum(bill.cache_breaks for bill in bills),
        "tokens_removed_by_lever": {lever: sum(bill.removed[lever] for bill in bills) for lever in LEVERS},
        "input_usd": _input_usd(accounts, rule),
        "times_cheaper": round(unpruned / billed, 3) if billed else 1.0,
    }


def _input_usd(accounts: list[Account], rule: str) -> float | None:
    """What the input of the priced models would have cost. None if no model has a price."""
    costs: list[float] = []
    for account in accounts:
        price = account.pricing.usd_per_million
        if price:
            costs.append(account.bills[rule].billed * price / 1e6)
    if not costs:
        return None
    return round(sum(costs), 6)
