"""Rank each column by its monotone association with the target."""

from typing import Literal

from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.ranks import rank_association
from featsift.dataset.measures.significance import tested_association
from featsift.methods.base import EVERY_TARGET
from featsift.methods.ranking import Evidence, TestedRanker


class Spearman(TestedRanker):
    """`pearson` on ranks: it sees any steadily rising or falling relation, and outliers do not sway it."""

    family = "filter"
    caps_levels = True
    serves = EVERY_TARGET
    example = {"k": 3}

    method: Literal["spearman"] = "spearman"

    def evidence(self, data: Dataset) -> Evidence:
        found = rank_association(data, tested_association)
        return Evidence(found.strength, "rank correlation with the target", found.p_value)
