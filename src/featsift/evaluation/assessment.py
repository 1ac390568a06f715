"""A selection beside all columns and beside a constant, on the same held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featsift.evaluation.features import Features
from featsift.evaluation.scorer import Judged, Scorer, best_of, known
from featsift.evaluation.verdict import SMALLEST_LOSS
from featsift.lazy import lazy
from featsift.models.estimators import Model
from featsift.schemas.evaluation import Comparison, Evaluation, FoldScore, TargetScore

# How many standard errors above a constant show signal. A model of noise predicts worse than a constant, so a small
# lead in the share explained is already rare. It ranks rows as well as a constant does, so other scores need more.
SIGNAL_IN_SHARE_EXPLAINED, SIGNAL_IN_ANY_SCORE = 1.0, 2.5


@dataclass(frozen=True)
class Assessment:
    """Each judge is fitted when its figures are first asked for."""

    scorer: Scorer
    by_fold: Sequence[Features]  # what each fold selected
    offered: Features
    baseline_models: Sequence[Model] | None = None  # the judges of all columns, if not the scorer's own

    @lazy
    def selected(self) -> Judged:
        return self.scorer.judge([self.by_fold])[0]

    @lazy
    def all_columns(self) -> Judged:
        return self.scorer.judge([self.offered], self.baseline_models)[0]

    @lazy
    def constant(self) -> Judged:
        return self.scorer.judge([Features()], ["linear"])[0]

    @lazy
    def selected_at_best(self) -> Judged:
        """Trees see the curves and interactions that another judge may not."""
        return best_of([self.selected, *self.scorer.judge([self.by_fold], ["gbdt"])])

    @lazy
    def has_signal(self) -> bool:
        lead = self.selected.score.minus(self.constant.score)
        if lead.z > SIGNAL_IN_ANY_SCORE:
            return True
        lead = self.selected_at_best.explained.minus(self.constant.explained)
        if not np.isfinite(lead.noise):
            # The held-out rows are too few to tell chance, so any lead that matters will do.
            return not lead.value <= SMALLEST_LOSS
        # Concordance, which measures survival, only ranks.
        only_ranks = self.scorer.evaluator.metric == "concordance"
        return lead.z > (SIGNAL_IN_ANY_SCORE if only_ranks else SIGNAL_IN_SHARE_EXPLAINED)

    @lazy
    def boosted(self) -> Comparison | None:
        """Whether trees find more in all columns than any judge finds in the selection."""
        if all(one.names == self.offered.names for one in self.by_fold):
            return None
        selected, trees = self.selected_at_best.explained, self.scorer.judge([self.offered], ["gbdt"])[0].explained
        constant, noise = self.constant.explained.value, trees.minus(selected).noise
        if not (np.isfinite(noise) and constant < 1):
            return None
        return Comparison(
            score=(selected.value - constant) / (1 - constant),
            baseline_score=(trees.value - constant) / (1 - constant),
            noise=noise / (1 - constant),
            rows=len(self.scorer.rows),
        )

    @lazy
    def record(self) -> Evaluation:
        """Without what the folds chose, or what was set aside."""
        own, every, constant = self.selected, self.all_columns, self.constant
        scores, baselines = own.by_fold, every.by_fold
        folds = zip(self.scorer.plan.folds, self.by_fold, scores, baselines, strict=True)
        return Evaluation(
            metric=self.scorer.evaluator.metric,
            model=str(own.model),
            score=known(own.score.value),
            spread=_spread(scores),
            score_noise=known(own.score.noise),
            baseline_score=known(every.score.value),
            baseline_spread=_spread(baselines),
            baseline_model=None if every.model == own.model else str(every.model),
            noise=known(own.score.minus(every.score).noise),
            constant_score=known(constant.score.value),
            constant_noise=known(own.score.minus(constant.score).noise),
            signal=self.has_signal,
            boosted=self.boosted,
            folds_kind=self.scorer.plan.kind,
            stability=None,
            frequency={},
            folds=[
                FoldScore(
                    fold=at, rows=len(test), columns=len(one.names), score=known(score), baseline_score=known(base)
                )
                for at, ((_, test), one, score, base) in enumerate(folds, 1)
            ],
            target_scores=self._target_scores(),
        )

    def _target_scores(self) -> list[TargetScore] | None:
        names, metrics = self.scorer.rows.target.output_names, self.scorer.evaluator.metrics
        if len(metrics) == 1:
            return None
        parts = zip(names, metrics, self.selected.by_target, self.all_columns.by_target, strict=True)
        return [
            TargetScore(target=name, metric=metric, score=known(score), baseline_score=known(baseline))
            for name, metric, score, baseline in parts
        ]


def _spread(scores: Sequence[float]) -> float | None:
    defined = [score for score in scores if np.isfinite(score)]
    return float(np.std(defined, ddof=1)) if len(defined) > 1 else None
