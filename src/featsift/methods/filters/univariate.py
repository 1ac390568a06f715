"""Rank each column by its linear association with the target."""

from typing import Literal

from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.association import with_target
from featsift.methods.ranking import Evidence, TestedRanker
from featsift.statistics.ties import best_first


class Pearson(TestedRanker):
    """Ranks by |r| with the target: the correlation ratio where one side is a category, Cramer's V where both are."""

    family = "filter"
    example = {"k": 3}

    method: Literal["pearson"] = "pearson"

    def evidence(self, data: Dataset) -> Evidence:
        found = with_target(data)
        return Evidence(found.strength, "correlation with the target", found.p_value)


class Anova(TestedRanker):
    """Ranks by the F statistic of each column against the target."""

    family = "filter"
    example = {"k": 3}

    method: Literal["anova"] = "anova"

    def evidence(self, data: Dataset) -> Evidence:
        found = with_target(data)
        return Evidence(found.f, "F", found.p_value, order=best_first(found.f, found.count))
