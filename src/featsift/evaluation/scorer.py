"""The one scorer of sets of columns: fit a judge in each fold, and score all the held-out rows together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.association import with_target
from featsift.dataset.rows import Rows
from featsift.evaluation.features import Features
from featsift.evaluation.folds import Fold, HeldOutPlan
from featsift.evaluation.judge import Evaluator
from featsift.evaluation.verdict import perfect_score
from featsift.execution.parallel import each
from featsift.lazy import lazy
from featsift.models.estimators import Model
from featsift.models.own_estimator import OwnEstimator
from featsift.scoring.held_out import Trained, by_target
from featsift.scoring.measures import Measure, measure_for
from featsift.scoring.metrics import measure_named
from featsift.scoring.paired import Difference, Pairing
from featsift.statistics.ties import best_first

# The jackknife leaves out each of this many blocks of held-out rows.
BLOCKS = 20
# Of a wider set, a judge sees the columns that say most about the target by themselves. A linear judge is quick, and
# sees them all unless they hold more values than this.
MOST_COLUMNS, MOST_LINEAR_VALUES = 2000, 50_000_000

MeasureMaker = Callable[[Rows, Rows], Measure]  # from the held-out rows and all rows


@dataclass(frozen=True)
class FoldPrediction:
    """Each list has an entry for each single target."""

    outputs: list[Floats]
    classes: list[Ints | None]  # a user's classifier need not predict its likeliest class
    gains: dict[str, float]  # for boosted trees, by the columns that they saw


def _predict(data: Dataset, job: tuple[Features, Model, Fold]) -> FoldPrediction:
    features, model, fold = job
    data = features.of(data)
    if len(data.columns) > MOST_COLUMNS and (
        model != "linear" or len(data.rows) * data.stored_width > MOST_LINEAR_VALUES
    ):
        data = data.at(best_first(with_target(data.subset(fold[0])).strength)[:MOST_COLUMNS])
    trained = Trained.of(data, model, np.arange(len(data.columns)), *fold, data.seed)
    is_own = isinstance(model, OwnEstimator)
    classes = [np.ravel(one.fitted.predict(one.x)) if is_own and one.classes else None for one in trained]
    gains: dict[str, float] = {}
    if model == "gbdt":
        gains = dict(zip(data.columns, np.array([one.gains() for one in trained]).sum(axis=0), strict=True))
    return FoldPrediction([one.predictions for one in trained], classes, gains)


@dataclass(frozen=True)
class Score:
    value: float  # NaN where the held-out rows leave it undefined
    without_block: Floats
    blocks: Pairing
    perfect: float

    def minus(self, other: "Score") -> Difference:
        found = self.blocks.jackknife(self.value - other.value, self.without_block - other.without_block)
        if not found.standard_error:
            return found
        # The jackknife varies only the held-out rows. Chance in the training rows also moves two fits apart, by about
        # what one row loses. That matters where they hardly differ, as with and without a column of noise.
        from_training = np.sqrt(2) * (self.perfect - max(self.value, other.value)) / len(self.blocks.weights)
        return replace(found, standard_error=float(np.hypot(found.standard_error, from_training)))

    @property
    def noise(self) -> float:
        return self.blocks.jackknife(self.value, self.without_block).noise


class Scorer:
    """It remembers its fits, so a set of columns that is asked for again costs nothing."""

    def __init__(self, plan: HeldOutPlan, evaluator: Evaluator) -> None:
        self.plan, self.evaluator = plan, evaluator
        self.rows = plan.data.rows.take(np.concatenate([test for _, test in plan.folds]))
        self.blocks = Pairing.of(self.rows).in_blocks(BLOCKS)
        self._known: dict[tuple[object, ...], tuple[Features, FoldPrediction]] = {}

    def with_spare(self) -> "Scorer":
        """On the plan's spare folds too. They come last, so the fits made so far still hold."""
        wider = Scorer(self.plan.with_spare(), self.evaluator)
        wider._known = self._known
        return wider

    def judge(
        self, sets: Sequence[Features | Sequence[Features]], models: Sequence[Model] | None = None
    ) -> list["Judged"]:
        """Each set under whichever model does best with it. A set is the same in every fold, or is given for each."""
        models, count = models or self.evaluator.models, len(self.plan.folds)
        jobs = [
            [[(own, model, fold) for fold, own in enumerate(by_fold)] for model in models]
            for by_fold in ([one] * count if isinstance(one, Features) else one for one in sets)
        ]
        self._fit([job for by_model in jobs for by_fold in by_model for job in by_fold])
        judged = (
            [Judged(self, by_fold[0][1], [self._known[_key(*job)][1] for job in by_fold]) for by_fold in by_model]
            for by_model in jobs
        )
        return [best_of(by_model) for by_model in judged]

    def _fit(self, jobs: Sequence[tuple[Features, Model, int]]) -> None:
        new = {key: job for job in jobs if (key := _key(*job)) not in self._known}
        work = [(features, model, self.plan.folds[fold]) for features, model, fold in new.values()]
        made = each(partial(_predict, self.plan.data), work, "scoring") if work else []
        self._known |= {key: (job[0], one) for key, job, one in zip(new, work, made, strict=True)}


