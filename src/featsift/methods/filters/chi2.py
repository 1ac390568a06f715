"""Rank each column by Pearson's chi-squared test against the classes."""

from typing import Literal

import numpy as np
import scipy.special

from featsift.arrays import Floats, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.bins import bins_of, usual_count
from featsift.dataset.measures.counts import count, evidence_per_weight
from featsift.dataset.measures.significance import binned_p_values, tested_association
from featsift.errors import listed
from featsift.findings import Answer, Finding
from featsift.methods.filters.binning import Binning
from featsift.methods.ranking import Evidence, TestedRanker
from featsift.statistics.centred import ratio
from featsift.statistics.ties import best_first


class Chi2(Binning, TestedRanker):
    """Takes numbers as counts, as scikit-learn does, and tests text by its table of levels against classes.

    A column with a negative value is no count, and is binned and tested like text. Giving `bins` bins every number.
    A number's p-value allows for its own variance, so unlike its score it does not depend on the unit. Where some
    numbers are amounts and not counts, the p-values rank the columns.
    """

    family = "filter"
    caps_levels = True
    takes_sparse = True
    serves = ("classification",)
    example = {"k": 3}

    method: Literal["chi2"] = "chi2"

    def evidence(self, data: Dataset) -> Evidence:
        layout = data.layout
        negative = data.profile.low[layout.starts] < 0
        tabled = layout.categorical | negative | (self.bins is not None)
        statistic, freedom = _as_counts(data)
        # The statistic takes a number's variance to equal its mean, as a Poisson count's does. An amount's does not.
        profile = data.profile.take(layout.starts)
        calibrated, robust = statistic * ratio(profile.mean, profile.variance), np.zeros(len(tabled))
        if tabled.any():
            part = data.at(np.flatnonzero(tabled))
            statistic[tabled], freedom[tabled] = self._as_tables(part)
            calibrated[tabled], robust[tabled] = statistic[tabled], binned_p_values(part, self.sample)
        if data.rows.units is not None and not tabled.all():
            robust[~tabled] = tested_association(data.at(np.flatnonzero(~tabled))).robust_p_value
        statistic, calibrated, spread = statistic * (freedom > 0), calibrated * (freedom > 0), np.maximum(freedom, 1)
        # Wilson and Hilferty's normal deviate orders as the p-value does, but does not run out of digits.
        # Fractions within 0 and 1 are shares or word weights, which have one unit. Any others have units of their own.
        amounts = ~tabled & ((profile.low % 1 > 0) | (profile.high % 1 > 0)) & (profile.high > 1) & (freedom > 0)
        ranked = statistic if self.fdr is None and not amounts.any() else calibrated
        deviate = (np.cbrt(ranked / spread) - 1 + 2 / (9 * spread)) * np.sqrt(4.5 * spread)
        if amounts.any() and self.threshold is not None:
            statistic = calibrated
        return Evidence(
            statistic,
            "chi squared",
            np.maximum(scipy.special.chdtrc(spread, calibrated), robust),
            best_first(np.where(freedom > 0, deviate, np.nan)),
            extra={"degrees_of_freedom": freedom.astype(np.int64)},
            warnings=[] if self.bins else self._not_counts(data, negative, amounts & (self.fdr is None)),
        )

    def _not_counts(self, data: Dataset, negative: Mask, amounts: Mask) -> list[Finding]:
        findings = [
            words.format(listed(data.columns[column] for column in np.flatnonzero(found)))
            for found, words in (
                (negative, "negative values are no counts, so {} had to be binned"),
                (amounts, "fractions are no counts, so columns are ranked by p-value, where the unit of {} has no say"),
            )
            if found.any()
        ]
        answer = Answer(
            when="To bin every number alike", changes={f"steps.{self.name}.bins": usual_count(data, ways=2)}
        )
        message = f"{'; '.join(findings)}."
        return [Finding(code="not_counts", kind="handled", message=message, answers=[answer])] if findings else []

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
