"""Say when a false discovery rate, a bound or a significance level does not hold on the rows at hand."""

import numpy as np
import scipy.special
from pydantic import JsonValue

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.errors import listed
from featsift.findings import Finding

# The chance that each test for dependence over time fires on independent rows.
FALSE_ALARM = 0.001
PERIODS = 20


def broken_guarantees(data: Dataset, guarantee: str) -> list[Finding]:
    """`guarantee` is what the step promises, in words: "the false discovery rate of 0.05"."""
    warnings = []
    if earlier := data.chosen_by_target:
        one = len(earlier) == 1
        message = (
            f"{guarantee} does not hold, because {'step' if one else 'steps'} {listed(earlier)} already chose these "
            f"columns by the target on the same rows, and lucky noise passes twice. To run without "
            f"{'that step' if one else 'those steps'}:"
        )
        # Last first, because leaving a step out renumbers the later ones of its method.
        fix: dict[str, JsonValue] = dict.fromkeys(f"steps.{name}" for name in reversed(earlier))
        warnings.append(Finding(code="error_not_controlled", message=message, fix=fix))
    if evidence := _dependence_over_time(data):
        message = (
            f"{guarantee} needs independent rows, but along columns.time {evidence}. Any column that also moves "
            "slowly can pass by chance. Select on changes in place of levels, or judge the selection on later rows:"
        )
        warnings.append(Finding(code="error_not_controlled", message=message, fix={"evaluate": True}))
    return warnings


def _dependence_over_time(data: Dataset) -> str | None:
    """The evidence, in words. A target that is independent from row to row keeps every test valid."""
    time, target = data.rows.time, data.target
    if time is None or not target or len(time) < PERIODS:
        return None
    # Rows of one moment are shuffled, since the file may have them sorted by the target.
    shuffled = np.random.default_rng(data.seed).permutation(len(time))
    order = shuffled[np.argsort(time[shuffled], kind="stable")]
    every = target.rank_series()
    for series in every:
        if evidence := _serial_dependence(series[order], FALSE_ALARM / len(every)):
            return evidence
    return None


def _serial_dependence(series: Floats, level: float) -> str | None:
    """Neighbouring rows show quick dependence. Whole periods show a slow drift that noise hides between neighbours."""
    series = series - series.mean()
    if not (squares := float(series @ series)):
        return None
    neighbours = float(series[1:] @ series[:-1]) / squares
    if 2 * scipy.special.ndtr(-abs(neighbours) * np.sqrt(len(series))) < level:
        return f"the target correlates {neighbours:.2g} with its value on the row before"
    between = sum(period.sum() ** 2 / len(period) for period in np.array_split(series, PERIODS)) / squares
    if scipy.special.chdtrc(PERIODS - 1, between * (len(series) - 1)) < level:
        return f"the target's level differs among {PERIODS} periods by more than chance explains"
    return None
