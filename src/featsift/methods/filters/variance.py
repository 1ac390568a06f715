"""Drop the columns that hardly vary."""

from typing import Literal

import numpy as np
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.majority import majority_share
from featsift.methods.base import EVERY_TARGET, Method
from featsift.methods.fit import Fit, selection
from featsift.statistics.ties import above


class Variance(Method):
    """Drops constant and empty columns. A category's variance is that of its most varied level indicator."""

    family = "filter"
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
        reasons = []
        for column, name in enumerate(data.columns):
            if profile.count[layout.starts[column]] == 0 or layout.levels.get(name) == [None]:
                reasons.append("every value is missing")
            elif constant[column]:
                reasons.append("constant: every value that is present is the same")
            elif lopsided[column]:
                reasons.append(f"nearly constant: one value fills {100 * share[column]:.5g}% of those present")
            else:
                side = "is" if kept[column] else "is not"
                reasons.append(f"variance {variance[column]:.4g} {side} above {self.threshold:g}")
        extra = {} if self.max_share is None else {"majority_share": share}
        return selection(data, variance, kept & ~lopsided, reasons, extra=extra)
