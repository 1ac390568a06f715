"""Rank the columns by how much the splits on them improve an ensemble of trees."""

from functools import partial
from typing import ClassVar, Literal

import numpy as np
import sklearn.ensemble
from pydantic import Field, JsonValue

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Split
from featsift.dataset.measures.association import with_target
from featsift.errors import InputError, quoted
from featsift.execution.parallel import each
from featsift.execution.progress import working
from featsift.findings import Finding
from featsift.methods.base import EVERY_TARGET
from featsift.methods.fit import Fit
from featsift.methods.ranking import Evidence, Ranker, Uncut
from featsift.models.boosting import BoostedTrees, lightgbm_settings
from featsift.models.estimators import forest_settings
from featsift.models.loss_models import GENTLE_BOOSTING, TREES
from featsift.models.rare_flags import with_smaller_leaves
from featsift.models.tree_rows import tree_rows
from featsift.schemas.manifest import TargetRecord
from featsift.statistics.sparse import dense, is_sparse
from featsift.statistics.ties import best_first

# A forest is grown in groves of this many trees, each dropped once its importances are read.
GROVE = 20
# A boosted tree is offered at least this many columns, so that it can find those that act together.
FEWEST_COLUMNS = 8
# A column with no more values than this offers so few splits that impurity ranks it below noise with many.
FEW_VALUES = 10
# SHAP values cost far more than predictions, and their mean is settled long before this many rows of a fold.
MOST_EXPLAINED_ROWS = 10_000
# About how many SHAP values are held at once.
SHAP_BATCH = 2_000_000
LABELS = {
    "impurity": "share of the decrease in impurity",
    "corrected": "share of the corrected decrease in impurity",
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


class _Forest(_Trees):
    importance: Literal["impurity", "corrected"] = Field(
        "impurity",
        description="`corrected` subtracts what a shuffled copy of each column gets, so that many values earn nothing.",
    )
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

    def _fit(self, data: Dataset) -> Fit:
        fit = super()._fit(data)
        return fit.plus(warnings=self._bias_warnings(data, fit)) if self.importance == "impurity" else fit

    def _bias_warnings(self, data: Dataset, fit: Fit) -> list[Finding]:
        """Where a column was kept only for its many values, in place of one with few that is related to the target."""
        rows, kept = tree_rows(data), fit.scores["kept"].to_numpy()
        values = np.zeros(len(kept), dtype=np.intp)
        values[rows.columns] = [len(np.unique(column)) for column in rows.x.T]
        wronged, favoured = ~kept & (values > 0) & (values <= FEW_VALUES), kept & (values > FEW_VALUES)
        if not (wronged.any() and favoured.any()):
            return []
        p_value = with_target(data).p_value
        wronged, favoured = wronged & (p_value * wronged.sum() < 0.01), favoured & (p_value > 0.01)
        if not (wronged.any() and favoured.any()):
            return []
        # A curve or an interaction also gives a high p-value, so the corrected importance has the last word.
        corrected = self.model_copy(update={"importance": "corrected"})
        scores = corrected.cut(data, corrected.evidence(data)).scores
        stays, score = scores["kept"].to_numpy(), scores["score"].to_numpy()
        wronged, favoured = np.flatnonzero(wronged & stays), np.flatnonzero(favoured & ~stays)
        if not (wronged.size and favoured.size):
            return []
        lost, won = wronged[score[wronged].argmax()], favoured[score[favoured].argmin()]
        message = (
            f"impurity favours columns with many values: it kept {quoted(data.columns[won])}, which has "
            f"{values[won]:,}, and dropped {quoted(data.columns[lost])}, which has {values[lost]}. Corrected for that, "
            f"their shares are {score[won]:.2g} and {score[lost]:.2g}. To rank by those, run with:"
        )
        fix: dict[str, JsonValue] = {f"steps.{self.name}.importance": "corrected"}
        return [Finding(code="many_values_favoured", column=data.columns[lost], message=message, fix=fix)]

    def _gains(self, data: Dataset) -> Floats:
        groves = np.split(np.arange(self.trees), range(GROVE, self.trees, GROVE))
        return np.asarray(np.sum(each(partial(self._grove, data), groves, "growing trees"), axis=0))

    def _grove(self, data: Dataset, trees: Ints) -> Floats:
        rows, random = tree_rows(data), np.random.default_rng([data.seed, int(trees[0])])
        forest = self._kinds()[bool(rows.target.classes)](
            len(trees),
            criterion=self.criterion if rows.target.classes else "squared_error",
            max_depth=self.max_depth,
            random_state=int(random.integers(2**31)),
            **with_smaller_leaves(forest_settings(bool(rows.target.classes), len(rows.x)), rows.rare_flag_leaf),
        )
        # A shuffled copy has as many values as its column, and so as much luck, but says nothing about the target.
        corrects = self.importance == "corrected"
        x = np.hstack([rows.x, rows.x[random.permutation(len(rows.x))]]) if corrects else rows.x
        gains = len(trees) * forest.fit(x, rows.target.values, sample_weight=rows.weights).feature_importances_
        return np.asarray(np.subtract(*np.split(gains, 2)) if corrects else np.maximum(gains, 0.0))

    def _kinds(self) -> tuple[type, type]:
        """scikit-learn's regressor and classifier."""
        raise NotImplementedError


class RandomForest(_Forest):
    """Ranks by mean decrease in impurity in a random forest.

    Sees curves and interactions. Near copies share their credit. Unless `corrected`, it favours many values.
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
    """Ranks by gain or by SHAP values in boosted trees (LightGBM). Sees curves and interactions; suits many rows."""

    serves = EVERY_TARGET
    takes_sparse = True

    method: Literal["gbdt"] = "gbdt"
    importance: Literal["gain", "shap"] = Field(
        "gain", description="`shap` fits each fold, and takes the mean absolute SHAP value on its held-out rows."
    )

    def _gains(self, data: Dataset) -> Floats:
        if self.importance == "shap":
            return np.asarray(np.sum(each(partial(self._shap, data), data.splits, "explaining folds"), axis=0))
        trees = self._booster(data, slice(None))
        with working("boosting", self.trees) as advance:
            for _ in range(self.trees):
                trees.grow()
                advance(1)
        return trees.booster.gains()

    def _booster(self, data: Dataset, train: Ints | slice) -> BoostedTrees:
        rows = tree_rows(data, self.takes_sparse)
        x, weights = rows.x[train], None if rows.weights is None else rows.weights[train]
        settings = {
            **with_smaller_leaves(lightgbm_settings(data.seed, x.shape[0], is_sparse(x)), rows.rare_flag_leaf),
            "max_depth": self.max_depth or -1,
            # Small steps, on a few columns at a time, let near copies share the credit and give less of it to noise.
            "learning_rate": 0.05,
            "colsample_bytree": float(np.clip(FEWEST_COLUMNS / len(rows.columns), 0.3, 1.0)),
            **({} if rows.target.fits_least_squares else GENTLE_BOOSTING),
        }
        return BoostedTrees(x, rows.target.take(train).loss(weights), settings)

    def _shap(self, data: Dataset, split: Split) -> Floats:
        """Each column's absolute SHAP values, summed over the weighted held-out rows and the classes or targets."""
        rows, (train, test) = tree_rows(data, self.takes_sparse), data.folds.indices(split)
        trees, width = self._booster(data, train).grow(self.trees), len(rows.columns)
        test = np.random.default_rng(data.seed).permutation(test)[:MOST_EXPLAINED_ROWS]
        total, size = np.zeros(width), max(SHAP_BATCH // (width * trees.outputs), 1)
        for batch in np.split(test, range(size, len(test), size)):
            by_row = np.abs(trees.booster.shap_values(dense(rows.x[batch]))).sum(axis=1)
            total += data.rows.take(batch).weights_or_ones @ by_row
        return total
