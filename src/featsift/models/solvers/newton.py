"""Proximal Newton steps for many fits side by side, so that one pass over the rows serves them all.

The gradient always comes from all of a fit's rows, and it alone decides when the fit is done. The curvature only
steers the steps, so it may come from a sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Ints, Mask
from featsift.execution.parallel import stream
from featsift.models.solvers.curvature import Curvature, centred, uncentred
from featsift.models.solvers.penalty import Penalty
from featsift.models.solvers.problem import Model, Objective, Point
from featsift.models.solvers.quadratic import minimise

# A step takes on as many new columns as are in use, or this many. On a long table a pass costs more than any step.
FEWEST_ENTERING, FEWEST_ENTERING_IF_LONG = 32, 300
# After this many steps that made little headway, a fit works out its own curvature.
MOST_SETBACKS = 2
# Threads pay where the steps of a round have more coefficients than this between them.
THREADED_COEFFICIENTS = 2500


@dataclass(frozen=True)
class Precision:
    """How far the optimality conditions may be violated in the end. The larger of the two allowances holds."""

    of_penalty: float  # as a share of the penalty
    of_noise: float  # as a share of the gradient's own sampling noise, for where the penalty is slight
    most_passes: int


# For a point on a path, where only the held-out loss and the columns in use matter, and for a final fit.
ROUGH, EXACT = Precision(3e-2, 6e-3, 30), Precision(1e-6, 2e-7, 200)


def solve(
    problem: Objective, starts: Sequence[Point], penalties: Sequence[Penalty], precision: Precision
) -> list[Point]:
    """Fit each start, which has the gradient for every column, at its penalty.

    Where few columns are likely to matter, the steps read only those, and a pass over all of them checks the result.
    """
    points = list(starts)
    likely = np.zeros(len(problem.columns), dtype=bool)
    for _ in range(precision.most_passes):
        pairs = list(zip(points, penalties, strict=True))
        # After the first round, what is left to find is a column that the steps did not read.
        if all((shortfall(problem, *pair, precision)[~likely] <= 1).all() for pair in pairs):
            break
        likely = np.any([_likely(*pair) for pair in pairs], axis=0)
        columns = problem.columns if 2 * likely.sum() > len(likely) else np.flatnonzero(likely)
        points = solve_within(problem, [_narrowed(point, columns) for point in points], penalties, precision)
        if len(columns) == len(likely):
            break
        points = problem.evaluate([point.model for point in points], problem.columns)
    return points


def solve_within(
    problem: Objective, starts: Sequence[Point], penalties: Sequence[Penalty], precision: Precision
) -> list[Point]:
    """Fit each start at its penalty, using only the columns that the starts were evaluated on."""
    columns = starts[0].model.columns
    fits = [_Fit(problem, *pair, precision) for pair in zip(starts, (p.take(columns) for p in penalties), strict=True)]
    for _ in range(precision.most_passes):
        if not (unfinished := [fit for fit in fits if not fit.is_done]):
            break
        # In order, and not on the threads, so that which fit lends to which does not depend on timing.
        for fit in unfinished:
            fit.borrow_curvature()
        size = sum(np.count_nonzero(fit.point.model.coefficients) for fit in unfinished)
        trials = list(stream(_Fit.trial, unfinished, len(unfinished) if size > THREADED_COEFFICIENTS else 1))
        for fit, point in zip(unfinished, problem.evaluate(trials, columns), strict=True):
            fit.consider(point)
    return [fit.point for fit in fits]


def shortfall(problem: Objective, point: Point, penalty: Penalty, precision: Precision) -> Floats:
    """For each of the point's columns, its violation of the optimality conditions as a multiple of what may remain."""
    violation = penalty.violation(point.model.coefficients, point.gradient).max(axis=0)
    return np.asarray(violation / _tolerance(problem, point, penalty, precision))


