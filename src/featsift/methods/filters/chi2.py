"""Rank each column by Pearson's chi-squared test against the classes."""

from typing import Literal

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.bins import bins_of, usual_count
from featsift.dataset.measures.counts import count, evidence_per_weight
from featsift.deferred import scipy
from featsift.errors import listed
from featsift.methods.filters.binning import Binning
from featsift.methods.ranking import Evidence, TestedRanker
from featsift.replay.encoding import Floats
from featsift.schemas.manifest import RunWarning
from featsift.statistics.centred import ratio
from featsift.statistics.ties import best_first


class Chi2(Binning, TestedRanker):
    """Takes numbers as counts, as scikit-learn does, and tests text by its table of levels against classes.

    A column with a negative value is no count, and is binned and tested like text. Giving `bins` bins every number.
    """

    family = "filter"
    serves = ("classification",)
    example = {"k": 3}

    method: Literal["chi2"] = "chi2"

    def evidence(self, data: Dataset) -> Evidence:
        layout = data.layout
        negative = data.profile.low[layout.starts] < 0
        tabled = layout.categorical | negative | (self.bins is not None)
        statistic, freedom = _as_counts(data)
        if tabled.any():
            statistic[tabled], freedom[tabled] = self._as_tables(data.only(np.array(data.columns, object)[tabled]))
        warnings = []
        if self.bins is None and negative.any():
            names = listed(data.columns[column] for column in np.flatnonzero(negative))
            message = f"negative values are no counts, so {names} had to be binned. Set `bins` to bin every number."
            warnings.append(RunWarning(code="not_counts", message=message))

        statistic, spread = statistic * (freedom > 0), np.maximum(freedom, 1)
        # Wilson and Hilferty's normal deviate orders as the p-value does, but does not run out of digits.
        deviate = (np.cbrt(statistic / spread) - 1 + 2 / (9 * spread)) * np.sqrt(4.5 * spread)
        return Evidence(
            statistic,
            "chi squared",
            scipy.special.chdtrc(spread, statistic),
            best_first(np.where(freedom > 0, deviate, np.nan)),
            extra={"degrees_of_freedom": freedom.astype(np.int64)},
            warnings=warnings,
        )

    def _as_tables(self, data: Dataset) -> tuple[Floats, Floats]:
        counts = count(data, bins_of(data, self.bins or usual_count(data, ways=2), self.sample), data.target.values)
        expected = np.outer(counts.table.sum(axis=1), counts.label_totals / counts.label_totals.sum())
        return counts.total(ratio((counts.table - expected) ** 2, expected).sum(axis=1)), counts.freedom


def _as_counts(data: Dataset) -> tuple[Floats, Floats]:
    """Each class's total against its share of the whole, on the rows where the column is present."""
    profile = data.profile.take(data.layout.starts)
    share = np.where(profile.target_mean < 1e-12, 0.0, profile.target_mean)
    statistic = ratio(profile.products**2, share * profile.mean * profile.weight).sum(axis=0)
    return statistic * evidence_per_weight(data), np.maximum((share > 0).sum(axis=0) - 1.0, 0.0) * ~profile.constant
