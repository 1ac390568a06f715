"""Drop the columns whose distribution has moved between the early and the late rows."""

from typing import Literal

import numpy as np
from pydantic import Field

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.bins import bins_of
from featsift.dataset.measures.counts import count
from featsift.dataset.measures.significance import binned_p_values
from featsift.errors import InputError
from featsift.methods.base import EVERY_TARGET, Method
from featsift.methods.filters.binning import Binning
from featsift.methods.fit import Fit, selection
from featsift.statistics.counts import Counts, log_ratios
from featsift.statistics.information import information
from featsift.statistics.ties import above

# The chance that sampling noise alone drops any column of the table.
FALSE_ALARM = 0.05


class Drift(Binning, Method):
    """Drops the columns whose population stability index (PSI) is above the threshold, and beyond sampling noise.

    Early and late follow `columns.time`, or else the file's order. The score is minus the PSI.
    """

    family = "filter"
    serves = (*EVERY_TARGET, None)

    method: Literal["drift"] = "drift"
    threshold: float = Field(0.25, ge=0, description="The largest PSI that counts as stable.")
    late: float = Field(0.5, gt=0, lt=1, description="The share of the rows that count as late.")
    bins: int = Field(10, ge=2, le=250, description="Equally full bins for each number.")

    def _fit(self, data: Dataset) -> Fit:
        late = self._late_rows(data)
        counts = count(data, bins_of(data, self.bins, self.sample), late)
        psi, p_value, moved = self._compare(counts, binned_p_values(data, self.sample, late))
        reasons, few = [], "rows" if data.rows.groups is None else "groups"
        for index, unstable, high in zip(psi, moved, above(psi, self.threshold), strict=True):
            excuse = f", but so few {few} could give that by chance" if high and not unstable else ""
            side = "is" if high else "is not"
            reasons.append(f"PSI {index:.3g} between early and late rows {side} above {self.threshold:g}{excuse}")
        # One drifted column would spoil a model, so it takes its whole set with it.
        kept = ~data.column_sets.whole(moved)
        for column in np.flatnonzero(~kept & ~moved):
            reasons[column] += ", but another column of its set has drifted"
        if moved.any() and self._is_sorted_by_target(data, late):
            raise InputError(
                "the target itself shifts along the file, and if the file is sorted by it, drift would drop the best "
                "columns. Name the real order of the rows in columns.time or, if they have none, leave this step out."
            )
        return selection(data, 0.0 - psi, kept, reasons, extra={"psi": psi, "p_value": p_value})

    def _late_rows(self, data: Dataset) -> Ints:
        """1 for a late row. Rows of one moment stay together."""
        time = data.rows.index if data.rows.time is None else data.rows.time
        moments, sizes = np.unique(time, return_counts=True)
        if len(moments) < 2:
            raise InputError("drift compares early rows with late ones, but columns.time has one value. Name another.")
        last_early = moments[np.abs(np.cumsum(sizes)[:-1] - (1 - self.late) * len(time)).argmin()]
        return np.asarray(time > last_early, dtype=np.intp)

    def _compare(self, counts: Counts, by_group: Floats | float = 0.0) -> tuple[Floats, Floats, Mask]:
        psi = counts.total(log_ratios(counts)[1]) * (counts.freedom > 0)
        p_value = np.maximum(information(counts).p_value, by_group)
        return psi, p_value, above(psi, self.threshold) & (p_value <= FALSE_ALARM / len(psi))

    def _is_sorted_by_target(self, data: Dataset, late: Ints) -> bool:
        if not data.target or (data.rows.time is not None and data.rows.trains_on_past):
            return False
        labels = data.target.bins(self.bins)
        table = np.column_stack([np.bincount(labels, late == side) for side in (0, 1)])
        return bool(self._compare(Counts(table * 1.0, np.array([len(table)])))[2].item())
