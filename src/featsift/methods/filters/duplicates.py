"""Drop exact copies."""

from collections import Counter
from typing import Literal

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.digests import column_digests
from featsift.errors import counted, quoted
from featsift.methods.base import EVERY_TARGET, Method
from featsift.methods.fit import Fit, selection
from featsift.methods.preference import published
from featsift.statistics.ties import best_first


class Duplicates(Method):
    """Keeps one of any columns that hold the same value on every row.

    1 and 1.0 are the same, as are 0.0 and -0.0, and NaN and null. The text "1" is not the number.
    """

    family = "filter"
    takes_sparse = True
    serves = (*EVERY_TARGET, None)

    method: Literal["duplicates"] = "duplicates"

    def _fit(self, data: Dataset) -> Fit:
        digests, sets = column_digests(data), data.column_sets
        # A larger set goes first, so that a lone copy of one of its columns is the one to go.
        order = sets.together(best_first(data.must_keep * 1.0, sets.sizes[sets.ids] * 1.0, published(data) * 1.0))
        kept_as: dict[bytes, str] = {}
        related: list[str | None] = [None] * len(digests)
        for members in sets.split(order):
            for column in members:
                related[column] = kept_as.get(digests[column])
            if any(related[column] is None for column in members):
                for column in members:
                    kept_as.setdefault(digests[column], data.columns[column])
        copies = Counter(digests)
        reasons = []
        for first, digest in zip(related, digests, strict=True):
            if first is not None:
                reasons.append(f"the same as {quoted(first)} on every row")
            else:
                others = copies[digest] - 1
                reasons.append(f"stands for {counted(others, 'identical column')}" if others else "it has no copy")
        kept = np.array([twin is None for twin in related])
        return selection(data, kept * 1.0, kept, reasons, related=related)