def _key(features: Features, model: Model, fold: int) -> tuple[object, ...]:
    """Operations cannot be hashed. They are kept with their predictions, so their ids stay their own."""
    return features.names, tuple(map(id, features.ops)), str(model), fold


def best_of(rivals: Sequence["Judged"]) -> "Judged":
    """By the share explained, which tells models apart on fewer rows than most metrics do. The first wins a draw."""
    return rivals[0] if len(rivals) == 1 else max(rivals, key=lambda one: round(one.share_explained, 9))


class Judged:
    """One model's predictions for all the held-out rows."""

    def __init__(self, scorer: Scorer, model: Model, folds: Sequence[FoldPrediction]) -> None:
        self.model, self._scorer, self.gains = model, scorer, folds[0].gains
        self._outputs = [np.concatenate(part) for part in zip(*(one.outputs for one in folds), strict=True)]
        self._classes = [
            None if part[0] is None else np.concatenate(part)
            for part in zip(*(one.classes for one in folds), strict=True)
        ]
        self._fold = np.repeat(np.arange(len(folds)), [len(one.outputs[0]) for one in folds])

    @lazy
    def score(self) -> Score:
        """By the metric."""
        return self._with_jackknife(self._metrics, perfect_score(self._scorer.evaluator.metric))

    @lazy
    def explained(self) -> Score:
        """By the measure that suits the target, whatever the metric: for classes, R squared of their probabilities."""
        return self._with_jackknife(self._own_measures, 1.0)

    @lazy
    def share_explained(self) -> float:
        return float(np.mean(self._scores(self._own_measures, slice(None))))

    @property
    def by_target(self) -> list[float]:
        return self._scores(self._metrics, slice(None))

    @property
    def by_fold(self) -> list[float]:
        folds = (np.flatnonzero(self._fold == fold) for fold in np.unique(self._fold))
        return [float(np.mean(self._scores(self._metrics, rows))) for rows in folds]

    @property
    def _metrics(self) -> list[MeasureMaker]:
        return [partial(measure_named, metric) for metric in self._scorer.evaluator.metrics]

    @property
    def _own_measures(self) -> list[MeasureMaker]:
        return [measure_for] * len(self._outputs)

    def _with_jackknife(self, measures: Sequence[MeasureMaker], perfect: float) -> Score:
        blocks = self._scorer.blocks
        others = [np.flatnonzero(blocks.clusters != block) for block in np.unique(blocks.clusters)]
        without = [np.mean(self._scores(measures, rows)) if rows.size else np.nan for rows in others]
        return Score(float(np.mean(self._scores(measures, slice(None)))), np.array(without), blocks, perfect)

    def _scores(self, measures: Sequence[MeasureMaker], among: Ints | slice) -> list[float]:
        """For each single target, on some of the held-out rows."""
        held_out, every = by_target(self._scorer.rows.take(among)), by_target(self._scorer.plan.data.rows)
        scores = []
        for at, make in enumerate(measures):
            measure, classes = make(held_out[at], every[at]), self._classes[at]
            score = measure.score(self._outputs[at][among], None if classes is None else classes[among])
            scores.append(score if measure.is_defined and np.isfinite(score) else np.nan)
        return scores


def known(figure: float) -> float | None:
    """For a record or a table, where an undefined figure is null."""
    return float(figure) if np.isfinite(figure) else None
