"""Rank the columns by how much the splits on them improve an ensemble of trees."""

from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import scipy.sparse
from pydantic import Field
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from featsift.arrays import Floats, Ints, Sparse
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Split
from featsift.dataset.rows import Rows
from featsift.dataset.targets.base import EstimatorType
from featsift.dataset.targets.registry import TARGETS
from featsift.errors import InputError, quoted
from featsift.execution.parallel import each
from featsift.methods.base import EVERY_TARGET
from featsift.methods.ranking import Evidence, Ranker, Uncut
from featsift.models.boosted_trees import BoostedTrees, Boosting, boost
from featsift.models.estimators import FORESTS, TREES, forest_settings
from featsift.models.tree_rows import tree_rows
from featsift.schemas.manifest import TargetRecord
from featsift.scoring.shuffling.rows import shuffled_rows
from featsift.statistics.sparse import dense
from featsift.statistics.ties import best_first

# A forest is grown in groves of this many trees, each dropped once its importances are read.
GROVE = 20
# A boosted tree is offered at least this many columns, so that it can find those that act together.
FEWEST_COLUMNS = 8
# Boosting is corrected by this many models, each with its own shuffle. They share out the rows of a long table.
SHUFFLES, FEWEST_ROWS_TO_SHARE = 2, 10_000
# SHAP values cost far more than predictions, and their mean is settled long before this many rows of a fold.
MOST_EXPLAINED_ROWS = 10_000
# About how many SHAP values are held at once.
SHAP_BATCH = 2_000_000
LABELS = {
    "impurity": "share of the decrease in impurity",
    "corrected": "share of the importance beyond chance",
    "gain": "share of the gain",
    "shap": "share of the mean absolute SHAP value",
}


class _Trees(Ranker):
    family = "embed"
    holds_rows = True
    uncut: ClassVar[Uncut] = "mean"
    example = {"trees": 20}

    importance: str
    trees: int = Field(TREES, ge=1, description="How many trees to grow; for `gbdt` with many classes, per class.")
    max_depth: int | None = Field(None, ge=1, description="The most splits from a tree's root to a leaf.")

    def _gains(self, data: Dataset) -> Floats:
        raise NotImplementedError

    def evidence(self, data: Dataset) -> Evidence:
        rows = tree_rows(data, self.takes_sparse)
        score = np.zeros(len(data.columns))
        if rows.columns.size:
            gains = self._gains(data)
            # Corrected importances can be negative. They stay so, or a set of noise would add up to something.
            score[rows.columns] = gains / (np.maximum(gains, 0.0).sum() or 1.0)
        varies = np.isin(np.arange(len(score)), rows.columns)
        return Evidence(score, LABELS[self.importance], order=best_first(score, varies * 1.0), adds_up=True)


def _with_shadows(x: Floats | Sparse, rows: Rows, random: np.random.Generator) -> Floats | Sparse:
    """A shuffled copy has as many values as its column, and so as much luck, but says nothing about the target."""
    both = [x, x[shuffled_rows(rows, random)]]
    return scipy.sparse.hstack(both, format="csr") if scipy.sparse.issparse(x) else np.hstack(both)


def _less_shadows(gains: Floats) -> Floats:
    return np.asarray(np.subtract(*np.split(gains, 2)))


class _Forest(_Trees):
    estimators: ClassVar[dict[EstimatorType, Any]]

    importance: Literal["corrected", "impurity"] = Field(
        "corrected",
        description="`corrected` subtracts what a shuffled copy of each column gets. Plain `impurity` favours columns "
        "with many values.",
    )
    criterion: Literal["gini", "entropy"] = Field(
        "gini", description="The impurity of classes. That of a numeric target is always its variance."
    )

    def check(self, target: TargetRecord | None) -> None:
        super().check(target)
        if target is not None and not TARGETS[target.kind].has_indicators and self.criterion == "entropy":
            raise InputError(
                f"criterion entropy is for classes, but target {quoted(target.name)} is a number. "
                "Leave `criterion` out, or set `task`."
            )

    def _gains(self, data: Dataset) -> Floats:
        groves = np.split(np.arange(self.trees), range(GROVE, self.trees, GROVE))
        return np.asarray(np.sum(each(partial(self._grove, data), groves, "growing trees"), axis=0))

    def _grove(self, data: Dataset, trees: Ints) -> Floats:
        rows, random = tree_rows(data), np.random.default_rng([data.seed, int(trees[0])])
        forest = self.estimators[rows.target.estimator_type](
            len(trees),
            max_depth=self.max_depth,
            random_state=int(random.integers(2**31)),
            **forest_settings(rows.target, len(rows.x), rows.rare_flag_leaf),
            **({"criterion": "entropy"} if self.criterion == "entropy" else {}),
        )
        corrects = self.importance == "corrected"
        x = _with_shadows(rows.x, data.rows, random) if corrects else rows.x
        gains = len(trees) * forest.fit(x, rows.target.values, sample_weight=rows.weights).feature_importances_
        return _less_shadows(gains) if corrects else np.maximum(gains, 0.0)


