"""Rank each column as a credit scorecard does."""

from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.bins import Bins, bins_of
from featsift.dataset.measures.counts import count, evidence_per_weight
from featsift.dataset.measures.significance import binned_p_values
from featsift.errors import InputError, quoted
from featsift.methods.filters.binning import Binning
from featsift.methods.ranking import Evidence, TestedRanker
from featsift.schemas.manifest import TargetRecord
from featsift.statistics.counts import Counts, log_ratios
from featsift.statistics.information import information


class InformationValue(Binning, TestedRanker):
    """Ranks by information value against two classes, and writes each bin's weight of evidence. Missing is a bin.

    A bin's weight is log(its share of the first class / its share of the second), with classes in sorted order, so
    for a 0/1 default it is positive where risk is low. On a small table noise can score above 0.02: `fdr` tells.
    """

    family = "filter"
    caps_levels = True
    serves = ("classification",)
    example = {"k": 3}

    method: Literal["information_value"] = "information_value"
    bins: int = Field(10, ge=2, le=250, description="Equally full bins for each number.")

    def check(self, target: TargetRecord | None) -> None:
        super().check(target)
        if target and target.classes and len(target.classes) > 2:
            raise InputError(
                f"information_value compares two classes, and target {quoted(target.name)} has "
                f"{len(target.classes):,}. Use `mutual_info`."
            )

    def evidence(self, data: Dataset) -> Evidence:
        bins = bins_of(data, self.bins, self.sample)
        counts = count(data, bins, data.target.values)
        # A subsample may lack the second class.
        counts = Counts(np.pad(counts.table, [(0, 0), (0, 2 - counts.table.shape[1])]), counts.sizes)
        weights_of_evidence, parts = log_ratios(counts)
        first, second = (counts.table / evidence_per_weight(data)).T
        table = pl.DataFrame(
            {
                "feature": [name for name, size in zip(data.columns, bins.sizes, strict=True) for _ in range(size)],
                "bin": [label for name in data.columns for label in _labels(data, bins, name)],
                "first_class": first,
                "second_class": second,
                "weight_of_evidence": weights_of_evidence,
                "information_value": parts,
            }
        )
        return Evidence(
            counts.total(parts) * (counts.freedom > 0),
            "information value",
            np.maximum(information(counts).p_value, binned_p_values(data, self.sample)),
            tables={"weights_of_evidence": table.filter(first + second > 0)},
        )


def _labels(data: Dataset, bins: Bins, name: str) -> list[str]:
    if name in bins.levels:
        return [
            *("(missing)" if level is None else level for level in data.shown_levels(name, bins.levels[name])),
            "(rarer levels)",
        ]
    edges = [-np.inf, *bins.edges[name].tolist(), np.inf]
    # A very common value has a bin to itself, which ends at the very next number that a float can hold.
    just_above = [at > 1 and edge == np.nextafter(edges[at - 1], np.inf) for at, edge in enumerate(edges)]
    labels = []
    for at in range(len(edges) - 1):
        low, high = f"{edges[at - just_above[at]]:.15g}", f"{edges[at + 1]:.15g}"
        labels.append(low if just_above[at + 1] else f"{'(' if just_above[at] or not at else '['}{low}, {high})")
    return [*labels, "(missing)"]
