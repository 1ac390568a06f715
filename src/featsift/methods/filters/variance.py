"""Drop the columns that hardly vary."""

from typing import Literal

import numpy as np
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.majority import majority_share
from featsift.methods.base import EVERY_TARGET, Method
from featsift.methods.fit import Fit, selection
from featsift.statistics.centred import LARGEST_EXACT_INTEGER
from featsift.statistics.ties import above


class Variance(Method):
    """Drops constant and empty columns. A category's variance is that of its most varied level indicator."""

    family = "filter"
    takes_sparse = True
    serves = (*EVERY_TARGET, None)

    method: Literal["variance"] = "variance"
    threshold: float = Field(0.0, ge=0, description="Keep the columns whose variance is above this.")
    max_share: float | None = Field(
        None,
        ge=0.5,
        lt=1,
        description="Also drop a near-constant column: one value fills more than this share of its present values.",
    )

    def _fit(self, data: Dataset) -> Fit:
        profile, layout = data.profile, data.layout
        variance = layout.largest(profile.variance)
        constant = np.logical_and.reduceat(profile.constant, layout.starts)
        kept = ~constant & (above(variance, self.threshold) | (self.threshold == 0))
        share = np.zeros(len(kept)) if self.max_share is None else majority_share(data)
        lopsided = kept & above(share, self.max_share or 1.0)
        reasons = [
            f"variance {value:.4g} is {'' if stays else 'not '}above {self.threshold:g}"
            for value, stays in zip(variance.tolist(), kept.tolist(), strict=True)
        ]
        for column in np.flatnonzero(lopsided):
            reasons[column] = f"nearly constant: one value fills {100 * share[column]:.5g}% of those present"
        for column, first in zip(np.flatnonzero(constant), layout.starts[constant], strict=True):
            if profile.count[first] == 0 or layout.levels.get(data.columns[column]) == [None]:
                reasons[column] = "every value is missing"
            elif abs(profile.low[first]) >= LARGEST_EXACT_INTEGER:
                reasons[column] = "no two values differ at the precision of 64-bit floats, which round above 2^53"
            else:
                reasons[column] = "constant: every value that is present is the same"
        extra = {} if self.max_share is None else {"majority_share": share}
        return selection(data, variance, kept & ~lopsided, reasons, extra=extra)
