"""A comparison in words and table cells, the same in every report."""

from collections.abc import Callable, Sequence

from .comparison import COST, INPUT, MEASURES, SOLVED, ArmSummary, Comparison, Difference, Measure
from .intervals import Estimate
from .runs import Outcome, Run

Cell = tuple[str, str]  # a figure, and its interval or nothing
Table = list[list[Cell]]  # the first row and the first column are headings

MEANS_TITLE = "Mean of a graded run"
METHOD = (
    "Ranges are 95% intervals across tasks, since repeats of one task are not independent. A difference pairs each "
    "run with the baseline's run of the same task, and a percentage is the change in a typical task. Of twenty "
    "differences that are only noise, about one will look real."
)


def count(number: int, noun: str) -> str:
    """A number with its noun."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def _cell(estimate: Estimate, show: Callable[[float], str]) -> Cell:
    if estimate.low is None or estimate.high is None:
        return show(estimate.value), ""
    return show(estimate.value), f"{show(estimate.low)} to {show(estimate.high)}"


def _change(value: float, difference: Difference, measure: Measure) -> str:
    if difference.scale == "points":
        return f"{value * 100:+z.0f} points"
    if difference.scale == "relative":
        return f"{value:+z,.0%}"
    sign = "-" if value < 0 else "+"
    return sign + measure.form(abs(value))


def difference_cell(difference: Difference, measure: Measure) -> Cell:
    """A difference and its interval."""
    figure, interval = _cell(difference.estimate, lambda value: _change(value, difference, measure))
    return figure, interval.replace(" points", "")


def means_table(comparison: Comparison) -> Table:
    """A column for each arm."""
    arms = comparison.arms
    table: Table = [[("", ""), *((arm.arm, "") for arm in arms)]]
    table.append([("Runs solved", ""), *((f"{arm.solved} of {arm.graded}", "") for arm in arms)])
    for measure in MEASURES:
        table.append([(measure.label, ""), *(_mean_cell(arm, measure) for arm in arms)])
    table.append([("Runs with a cut", ""), *((f"{arm.runs_with_cuts} of {arm.graded}", "") for arm in arms)])
    table.append([("Counted apart", ""), *((str(sum(arm.apart.values())), "") for arm in arms)])
    return table


def _mean_cell(arm: ArmSummary, measure: Measure) -> Cell:
    estimate = arm.means[measure.key]
    if estimate is not None:
        return _cell(estimate, measure.form)
    if arm.graded:
        return "unpriced", ""
    return "no runs", ""


def differences_title(comparison: Comparison) -> str:
    """The heading of `differences_table`."""
    return f"Difference from {comparison.arms[0].arm} (* is beyond noise)"


def differences_table(comparison: Comparison) -> Table:
    """A column for each arm but the baseline."""
    arms = [arm.arm for arm in comparison.arms[1:]]
    table: Table = [[("", ""), *((arm, "") for arm in arms)]]
    for measure in MEASURES:
        table.append([(measure.label, ""), *(_marked(comparison.difference(arm, measure), measure) for arm in arms)])
    return table


def _marked(difference: Difference | None, measure: Measure) -> Cell:
    if difference is None:
        return "unknown", ""
    figure, interval = difference_cell(difference, measure)
    if not difference.within_noise:
        figure += "*"
    return figure, interval


def tasks_table(runs: Sequence[Run], arms: Sequence[str]) -> Table:
    """How often each task was solved in each arm."""
    table: Table = [[("", ""), *((arm, "") for arm in arms)]]
    for task in dict.fromkeys(run.task for run in runs):
        own = [run for run in runs if run.task == task]
        table.append([(task, ""), *(_task_cell([run for run in own if run.arm == arm]) for arm in arms)])
    return table


def _task_cell(runs: Sequence[Run]) -> Cell:
    graded = {run.repeat: run.outcome for run in runs if run.outcome.graded}
    solved = list(graded.values()).count(Outcome.SOLVED)
    apart = dict.fromkeys(run.outcome.label for run in runs if not run.outcome.graded)
    return f"{solved} of {len(graded)}", ", ".join(apart)


def findings(comparison: Comparison) -> list[str]:
    """What the runs show and what they cannot, in sentences."""
    if not comparison.arms:
        return []
    baseline = comparison.arms[0]
    sentences: list[str] = []
    for arm in comparison.arms[1:]:
        if arm.graded and not arm.cuts:
            sentences.append(f"{arm.arm} never cut anything, so its runs say nothing about pruning.")
        sentences += _verdicts(comparison, arm.arm, baseline.arm)
    if baseline.graded and not baseline.cuts:
        sentences.append(f"The baseline, {baseline.arm}, cut nothing.")
    return sentences + [_apart(arm) for arm in comparison.arms if arm.apart]


def _verdicts(comparison: Comparison, arm: str, baseline: str) -> list[str]:
    if comparison.difference(arm, SOLVED) is None:
        return [f"{arm} cannot be compared: no task was graded in both it and {baseline}."]
    sentences: list[str] = []
    for measure in (SOLVED, spending(comparison), INPUT):
        difference = comparison.difference(arm, measure)
        if difference is not None:
            sentences.append(_verdict(difference, measure, baseline))
    return list(dict.fromkeys(sentences))


def spending(comparison: Comparison) -> Measure:
    """Cost, or input tokens where the model is free or unpriced."""
    costs = [arm.means[COST.key] for arm in comparison.arms if arm.graded]
    if all(cost and cost.value for cost in costs):
        return COST
    return INPUT


def _verdict(difference: Difference, measure: Measure, baseline: str) -> str:
    figure, interval = difference_cell(difference, measure)
    if interval:
        figure += f" ({interval})"
    subject = "tasks solved" if measure is SOLVED else measure.label.lower()
    opening = f"{difference.arm} against {baseline}, {subject}: {figure} over {count(difference.tasks, 'task')}."
    if not difference.within_noise:
        direction = "lower" if difference.estimate.value < 0 else "higher"
        return f"{opening} That is {direction}, beyond noise."
    if not interval:
        return f"{opening} One task cannot tell that from noise; run several."
    if difference.tasks_needed is None:
        return f"{opening} That is within noise."
    effect = _change(difference.effect, difference, measure).removeprefix("+")
    return (
        f"{opening} That is within noise. To tell a difference of {effect} would take about "
        f"{difference.runs_needed:,} runs, on {count(difference.tasks_needed, 'task')}."
    )


def _apart(arm: ArmSummary) -> str:
    kinds = ", ".join(f"{Outcome(outcome).label}: {number}" for outcome, number in arm.apart.items())
    sentence = f"{arm.arm} had {count(sum(arm.apart.values()), 'run')} counted apart ({kinds}), in no rate or mean."
    if Outcome.TIMED_OUT in arm.apart:
        sentence += " If its settings caused a timeout, its figures flatter it."
    return sentence


def total(runs: Sequence[Run]) -> str:
    """What was spent, the runs that were counted apart included."""
    sentence = f"In all: {count(len(runs), 'run')}, {count(sum(run.requests for run in runs), 'request')}"
    costs = [run.cost for run in runs if run.cost is not None]
    if not costs:
        return sentence + "."
    bound = "at least " if len(costs) < len(runs) else ""
    return f"{sentence}, {bound}{COST.form(sum(costs))}."
