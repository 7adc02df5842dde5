"""What `cache.keep_warm` saves on recorded conversations: `python -m benchmarks.keep_warm PATH --pauses FILE`.

Each project is scored with priors that were fitted on the other projects.
"""

import argparse
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tokenweir.core.errors import TokenweirError
from tokenweir.profiles.need_model import shipped_need_model
from tokenweir.pruning.cache import Tariff
from tokenweir.pruning.keep_warm.rule import Awaited, Prior, Priors, Terms, pings_during
from tokenweir.pruning.observations import Observations
from tokenweir.pruning.planner import Planner
from tokenweir.pruning.warmth import Outline

from .billing import Provider
from .pruning import MARKED_WRITE, price
from .recordings import BenchmarkError, Recording, read_recordings
from .scoring import policy_named

LIFETIME = 300
CACHE_READS = (0.1, 0.05, 0.025)
FIRST_PING = Terms(LIFETIME, Tariff(), 1).interval
_NEVER = [share / 50 for share in range(1, 40)]
_SCALES = (100, 200, 400, 800, 1600, 3200)
_SHAPES = (0.5, 0.75, 1, 1.5, 2, 3, 4)


@dataclass(frozen=True)
class Timed:
    """A recording, with the pause after each request. The last one is infinite."""

    recording: Recording
    pauses: list[float]

    def waits(self) -> Iterator[tuple[Awaited, float]]:
        for exchange, pause in zip(self.recording.exchanges, self.pauses, strict=True):
            yield (Awaited.TOOL if exchange.calls else Awaited.USER), pause


def fit(conversations: list[Timed]) -> Priors:
    """The likeliest priors on a grid. Only pauses that reach a ping count, since no other meets the rule."""
    waits = [wait for timed in conversations for wait in timed.waits() if wait[1] > FIRST_PING]
    grid = list(itertools.starmap(Prior, itertools.product(_NEVER, _SCALES, _SHAPES)))
    priors: dict[Awaited, Prior] = {}
    for awaited in Awaited:
        pauses = [pause for kind, pause in waits if kind is awaited]
        priors[awaited] = max(grid, key=lambda prior: _log_likelihood(prior, pauses))
    return priors


def _log_likelihood(prior: Prior, pauses: list[float]) -> float:
    total = -len(pauses) * math.log(prior.outlasts(FIRST_PING))
    for pause in pauses:
        chance = prior.never
        if pause < math.inf:
            chance = prior.outlasts(pause) - prior.outlasts(pause + 1)
        total += math.log(max(chance, 1e-300))
    return total


def bill(timed: Timed, tariff: Tariff, mode: str, priors: Priors | None) -> float:
    """The input bill of one conversation, pings included. With no priors, nothing is kept warm."""
    recording = timed.recording
    terms = Terms(LIFETIME, tariff, 1)
    provider = Provider(recording, tariff)
    cached_replies: dict[str, int] = {}
    policy = replace(policy_named("balanced", tariff, shipped_need_model()), mode=mode)
    planner = Planner(policy, Observations(cached_replies=cached_replies))
    outline = Outline()
    total = 0.0
    expired = False
    for exchange, (awaited, pause) in zip(recording.exchanges, timed.waits(), strict=True):
        history = recording.parts[: exchange.end]
        outline.follow(history)
        if expired:  # the planner knows it, and cuts for free
            cached_replies[str(outline.history_hash)] = 0
            provider.expire()
        planner.follow(history)
        total += provider.receive(exchange.end, planner.draft.edits, planner.cache.marks)
        pings = pings_during(pause, terms, priors[awaited]) if priors else 0
        total += pings * tariff.read * provider.size
        expired = pause > pings * terms.interval + LIFETIME
    return total


def _read(paths: list[Path], pauses_file: Path) -> list[Timed]:
    before = json.loads(pauses_file.read_bytes())
    conversations: list[Timed] = []
    for recording in read_recordings(paths):
        pauses = before.get(recording.name, [])
        if len(pauses) != len(recording.exchanges):
            raise BenchmarkError(f"{pauses_file}: {recording.name} needs one pause for each of its requests")
        conversations.append(Timed(recording, [*pauses[1:], math.inf]))
    return conversations


def _print_row(conversations: list[Timed], read: float, mode: str, held_out: dict[str, Priors]) -> None:
    tariff = Tariff(read, MARKED_WRITE, "marks")
    cold = [bill(timed, tariff, mode, None) for timed in conversations]
    warm = [bill(timed, tariff, mode, held_out[timed.recording.project]) for timed in conversations]
    changes = [after / before - 1 for before, after in zip(cold, warm, strict=True)]
    dearer = sum(change > 0 for change in changes)
    print(f"| {read:g} | {mode} | {1 - sum(warm) / sum(cold):.1%} | {dearer} of {len(cold)} | {max(changes):+.0%} |")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.keep_warm", description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="chat-format files, or a folder of them")
    parser.add_argument("--pauses", type=Path, required=True, help="JSON: by name, the seconds before each request")
    parser.add_argument("--cache-read", type=price, action="append", metavar="PRICE", help="may be repeated")
    options = parser.parse_args(arguments)
    try:
        conversations = _read(options.paths, options.pauses)
    except (TokenweirError, OSError, ValueError) as error:
        raise SystemExit(str(error)) from None
    held_out: dict[str, Priors] = {}
    for project in {timed.recording.project for timed in conversations}:
        held_out[project] = fit([timed for timed in conversations if timed.recording.project != project])
    for awaited, prior in fit(conversations).items():
        print(f"Fitted on all {len(held_out)} projects, waiting for the {awaited}: {prior}")
    print("\n| Cache read | Pruning | Input bill saved | Conversations made dearer | Worst |\n|---|---|---|---|---|")
    for read, mode in itertools.product(options.cache_read or CACHE_READS, ("off", "balanced")):
        _print_row(conversations, read, mode, held_out)


if __name__ == "__main__":
    main()
