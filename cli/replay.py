"""`tokenweir replay`: prints what pruning would have saved on OpenCode's history."""

from pathlib import Path

from ..config.loading import Sources
from ..core.money import dollars
from ..opencode.history.reader import open_history
from ..opencode.history.requests import requests_in
from ..opencode.wiring.files import database_file
from ..pruning.replay import Pricing, Replay, pricing_for
from ..pruning.replay_figures import Figures, figures_of
from ..snapshot.snapshot import load_snapshot
from .keep_warm import outcome
from .output import print_result, print_table, printable, with_progress


def show_replay(sources: Sources, db: Path | None, as_json: bool) -> None:
    """Replays every session under each pruning rule, and prints the estimates."""
    snapshot = load_snapshot(sources)
    path = db or database_file()

    def pricing_of(provider: str, model: str) -> Pricing:
        return pricing_for(
            snapshot.registry.recorded(provider, model), snapshot.settings.prune, snapshot.registry.need_model
        )

    replay = Replay(pricing_of)
    replayed: set[str] = set()
    with open_history(path) as history:
        for session in with_progress(history.sessions, len(history.sessions), "Replaying sessions"):
            if replay.add_session(requests_in(history.messages(session)), is_subagent=bool(session.parent)):
                replayed.add(session.id)
    source = {"source": str(path), "sessions": len(replayed), "unreadable_rows": history.unreadable_rows}
    figures: Figures = source | figures_of(replay)
    figures["keep_warm"]["enabled"] = snapshot.settings.cache.keep_warm
    print_result(figures, _show, as_json)


def _show(figures: Figures) -> None:
    if figures["unreadable_rows"]:
        print(f"Unreadable rows skipped: {figures['unreadable_rows']:,}")
    if not figures["requests"]:
        print(printable(f"{figures['source']} holds no answered requests yet. Work in OpenCode, then run this again."))
        return
    reported = figures["reported"]
    print(printable(f"{figures['source']}: sessions {figures['sessions']:,}, requests {figures['requests']:,}"))
    print(f"OpenCode recorded {reported['input_tokens']:,} input tokens ({reported['cached_tokens']:,} cached)", end="")
    if reported["usd"]:
        print(f" and {dollars(reported['usd'])} with output.")
    else:
        print(" and no cost: its models were free, or it knew no price for them.")
    print("\nEstimated input, net of lost cache:\n")
    _show_rules(figures["estimated"])
    print("\nTokens not sent, by what was removed:\n")
    _show_levers(figures["estimated"])
    print("\nEstimated times cheaper, by model:\n")
    _show_models(figures["models"])
    print("\nBilled tokens weigh each token by its cache price. Input cost covers priced models only.")
    print(f"Each rule sends {figures['estimated_overhead_tokens']:,} tokens of system prompt and tools.")
    for model in figures["models"]:
        if model["unpruned_because"]:
            print(printable(f"{model['provider']}/{model['model']} is not pruned: {model['unpruned_because']}."))
    _show_keep_warm(figures["keep_warm"])


def _show_keep_warm(balance: Figures) -> None:
    if not balance["pings"]:
        return
    if balance["enabled"]:  # the history no longer shows the misses that it avoids
        print("\ncache.keep_warm is on. `tokenweir status` shows what it has saved.")
    else:
        print(f"\nOn your pauses, cache.keep_warm would have {outcome(balance)}.")


def _show_rules(estimates: Figures) -> None:
    numbers = ("Tokens sent", "Billed tokens", "Cache breaks", "Input cost", "Cheaper")
    rows = [
        (
            rule,
            *(f"{estimate[key]:,}" for key in ("sent_tokens", "billed_tokens", "cache_breaks")),
            _dollars(estimate["input_usd"]),
            f"{estimate['times_cheaper']:.2f}x",
        )
        for rule, estimate in estimates.items()
    ]
    print_table(("Pruning", *numbers), rows, right=numbers)


def _show_levers(estimates: Figures) -> None:
    removed = {rule: estimate["tokens_removed_by_lever"] for rule, estimate in estimates.items() if rule != "none"}
    levers = [lever for lever in removed["window"] if any(tokens[lever] for tokens in removed.values())]
    rows = [(rule, *(f"{tokens[lever]:,}" for lever in levers)) for rule, tokens in removed.items()]
    headings = [lever.capitalize() for lever in levers]
    print_table(("Pruning", *headings), rows, right=headings)


def _show_models(models: list[Figures]) -> None:
    rules = [rule for rule in models[0]["estimated"] if rule != "none"]
    numbers = ("Requests", "$/M", "Cache read", *rules)
    rows = [
        (
            f"{model['provider']}/{model['model']}",
            f"{model['requests']:,}",
            f"{model['usd_per_million']:g}" if model["usd_per_million"] else "-",
            f"{model['cache_read']:g}",
            *(f"{model['estimated'][rule]['times_cheaper']:.2f}x" for rule in rules),
        )
        for model in models
    ]
    print_table(("Model", *numbers), rows, right=numbers)


def _dollars(amount: float | None) -> str:
    if amount is None:
        return "no price"
    return dollars(amount)
