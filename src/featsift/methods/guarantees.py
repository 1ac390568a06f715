"""Say when a false discovery rate, a bound or a significance level does not hold on the rows at hand."""

from collections.abc import Sequence

import numpy as np
import scipy.special

from featsift.arrays import Floats
from featsift.dataset.blocks import whole_columns
from featsift.dataset.dataset import Dataset
from featsift.errors import listed, quoted
from featsift.replay.encoding import present
from featsift.statistics.ties import ranks

# The chance that each test for dependence over time fires on independent rows.
FALSE_ALARM = 0.001
PERIODS = 20


def doubt(data: Dataset, kept: Sequence[str], allows_for_earlier_steps: bool) -> str | None:
    """Why a promise about these kept columns does not hold, and what would make it hold. None where it does."""
    if data.chosen_by_target and not allows_for_earlier_steps:
        return (
            f"the columns were already chosen by the target on the same rows, in {listed(data.chosen_by_target)}, and "
            "lucky noise passes twice. It holds if this is the first step that uses the target."
        )
    time = data.rows.time
    if time is None or not data.target or len(time) < PERIODS:
        return None
    # Rows of one moment are shuffled, since the file may have them sorted by the target.
    shuffled = np.random.default_rng(data.seed).permutation(len(time))
    order = shuffled[np.argsort(time[shuffled], kind="stable")]
    # A test stays valid while either the target or the column is independent from row to row.
    every = data.target.rank_series()
    found = (_serial_dependence(series[order], FALSE_ALARM / len(every)) for series in every)
    evidence = next(filter(None, found), None)
    for column in whole_columns(data.only(kept)) if evidence else ():
        codes = present(column).rank("dense").fill_null(0).to_numpy()
        if _serial_dependence(ranks(codes[order] * 1.0), FALSE_ALARM / len(kept)):
            return (
                f"it needs independent rows, but over time {evidence}, and {quoted(column.name)} moves with time too. "
                "It holds on changes from row to row, in place of levels."
            )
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