class RandomForest(_Forest):
    """Ranks by mean decrease in impurity in a random forest, corrected for chance.

    Sees curves and interactions. Near copies share their credit.
    """

    estimators = FORESTS

    method: Literal["random_forest"] = "random_forest"


class ExtraTrees(_Forest):
    """Ranks by mean decrease in impurity, corrected for chance, in trees that split at random points.

    Faster than `random_forest`; far outliers blunt a column.
    """

    estimators = {"classifier": ExtraTreesClassifier, "regressor": ExtraTreesRegressor}

    method: Literal["extra_trees"] = "extra_trees"


class Gbdt(_Trees):
    """Ranks by gain, corrected for chance, or by SHAP values in boosted trees (LightGBM).

    Sees curves and interactions; suits many rows.
    """

    serves = EVERY_TARGET
    takes_sparse = True

    method: Literal["gbdt"] = "gbdt"
    importance: Literal["corrected", "gain", "shap"] = Field(
        "corrected",
        description="`corrected` is the `gain` less what a shuffled copy of each column gets. `shap` fits each fold, "
        "and takes the mean absolute SHAP value on its held-out rows.",
    )

    def _gains(self, data: Dataset) -> Floats:
        if self.importance == "gain":
            return self._boosted(data, tree_rows(data, self.takes_sparse).x, slice(None), data.seed).gains()
        if self.importance == "shap":
            return np.asarray(np.sum(each(partial(self._shap, data), data.splits, "explaining folds"), axis=0))
        return np.asarray(np.sum(each(partial(self._corrected, data), range(SHUFFLES), "boosting"), axis=0))

    def _corrected(self, data: Dataset, shuffle: int) -> Floats:
        rows, random = tree_rows(data, self.takes_sparse), np.random.default_rng([data.seed, shuffle])
        train = np.arange(len(data.rows))
        if len(train) >= FEWEST_ROWS_TO_SHARE and rows.rare_flag_leaf is None:
            train = np.sort(np.random.default_rng(data.seed).permutation(train)[shuffle::SHUFFLES])
        x = _with_shadows(rows.x[train], data.rows.take(train), random)
        return _less_shadows(self._boosted(data, x, train, int(random.integers(2**31))).gains())

    def _boosted(self, data: Dataset, x: Floats | Sparse, train: Ints | slice, seed: int) -> BoostedTrees:
        """`x` holds the `train` rows."""
        rows = tree_rows(data, self.takes_sparse)
        settings = Boosting(
            rounds=self.trees,
            # Small steps, on a few columns at a time, let near copies share the credit and give less of it to noise.
            learning_rate=0.05,
            share_of_columns=float(np.clip(FEWEST_COLUMNS / len(rows.columns), 0.3, 1.0)),
            leaf_rows=rows.rare_flag_leaf,
            max_depth=self.max_depth,
            tree_for_each_output=True,
        )
        return boost(x, rows.target.take(train).loss(data.rows.take(train).weights), seed, settings)

    def _shap(self, data: Dataset, split: Split) -> Floats:
        """Each column's absolute SHAP values, summed over the weighted held-out rows and the classes or targets."""
        rows, (train, test) = tree_rows(data, self.takes_sparse), data.folds.indices(split)
        trees, width = self._boosted(data, rows.x[train], train, data.seed), len(rows.columns)
        test = np.random.default_rng(data.seed).permutation(test)[:MOST_EXPLAINED_ROWS]
        total, size = np.zeros(width), max(SHAP_BATCH // (width * trees.outputs), 1)
        for batch in np.split(test, range(size, len(test), size)):
            by_row = np.abs(trees.shap_values(dense(rows.x[batch]))).sum(axis=1)
            total += data.rows.take(batch).weights_or_ones @ by_row
        return total