def _tolerance(problem: Objective, point: Point, penalty: Penalty, precision: Precision) -> Floats:
    spreads = problem.spreads[point.model.fold, point.model.columns]
    # A perfect fit has no noise, but its gradient is still rounded.
    rounding = 1e-13 * float(np.abs(point.model.coefficients[:, :-1] * spreads[:-1]).sum()) * problem.is_quadratic
    slight = precision.of_noise * point.noise + rounding
    scale = penalty.lengths(np.broadcast_to(spreads, point.gradient.shape))[0]
    return np.asarray(np.maximum(precision.of_penalty * penalty.l1, slight * scale + 1e-300))


def _likely(point: Point, penalty: Penalty) -> Mask:
    """The columns in use, and those that are nearest to coming into use."""
    pull = penalty.lengths(point.gradient).max(axis=0) / np.maximum(penalty.l1, 1e-100)
    return _with_strongest(point, penalty, pull - 0.7, 2, FEWEST_ENTERING)


def _with_strongest(point: Point, penalty: Penalty, pull: Floats, growth: int, fewest: int) -> Mask:
    """The columns in use, and up to `growth` times as many others whose pull is strongest and above 0."""
    chosen = point.model.coefficients.any(axis=0) | (penalty.l1 == 0)
    others = np.flatnonzero((pull > 0) & ~chosen)
    most = growth * max(int(chosen.sum()), fewest)
    chosen[others[np.argsort(-pull[others], kind="stable")[:most]]] = True
    return penalty.whole_groups(chosen)


def _narrowed(point: Point, columns: Ints) -> Point:
    model = Model(point.model.fold, columns, point.model.coefficients[:, columns])
    return Point(model, point.loss, point.gradient[:, columns], point.noise, point.held_out, point.held_out_variance)


class _Fit:
    """One fit's progress. It offers a model to try, and is told what the rows say of it."""

    def __init__(self, problem: Objective, start: Point, penalty: Penalty, precision: Precision) -> None:
        self._problem, self._penalty, self._precision = problem, penalty, precision
        self._setbacks = 0
        self._shared: tuple[Curvature, Floats] | None = None
        self._accept(start)

    def _accept(self, point: Point) -> None:
        self.point = point
        self._objective = point.loss + self._penalty.value(point.model.coefficients)
        self._shortfall = shortfall(self._problem, point, self._penalty, self._precision)
        fewest = FEWEST_ENTERING_IF_LONG if self._problem.is_long else FEWEST_ENTERING
        self._working = np.flatnonzero(_with_strongest(point, self._penalty, self._shortfall, 1, fewest))
        self._step: Floats | None = None
        self.is_done = bool(self._shortfall.max() <= 1)

    def borrow_curvature(self) -> None:
        """Unless borrowed ones have served this fit badly, as they do where its rows are unlike the others."""
        if self._step is None:
            may_borrow = self._setbacks < MOST_SETBACKS
            self._shared = self._problem.shared_curvature(self.point.model, self._working) if may_borrow else None

    def trial(self) -> Model:
        # A step that is still here was turned down.
        self._step = self._newton_step() if self._step is None else self._step / 3
        model = self.point.model
        return Model(model.fold, model.columns, model.coefficients + self._step)

    def consider(self, point: Point) -> None:
        before = self._shortfall.max()
        objective = point.loss + self._penalty.value(point.model.coefficients)
        if objective <= self._objective + 1e-12 * (abs(self._objective) + abs(self.point.loss)):
            self._accept(point)
        self._setbacks += bool(self._shortfall.max() > 0.6 * before)

    def _newton_step(self) -> Floats:
        problem, point, model, working = self._problem, self.point, self.point.model, self._working
        start = model.coefficients[:, working]
        curvature, centres = self._shared or problem.curvature(
            Model(model.fold, model.columns[working], start), self._precision is EXACT
        )
        # Far from the optimum the quadratic is only a guide, and is not worth solving closely.
        share = 0.3 if problem.is_quadratic else max(0.3, 0.03 * float(self._shortfall.max()))
        tolerance = share * _tolerance(problem, point, self._penalty, self._precision)[working]
        gradient = centred(point.gradient[:, working], centres)
        reached = minimise(curvature, gradient, self._penalty.take(working), start, tolerance)
        step = np.zeros(model.coefficients.shape)
        step[:, working] = uncentred(reached - start, centres)
        return step
