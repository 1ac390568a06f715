"""Drop the columns that are mostly empty."""

from typing import Literal

import numpy as np
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import Batch
from featsift.methods.base import EVERY_TARGET, Method
from featsift.methods.fit import Fit, selection
from featsift.replay.encoding import as_levels
from featsift.statistics.sums import Sums
from featsift.statistics.ties import above


def _absent_weight(batch: Batch) -> Sums:
    weights = batch.rows.weights_or_ones
    return Sums(np.array([weights @ as_levels(column).is_null().to_numpy() for column in batch.frame.iter_columns()]))


class Missing(Method):
    """Drops the columns that are missing on too many rows. The score is the share that is present."""

    family = "filter"
    takes_sparse = True
    serves = (*EVERY_TARGET, None)

    method: Literal["missing"] = "missing"
    threshold: float = Field(0.5, ge=0, lt=1, description="Drop the columns missing on more than this share of rows.")

    def _fit(self, data: Dataset) -> Fit:
        layout, profile, rows = data.layout, data.profile, data.rows
        total = rows.weight
        absent = np.where(profile.count == len(rows), 0.0, total - profile.weight)[layout.starts]
        if layout.levels:
            absent[layout.categorical] = data.only(layout.levels).gather(_absent_weight, "counting gaps").values
        share = np.minimum(absent / total, 1.0)
        kept = ~above(share, self.threshold)
        whole = "the rows' weight" if rows.is_weighted else "the rows"
        reasons = [
            f"missing on {100 * part:.4g}% of {whole}, which is {'not ' * stays}above {100 * self.threshold:g}%"
            for part, stays in zip(share, kept.tolist(), strict=True)
        ]
        return selection(data, 1 - share, kept, reasons, extra={"missing": share})
