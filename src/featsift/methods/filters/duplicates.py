"""Drop exact copies."""

from typing import Literal

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.digests import Digests
from featsift.errors import counted, quoted
from featsift.methods.base import EVERY_TARGET, Method
from featsift.methods.fit import Fit, selection
from featsift.methods.preference import published
from featsift.statistics.ties import best_first


class Duplicates(Method):
    """Keeps one of each set of columns that hold the same value on every row.

    1 and 1.0 are the same, as are 0.0 and -0.0, and NaN and null. The text "1" is not the number.
    """

    family = "filter"
    serves = (*EVERY_TARGET, None)

    method: Literal["duplicates"] = "duplicates"

    def _fit(self, data: Dataset) -> Fit:
        digests = data.gather(Digests.of, "hashing columns").values
        twins: dict[bytes, list[str]] = {}
        for column in best_first(data.must_keep * 1.0, published(data) * 1.0):
            twins.setdefault(digests[column], []).append(data.columns[column])
        related: list[str | None] = []
        reasons = []
        for name, digest in zip(data.columns, digests, strict=True):
            first, others = twins[digest][0], len(twins[digest]) - 1
            related.append(None if name == first else first)
            if name != first:
                reasons.append(f"the same as {quoted(first)} on every row")
            else:
                reasons.append(f"stands for {counted(others, 'identical column')}" if others else "it has no copy")
        kept = np.array([twin is None for twin in related])
        return selection(data, kept * 1.0, kept, reasons, related=related)
