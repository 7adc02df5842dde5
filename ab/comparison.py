"""The figures of each arm, and its differences from the baseline. Only graded runs enter a rate or a mean."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from ..core.money import dollars
from . import intervals
from .intervals import Estimate
from .runs import Outcome, Run

Scale = Literal["points", "relative", "absolute"]
SMALLEST_EFFECT = 0.1  # ten points, or a tenth: a smaller difference is not worth planning runs for


@dataclass(frozen=True, slots=True)
class Measure:
    """Something that each run has a value for."""

    key: str
    label: str
    form: Callable[[float], str]  # how a value is shown
    of: Callable[[Run], float | None]


SOLVED = Measure("solved", "Solved", "{:.0%}".format, lambda run: float(run.outcome is Outcome.SOLVED))
INPUT = Measure("input_tokens", "Input tokens", "{:,.0f}".format, lambda run: run.input_tokens)
CACHED = Measure("cached_tokens", "Cached input", "{:,.0f}".format, lambda run: run.cached_tokens)
OUTPUT = Measure("output_tokens", "Output tokens", "{:,.0f}".format, lambda run: run.output_tokens)
COST = Measure("cost", "Cost", dollars, lambda run: run.cost)
REQUESTS = Measure("requests", "Requests", "{:,.1f}".format, lambda run: run.requests)
RECALLS = Measure("recalls", "Recalls", "{:,.1f}".format, lambda run: run.recalls)
SECONDS = Measure("seconds", "Wall time", "{:,.0f}s".format, lambda run: run.seconds)
MEASURES = (SOLVED, INPUT, CACHED, OUTPUT, COST, REQUESTS, RECALLS, SECONDS)


@dataclass(frozen=True, slots=True)
class ArmSummary:
    """One arm. `means` are per run, with each task weighing the same, and None where nothing is known."""

    arm: str
    tasks: int
    graded: int
    solved: int
    apart: dict[str, int]  # runs counted apart, by outcome
    cuts: int  # in graded runs
    runs_with_cuts: int
    means: dict[str, Estimate | None]


@dataclass(frozen=True, slots=True)
class Difference:
    """An arm less the baseline in one measure, over the tasks and repeats that were graded in both."""

    arm: str
    measure: str
    scale: Scale
    estimate: Estimate
    within_noise: bool
    tasks: int
    pairs: int
    effect: float  # the size of difference that the next two are for
    tasks_needed: int | None
    runs_needed: int | None  # in the two arms together, with as many repeats as now


@dataclass(frozen=True, slots=True)
class Comparison:
    """All arms, the baseline first."""

    arms: list[ArmSummary]
    differences: list[Difference]

    def difference(self, arm: str, measure: Measure) -> Difference | None:
        return next((one for one in self.differences if (one.arm, one.measure) == (arm, measure.key)), None)


def compare(runs: Sequence[Run], arms: Sequence[str]) -> Comparison:
    """Sums up each arm, and sets it against the first. Where a run was tried again, the last graded try counts."""
    graded: dict[str, dict[tuple[str, int], Run]] = defaultdict(dict)
    for run in runs:
        if run.outcome.graded:
            graded[run.arm][run.task, run.repeat] = run
    summaries = [_summary(arm, list(graded[arm].values()), runs) for arm in arms]
    differences: list[Difference] = []
    for arm in arms[1:]:
        shared = sorted(graded[arms[0]].keys() & graded[arm].keys())
        before = [graded[arms[0]][key] for key in shared]
        after = [graded[arm][key] for key in shared]
        found = [_difference(measure, before, after) for measure in MEASURES]
        differences += [one for one in found if one]
    return Comparison(summaries, differences)


def _task_means(measure: Measure, runs: Sequence[Run]) -> list[float]:
    """One mean for each task. None at all if a run has no value, since an unknown cost is not zero."""
    by_task: dict[str, list[float]] = defaultdict(list)
    for run in runs:
        value = measure.of(run)
        if value is None:
            return []
        by_task[run.task].append(value)
    return [fmean(values) for values in by_task.values()]


def _summary(arm: str, graded: Sequence[Run], runs: Sequence[Run]) -> ArmSummary:
    return ArmSummary(
        arm=arm,
        tasks=len({run.task for run in graded}),
        graded=len(graded),
        solved=sum(run.outcome is Outcome.SOLVED for run in graded),
        apart=dict(Counter(run.outcome.value for run in runs if run.arm == arm and not run.outcome.graded)),
        cuts=sum(run.cuts for run in graded),
        runs_with_cuts=sum(run.cuts > 0 for run in graded),
        means={measure.key: _mean(measure, graded) for measure in MEASURES},
    )


def _mean(measure: Measure, graded: Sequence[Run]) -> Estimate | None:
    values = _task_means(measure, graded)
    if not values:
        return None
    if measure is SOLVED:
        return intervals.rate(values)
    return intervals.amount(values)


def _difference(measure: Measure, before: Sequence[Run], after: Sequence[Run]) -> Difference | None:
    old = _task_means(measure, before)
    new = _task_means(measure, after)
    if not old or not new:
        return None
    scale = _scale(measure, old + new)
    steps = [second - first for first, second in zip(old, new, strict=True)]
    if scale == "points":
        estimate = intervals.rate_difference(steps)
        effect = max(abs(estimate.value), SMALLEST_EFFECT)
        needed = intervals.tasks_to_tell_rates(steps, effect)
    elif scale == "relative":
        steps = [math.log(second / first) for first, second in zip(old, new, strict=True)]
        estimate = intervals.relative_difference(steps)
        effect = math.copysign(max(abs(estimate.value), SMALLEST_EFFECT), estimate.value)
        needed = intervals.tasks_to_tell(steps, abs(math.log1p(effect)))
    else:
        estimate = intervals.difference(steps, _counting_error(measure, [*before, *after]))
        effect = max(abs(estimate.value), SMALLEST_EFFECT * fmean(old))
        needed = intervals.tasks_to_tell(steps, effect)
    if estimate.excludes_zero or not effect:
        needed = None
    return Difference(
        arm=after[0].arm,
        measure=measure.key,
        scale=scale,
        estimate=estimate,
        within_noise=not estimate.excludes_zero,
        tasks=len(steps),
        pairs=len(after),
        effect=abs(effect),
        tasks_needed=needed,
        runs_needed=needed and 2 * math.ceil(needed * len(after) / len(steps)),
    )


def _scale(measure: Measure, values: Sequence[float]) -> Scale:
    """Ratios let small and large tasks agree, but there is no ratio to zero."""
    if measure is SOLVED:
        return "points"
    if measure is RECALLS or min(values) <= 0:
        return "absolute"
    return "relative"


def _counting_error(measure: Measure, both_arms: Sequence[Run]) -> float:
    """Recalls are few, so tasks can agree by chance. They are taken to vary at least as independent events do."""
    if measure is not RECALLS:
        return 0.0
    events = sum(run.recalls for run in both_arms)
    return math.sqrt(events + 1) / (len(both_arms) / 2)
