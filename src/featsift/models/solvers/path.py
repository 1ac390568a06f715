"""Cross-validate a penalty's strength.

All folds walk down a falling sequence of strengths together, skipping most of them, and stop once they are clearly
past the best. The strengths that were skipped are then filled in around the best and around the one that is chosen.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from featsift.arrays import Floats
from featsift.execution.progress import working
from featsift.lazy import lazy
from featsift.models.curve import Curve, Rule
from featsift.models.solvers.fit import previews, refit
from featsift.models.solvers.newton import ROUGH, Precision, solve, solve_within
from featsift.models.solvers.penalty import PROHIBITIVE, Penalty
from featsift.models.solvers.problem import ALL_ROWS, Model, Point, Problem, columns_of, mean_model

STRENGTHS_PER_DECADE = 20
# The curve of a long table is smooth, unless it is relaxed, and one pass over it serves several strengths.
STRIDE, LONG_STRIDE, LONG_OUTPUTS_AT_ONCE = 3, 6, 14
# A fit of more columns than this is slow where they near the number of rows.
MANY_COLUMNS = 100


def falling_strengths(largest: float, smallest: float) -> Floats:
    count = min(round(STRENGTHS_PER_DECADE * np.log10(largest / smallest)), 200) + 1
    return np.geomspace(largest, smallest, count)


@dataclass(frozen=True)
class _Result:
    """Of one fold at one strength."""

    model: Model
    held_out: float
    held_out_variance: float


class Path:
    def __init__(
        self, problem: Problem, penalty: Penalty, strengths: Floats, relax: bool, least_noise: float = 0.0
    ) -> None:
        """With `relax`, a strength is judged by the refit of the columns that it leaves.

        `least_noise` is a floor on the standard error of a held-out loss, as a share of that loss.
        """
        self._least_noise = least_noise
        self.penalty, self._problem, self._strengths, self._relax = penalty, problem, strengths, relax
        self._results: dict[int, list[_Result]] = {}
        self._refits: list[dict[bytes, _Result]] = [{} for _ in range(problem.folds)]
        # The more rows, the more steps of the gradient's noise fit into one standard error of the held-out loss.
        self._precision = Precision(0.05, 0.015 * problem.count**0.25, ROUGH.most_passes) if problem.is_long else ROUGH
        self._walk()

    @property
    def strengths(self) -> Floats:
        """Those that were tried, which are the curve's candidates."""
        return self._strengths[self._tried]

    @property
    def curve(self) -> Curve:
        errors, variances = np.array(
            [[(one.held_out, one.held_out_variance) for one in self._results[index]] for index in self._tried]
        ).T
        # The loss of least squares is half the squared error.
        factor = 2 if self._problem.is_quadratic else 1
        least = np.sqrt(np.maximum(variances.sum(axis=0), 0.0)) / len(variances)
        least = np.maximum(least, self._least_noise * errors.mean(axis=0))
        return Curve(factor * errors, paired=self._relax, least_standard_error=factor * least)

    def start(self, candidate: int) -> Model:
        """A start for the fit of all rows."""
        return mean_model(ALL_ROWS, [result.model for result in self._results[self._tried[candidate]]])

    def refine(self, rule: Rule) -> None:
        """Try the skipped strengths next to the best candidate, and next to the one that the rule takes."""
        while True:
            curve, tried = self.curve, self._tried
            # The first candidate keeps no column, and then the best is taken instead.
            chosen, _ = curve.choose(rule, bool)
            gaps = {chosen - 1, chosen} if self._relax else {chosen - 1}
            beside = curve.mean[max(curve.best - 1, 0) : curve.best + 2] - curve.mean[curve.best]
            # Where the curve is flat, a closer look at its lowest point would not move the one-standard-error limit.
            is_flat = beside.max() < 0.4 * curve.margin[curve.best]
            if chosen == curve.best or self._problem.is_cheap or not is_flat:
                gaps |= {curve.best - 1, curve.best}
            between = [
                (index, tried[gap], tried[gap + 1])
                for gap in sorted(gaps & set(range(len(tried) - 1)))
                for index in range(tried[gap] + 1, tried[gap + 1])
            ]
            if not between:
                return
            starts = [start for three in between for start in self._interpolated(*three)]
            indices = [index for index, _, _ in between]
            points = self._problem.evaluate(starts, columns_of(starts))
            self._record(indices, solve_within(self._problem, points, self._penalties(indices), self._precision))

    @property
    def _tried(self) -> list[int]:
        return sorted(self._results)

    def _penalties(self, indices: list[int]) -> list[Penalty]:
        """For each of these strengths, one for each fold."""
        return [one for index in indices for one in [self.penalty.times(self._strengths[index])] * self._problem.folds]

    def _interpolated(self, index: int, above: int, below: int) -> list[Model]:
        shares = np.abs(self._strengths[[below, above]] - self._strengths[index]).tolist()
        ends = zip(self._results[above], self._results[below], strict=True)
        return [mean_model(fold, [one.model, other.model], shares) for fold, (one, other) in enumerate(ends)]

    def _walk(self) -> None:
        problem, folds, last = self._problem, self._problem.folds, len(self._strengths) - 1
        ahead = [*range(0, last, LONG_STRIDE if problem.is_long and not self._relax else STRIDE), last]
        constants = [problem.constant(fold) for fold in range(folds)]
        if last and (self._relax or problem.is_long):
            # The first strength stands for the empty set, though a fold might let a column in at it.
            self._record([ahead.pop(0)], problem.evaluate(constants, columns_of(constants)))
        starts = previews(problem, self.penalty, self._strengths[ahead])
        points = [] if starts else problem.evaluate(constants, problem.columns)
        with working("cross-validating", len(ahead)) as advance:
            for turn, indices in enumerate(self._batches(ahead)):
                if turn % 3 and last not in indices and self._is_only_looking_on():
                    advance(1)
                    continue
                own = [replace(start, fold=fold) for start in starts[: len(indices)] for fold in range(folds)]
                del starts[: len(indices)]
                points = problem.evaluate(own, problem.columns) if own else points[-folds:]
                # The strengths that have no start of their own share the last.
                points += points[-folds:] * (len(indices) - len(points) // folds)
                points = solve(problem, points, self._penalties(indices), self._precision)
                self._record(indices, points)
                advance(len(indices))
                if self._has_gone_far_enough() or (self._relax and all(map(self._uses_all, points[-folds:]))):
                    break

    def _batches(self, indices: list[int]) -> list[list[int]]:
        """The strengths that are fitted side by side. Those lost in the noise are seldom needed, and so come apart."""
        if not self._problem.is_long:
            return [[index] for index in indices]
        size = max(LONG_OUTPUTS_AT_ONCE // len(self._problem.origin.gradient), 2)
        clear = int((self._strengths[indices] > self._noise).sum())
        return [some[at : at + size] for some in (indices[:clear], indices[clear:]) for at in range(0, len(some), size)]

    @lazy
    def _spreads(self) -> Floats:
        spreads = self._problem.spreads[ALL_ROWS, :-1]
        return spreads[spreads > 0]

    @property
    def _noise(self) -> float:
        """A strength that is small beside the sampling noise of every column's gradient."""
        return 0.5 * self._problem.origin.noise * float(self._spreads.min() / self.penalty.l1[:-1].min())

    def _is_only_looking_on(self) -> bool:
        """Well past the best, where the fits are largest, every third strength shows whether the loss falls again."""
        return (
            self._problem.is_cheap
            and bool(self._results)
            and bool(self.strengths[self.curve.best] > 3 * self.strengths[-1])
        )

    def _has_gone_far_enough(self) -> bool:
        curve, strengths = self.curve, self.strengths
        rise, standard_error = curve.mean[-1] - curve.mean[curve.best], curve.standard_error[curve.best]
        fall = strengths[curve.best] / strengths[-1]
        gain = curve.mean[-2] - curve.mean[-1] if len(strengths) > 1 else np.inf
        if self._problem.is_long and strengths[-1] < 2 * self._noise:
            # The loss nears its limit as the square of the strength does, so a third of this at most is left.
            return bool(gain < 0.6 * standard_error)
        in_use = min(len(result.model.columns) for result in self._results[self._tried[-1]])
        if in_use > max(self._problem.count / 3, MANY_COLUMNS) and gain < 0.1 * standard_error:
            return True
        if not self._relax and (self._problem.is_cheap or np.ptp(self._spreads) > 1e-6):
            # Wait for what only a weak penalty lets in: a column in a small unit, or the difference of near copies.
            return bool(fall > 3 and rise > standard_error)
        return bool(fall > 1.9 and rise > 2 * curve.standard_error_of_difference[-1])

    def _uses_all(self, point: Point) -> bool:
        usable = (self._problem.spreads[point.model.fold] > 0) & (self.penalty.l1 < PROHIBITIVE)
        return len(point.model.sparse().columns) >= int(usable.sum())

    def _record(self, indices: list[int], points: list[Point]) -> None:
        models = [point.model.sparse() for point in points]
        scored: Sequence[_Result | Point] = self._refitted(models) if self._relax else points
        results = [
            _Result(model, one.held_out, one.held_out_variance) for model, one in zip(models, scored, strict=True)
        ]
        folds = self._problem.folds
        self._results |= {index: results[at * folds : (at + 1) * folds] for at, index in enumerate(indices)}

    def _refitted(self, models: list[Model]) -> list[_Result]:
        """Many strengths leave the same columns, which are refitted once."""
        keys = [(model.fold, model.columns.tobytes()) for model in models]
        new = {key: model for key, model in zip(keys, models, strict=True) if key[1] not in self._refits[key[0]]}
        if new:
            points = refit(self._problem, [self._nearest_refit(model) for model in new.values()], self._precision)
            for (fold, key), point in zip(new, points, strict=True):
                self._refits[fold][key] = _Result(point.model.sparse(), point.held_out, point.held_out_variance)
        return [self._refits[fold][key] for fold, key in keys]

    def _nearest_refit(self, model: Model) -> Model:
        """A start on the model's columns. A refit of fewer columns is nearer than the shrunken model itself."""
        earlier = (one.model for one in self._refits[model.fold].values())
        within = [one for one in earlier if len(one.columns) > 1 and np.isin(one.columns, model.columns).all()]
        nearest = max(within, key=lambda one: len(one.columns), default=model)
        return Model(model.fold, model.columns, nearest.on(model.columns))
