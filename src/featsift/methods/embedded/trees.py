"""Rank the columns by how much the splits on them improve an ensemble of trees."""

from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.deferred import lightgbm, sklearn
from featsift.errors import InputError, quoted
from featsift.execution.parallel import each
from featsift.execution.progress import working
from featsift.methods.ranking import Evidence, Ranker, Uncut
from featsift.models.boosting import BoostedTrees, lightgbm_settings
from featsift.models.estimators import forest_settings, shares
from featsift.models.loss_models import TREES
from featsift.models.tree_rows import tree_rows
from featsift.replay.encoding import Floats, Ints
from featsift.schemas.manifest import TargetRecord
from featsift.statistics.ties import best_first

# A forest is grown in groves of this many trees, each dropped once its importances are read.
GROVE = 20
# A boosted tree is offered at least this many columns, so that it can find those that act together.
FEWEST_COLUMNS = 8


class _Trees(Ranker):
    family = "embed"
    uncut: ClassVar[Uncut] = "mean"
    example = {"trees": 20}
    label: ClassVar[str]

    trees: int = Field(TREES, ge=1, description="How many trees to grow; for `gbdt` with many classes, per class.")
    max_depth: int | None = Field(None, ge=1, description="The most splits from a tree's root to a leaf.")

    def _gains(self, data: Dataset) -> Floats:
        raise NotImplementedError

    def evidence(self, data: Dataset) -> Evidence:
        rows = tree_rows(data)
        score = np.zeros(len(data.columns))
        if rows.columns.size:
            score[rows.columns] = shares(np.maximum(self._gains(data), 0.0))
        varies = np.isin(np.arange(len(score)), rows.columns)
        return Evidence(score, self.label, order=best_first(score, varies * 1.0))


class _Forest(_Trees):
    label = "share of the decrease in impurity"

    criterion: Literal["gini", "entropy"] = Field(
        "gini", description="The impurity of classes. That of a numeric target is always its variance."
    )

    def check(self, target: TargetRecord | None) -> None:
        super().check(target)
        if target is not None and target.task == "regression" and self.criterion == "entropy":
            raise InputError(
                f"criterion entropy is for classes, but target {quoted(target.name)} is a number. "
                "Leave `criterion` out, or set `task`."
            )

    def _gains(self, data: Dataset) -> Floats:
        groves = np.split(np.arange(self.trees), range(GROVE, self.trees, GROVE))
        return np.asarray(np.sum(each(partial(self._grove, data), groves, "growing trees"), axis=0))

    def _grove(self, data: Dataset, trees: Ints) -> Floats:
        rows = tree_rows(data)
        forest = self._kinds()[bool(rows.target.classes)](
            len(trees),
            criterion=self.criterion if rows.target.classes else "squared_error",
            max_depth=self.max_depth,
            random_state=int(np.random.default_rng([data.seed, int(trees[0])]).integers(2**31)),
            **forest_settings(bool(rows.target.classes), len(rows.x)),
        )
        return np.asarray(
            len(trees) * forest.fit(rows.x, rows.target.values, sample_weight=rows.weights).feature_importances_
        )

    def _kinds(self) -> tuple[type, type]:
        """scikit-learn's regressor and classifier."""
        raise NotImplementedError


class RandomForest(_Forest):
    """Ranks by mean decrease in impurity in a random forest.

    Sees curves and interactions. Near copies share their credit, and columns with many values are a little favoured.
    """

    method: Literal["random_forest"] = "random_forest"

    def _kinds(self) -> tuple[type, type]:

        return sklearn.ensemble.RandomForestRegressor, sklearn.ensemble.RandomForestClassifier


class ExtraTrees(_Forest):
    """Ranks by mean decrease in impurity in trees that split at random points.

    Faster than `random_forest`, and fairer to columns with few values; far outliers blunt a column.
    """

    method: Literal["extra_trees"] = "extra_trees"

    def _kinds(self) -> tuple[type, type]:

        return sklearn.ensemble.ExtraTreesRegressor, sklearn.ensemble.ExtraTreesClassifier


class Gbdt(_Trees):
    """Ranks by total gain in gradient-boosted trees (LightGBM). Sees curves and interactions, and suits many rows."""

    label = "share of the gain"

    method: Literal["gbdt"] = "gbdt"

    def _gains(self, data: Dataset) -> Floats:

        rows = tree_rows(data)
        settings = {
            **lightgbm_settings(data.seed, len(rows.x)),
            "max_depth": self.max_depth or -1,
            # Small steps, on a few columns at a time, let near copies share the credit and give less of it to noise.
            "learning_rate": 0.05,
            "colsample_bytree": float(np.clip(FEWEST_COLUMNS / len(rows.columns), 0.3, 1.0)),
        }
        trees = BoostedTrees(lightgbm.Dataset(rows.x, params=settings), rows.target.loss(rows.weights), settings)
        with working("boosting", self.trees) as advance:
            for _ in range(self.trees):
                trees.grow()
                advance(1)
        return trees.gains()
