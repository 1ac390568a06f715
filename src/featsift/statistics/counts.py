"""Tables of counts: every column's bins against one labelling of the rows."""

from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.statistics.centred import ratio


@dataclass(frozen=True)
class Counts:
    table: Floats  # the bins of all columns, end to end, by labels
    sizes: Ints  # each column's bins

    def total(self, per_bin: Floats) -> Floats:
        return np.add.reduceat(per_bin, np.cumsum(self.sizes) - self.sizes)

    @property
    def label_totals(self) -> Floats:
        """Every row falls in some bin of every column, so the first column's bins give the totals."""
        return np.asarray(self.table[: self.sizes[0]].sum(axis=0))

    @property
    def freedom(self) -> Floats:
        filled = self.total(np.sign(self.table.sum(axis=1)))
        return np.asarray(np.maximum(filled - 1, 0) * max(np.count_nonzero(self.label_totals) - 1, 0))


def log_ratios(counts: Counts) -> tuple[Floats, Floats]:
    """For two labels, in each bin: the log of the first label's share over the second's, and the bin's divergence.

    The log is the weight of evidence. The divergences add up to the information value, or population stability index.
    """
    totals = counts.label_totals
    share = ratio(counts.table, totals)
    # An empty side would make the log infinite. It gets half a row, or the other side's share if that is less.
    first, second = np.where(counts.table > 0, share, np.minimum(ratio(np.full(1, 0.5), totals), share[:, ::-1])).T
    logs = ratio(first, second)
    np.log(logs, out=logs, where=logs > 0)
    return logs, (first - second) * logs
