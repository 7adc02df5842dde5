"""What `cache.keep_warm` saves on recorded conversations: `python -m benchmarks.keep_warm PATH --pauses FILE`.

Each project is scored with priors that were fitted on the other projects.
"""

import argparse
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from tokenweir.core.errors import TokenweirError
from tokenweir.dialects.tokens import CHARACTERS_PER_TOKEN
from tokenweir.profiles.need_model import shipped_need_model
from tokenweir.pruning.cache import Tariff
from tokenweir.pruning.keep_warm.renewal import steps_share
from tokenweir.pruning.keep_warm.rule import Awaited, Pause, Prior, Priors, Terms, pings_during
from tokenweir.pruning.observations import Observations
from tokenweir.pruning.planner import Planner
from tokenweir.pruning.warmth import Outline

from .billing import Provider
from .pruning import MARKED_WRITE, price
from .recordings import BenchmarkError, Recording, read_recordings
from .scoring import policy_named

LIFETIME = 300
BETWEEN_TURNS = "balanced, between turns"  # for a model whose thinking is bound to its history
CUT_AFTER = {"off": (), "balanced": tuple(Awaited), BETWEEN_TURNS: (Awaited.USER,)}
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


@dataclass
class Bill:
    """In characters at the full input price."""

    requests: float = 0
    pings: float = 0
    misses_avoided: list[Pause] = field(default_factory=list[Pause])

    @property
    def total(self) -> float:
        return self.requests + self.pings


def bill(timed: Timed, terms: Terms, mode: str, priors: Priors | None) -> Bill:
    """The input bill of one conversation. With no priors, nothing is kept warm."""
    recording = timed.recording
    tariff = terms.tariff
    provider = Provider(recording, tariff)
    cached_replies: dict[str, int] = {}
    policy = replace(policy_named("balanced", tariff, shipped_need_model()), binds_history=mode == BETWEEN_TURNS)
    if mode == "off":
        policy = replace(policy, mode=mode)
    planner = Planner(policy, Observations(cached_replies=cached_replies))
    outline = Outline()
    paid = Bill()
    expired = False
    for exchange, (awaited, seconds) in zip(recording.exchanges, timed.waits(), strict=True):
        history = recording.parts[: exchange.end]
        outline.follow(history)
        if expired:  # the planner knows it, and cuts for free
            cached_replies[str(outline.history_hash)] = 0
            provider.expire()
        planner.follow(history)
        paid.requests += provider.receive(exchange.end, planner.draft.edits, planner.cache.marks)
        tokens = provider.size // CHARACTERS_PER_TOKEN
        pause = Pause(awaited, tokens, steps_share(history, recording.preamble // CHARACTERS_PER_TOKEN, tokens))
        pings = pings_during(seconds, terms, pause, priors) if priors else 0
        paid.pings += pings * tariff.read * provider.size
        expired = seconds > pings * terms.interval + LIFETIME
        if seconds > LIFETIME and not expired:
            paid.misses_avoided.append(pause)
    return paid


def _read(paths: list[Path], pauses_file: Path) -> list[Timed]:
    before = json.loads(pauses_file.read_bytes())
    conversations: list[Timed] = []
    for recording in read_recordings(paths):
        pauses = before.get(recording.name, [])
        replies = sorted({part.item for part in recording.parts if part.by_model})
        if len(pauses) != len(replies):
            raise BenchmarkError(f"{pauses_file}: {recording.name} needs one pause for each of its replies")
        # Two replies in a row are one exchange, which began when the first did.
        time_of = dict(zip(replies, itertools.accumulate(pauses), strict=True))
        times = [time_of[recording.parts[exchange.end].item] for exchange in recording.exchanges]
        conversations.append(Timed(recording, [end - start for start, end in itertools.pairwise([*times, math.inf])]))
    return conversations


class Trial:
    """One conversation under pruning, without pings and with those that ignore pruning's free cuts."""

    def __init__(self, timed: Timed, terms: Terms, priors: Priors) -> None:
        self.project = timed.recording.project
        warm = bill(timed, terms, "balanced", priors)
        saved = bill(timed, terms, "balanced", None).requests - warm.requests
        tokens_saved = saved / (terms.tariff.write - terms.tariff.read) / CHARACTERS_PER_TOKEN
        self.made_up = sum(pause.prefix for pause in warm.misses_avoided) - tokens_saved
        self.steps = sum(pause.prefix * pause.steps_share for pause in warm.misses_avoided)


def fit_made_up(trials: list[Trial]) -> float:
    """The share of the steps by which the misses avoided were worth less than their price. At most 1."""
    steps = sum(trial.steps for trial in trials)
    return min(1, sum(trial.made_up for trial in trials) / max(1, steps))


def _terms(read: float) -> Terms:
    return Terms(LIFETIME, Tariff(read, MARKED_WRITE, "marks"), 1)


def _print_row(
    conversations: list[Timed], read: float, mode: str, priors: dict[str, Priors], trials: list[Trial]
) -> None:
    cold: list[float] = []
    warm: list[float] = []
    for timed in conversations:
        project = timed.recording.project
        made_up = fit_made_up([trial for trial in trials if trial.project != project])
        terms = replace(_terms(read), cut_after=CUT_AFTER[mode], made_up_by_a_cut=made_up)
        cold.append(bill(timed, terms, mode, None).total)
        warm.append(bill(timed, terms, mode, priors[project]).total)
    changes = [after / before - 1 for before, after in zip(cold, warm, strict=True)]
    dearer = f"{sum(change > 0 for change in changes)} of {len(cold)}"
    print(f"| {read:g} | {mode} | {1 - sum(warm) / sum(cold):.1%} | {dearer} | {max(changes):+.0%} |")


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
    reads: list[float] = options.cache_read or list(CACHE_READS)
    cases = itertools.product(conversations, reads)
    trials = [Trial(timed, _terms(read), held_out[timed.recording.project]) for timed, read in cases]
    print(f"A free cut makes up for {fit_made_up(trials):.2f} of the steps in a miss")
    print("\n| Cache read | Pruning | Input bill saved | Conversations made dearer | Worst |\n|---|---|---|---|---|")
    for read, mode in itertools.product(reads, CUT_AFTER):
        _print_row(conversations, read, mode, held_out, trials)


if __name__ == "__main__":
    main()
