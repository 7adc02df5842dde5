"""The report's plot: each arm's mean and interval in one measure, over a dot for each task."""

from collections.abc import Sequence
from html import escape
from statistics import fmean

from .comparison import SOLVED, ArmSummary, Comparison, Measure
from .runs import Run

_WIDTH = 340
_MARGIN = 10
_ROW = 46


def plot(comparison: Comparison, measure: Measure, runs: Sequence[Run]) -> str:
    """An SVG, coloured by the page's style sheet."""
    dots = {arm.arm: _task_values(arm.arm, measure, runs) for arm in comparison.arms}
    end = _end_of_axis(measure, [value for values in dots.values() for value in values.values()])
    bottom = _ROW * len(comparison.arms) + 4
    shapes = [f'<path class="axis" d="M{_MARGIN} {bottom}H{_WIDTH - _MARGIN}"/>']
    for share, anchor in ((0, "start"), (0.5, "middle"), (1, "end")):
        place = f'x="{_x(share, 1)}" y="{bottom + 16}" text-anchor="{anchor}"'
        shapes.append(f'<text class="tick" {place}>{escape(measure.form(share * end))}</text>')
    for row, arm in enumerate(comparison.arms):
        shapes += _row(arm, measure, dots[arm.arm], end, _ROW * row + 32)
    label = escape(f"{measure.label}, by arm")
    return f'<svg viewBox="0 0 {_WIDTH} {bottom + 22}" role="img" aria-label="{label}">{"".join(shapes)}</svg>'


def _task_values(arm: str, measure: Measure, runs: Sequence[Run]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for run in runs:
        value = measure.of(run)
        if run.arm == arm and run.outcome.graded and value is not None:
            values.setdefault(run.task, []).append(value)
    return {task: fmean(own) for task, own in values.items()}


def _end_of_axis(measure: Measure, values: Sequence[float]) -> float:
    if measure is SOLVED or not any(values):
        return 1.0
    return float(f"{max(values) * 1.25:.2g}")


def _x(value: float, end: float) -> float:
    return round(_MARGIN + min(value / end, 1) * (_WIDTH - 2 * _MARGIN), 1)


def _row(arm: ArmSummary, measure: Measure, dots: dict[str, float], end: float, y: int) -> list[str]:
    estimate = arm.means[measure.key]
    if estimate is None:
        return [f'<text x="{_MARGIN}" y="{y - 14}">{escape(arm.arm)}: no figure</text>']
    shapes = [f'<text x="{_MARGIN}" y="{y - 14}">{escape(f"{arm.arm}: {measure.form(estimate.value)}")}</text>']
    for task, value in dots.items():
        title = f"<title>{escape(task)}</title>"
        shapes.append(f'<circle class="task" cx="{_x(value, end)}" cy="{y + 9}" r="2.5">{title}</circle>')
    if estimate.low is not None and estimate.high is not None:
        arrow = "l-6 -4m6 4l-6 4" if estimate.high > end else ""
        shapes.append(f'<path class="interval" d="M{_x(estimate.low, end)} {y}H{_x(estimate.high, end)}{arrow}"/>')
    shapes.append(f'<circle class="mean" cx="{_x(estimate.value, end)}" cy="{y}" r="5"/>')
    return shapes
