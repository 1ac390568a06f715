"""Rank each column by its linear association with the target."""

from typing import Literal

from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.significance import tested_association
from featsift.methods.base import EVERY_TARGET
from featsift.methods.ranking import Evidence, TestedRanker
from featsift.statistics.ties import best_first


class Pearson(TestedRanker):
    """Ranks by |r| with the target: the correlation ratio where one side is a category, Cramer's V where both are.

    Against several targets it is the multiple correlation. Against a count or a time to an event it is the root of
    the score statistic per row.
    """

    family = "filter"
    caps_levels = True
    takes_sparse = True
    serves = EVERY_TARGET
    example = {"k": 3}

    method: Literal["pearson"] = "pearson"

    def evidence(self, data: Dataset) -> Evidence:
        found = tested_association(data)
        return Evidence(found.strength, "correlation with the target", found.p_value)


class Anova(TestedRanker):
    """Ranks by the F statistic of each column against the target. The p-values are those of `pearson`."""

    family = "filter"
    caps_levels = True
    takes_sparse = True
    serves = EVERY_TARGET
    example = {"k": 3}

    method: Literal["anova"] = "anova"

    def evidence(self, data: Dataset) -> Evidence:
        found = tested_association(data)
        return Evidence(found.f, "F", found.p_value, order=best_first(found.f, found.count))
