"""Single fits: at one penalty, and with no penalty on a given set of columns."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from featsift.arrays import Floats, Mask
from featsift.models.solvers.newton import EXACT, ROUGH, Precision, shortfall, solve, solve_within
from featsift.models.solvers.penalty import PROHIBITIVE, Penalty
from featsift.models.solvers.problem import ALL_ROWS, Model, Objective, Point, Problem, columns_of

# Newton steps need a near start. A fit from nothing comes down to its penalty through these shares of the largest.
STAGES = 0.4 ** np.arange(1, 11)
# A fit that ends within this many times the tolerance is as good as converged.
NEAR_ENOUGH = 1000


def largest_strength(point: Point, penalty: Penalty) -> float:
    """The least multiple of the penalty that leaves no column, from the constant model's point."""
    return float((penalty.lengths(point.gradient)[:, :-1] / penalty.l1[:-1]).max(initial=0.0))


def without_copies(problem: Problem, penalty: Penalty) -> Penalty:
    """Bars each column that repeats an earlier one, but perhaps for its sign.

    Without a squared penalty, copies may share a coefficient in any proportion. This gives all of it to the first.
    """
    if penalty.l2.any():
        return penalty
    alone = penalty.over_groups(np.ones((1, len(penalty.l1))))[0] == 1
    candidates = np.flatnonzero(alone & (penalty.l1 > 0) & (problem.spreads[ALL_ROWS] > 0))
    prints = np.abs(problem.fingerprints()[:, candidates])
    order = np.argsort(prints[0], kind="stable")
    columns = candidates[order]
    differs = np.abs(np.diff(prints[:, order], prepend=-np.inf)).max(axis=0) > 1e-9 * problem.spreads[ALL_ROWS, columns]
    first = np.minimum.reduceat(columns, np.flatnonzero(differs))[np.cumsum(differs) - 1] if columns.size else columns
    l1 = penalty.l1.copy()
    l1[columns[columns != first]] = PROHIBITIVE
    return replace(penalty, l1=l1)


def along(problem: Problem, penalty: Penalty, shares: Floats) -> Iterator[Floats]:
    """Rough slopes on all rows, outputs x columns, at these falling shares of the strength that leaves no column."""
    penalty = without_copies(problem, penalty)
    for point in _descent(problem, penalty, largest_strength(problem.origin, penalty) * shares):
        yield point.model.coefficients[:, :-1]


def _descent(objective: Objective, penalty: Penalty, strengths: Floats) -> Iterator[Point]:
    point = objective.origin
    for strength in strengths:
        (point,) = solve(objective, [point], [penalty.times(strength)], ROUGH)
        yield point


def previews(problem: Problem, penalty: Penalty, strengths: Floats) -> list[Model]:
    """Fits on a sample, if the problem has one, at the first of these strengths: as far as it is a guide to them."""
    sample, models = problem.preview(), []
    for strength, point in zip(strengths, _descent(sample, penalty, strengths) if sample else (), strict=False):
        models.append(point.model.sparse())
        # At a weaker penalty the sample would be fitting its own noise.
        if strength < 3 * point.noise * len(point.gradient) ** (0.5 * penalty.joint):
            break
    return models


def approach(problem: Problem, penalty: Penalty, strength: float) -> Model:
    """A start for a fit at this strength."""
    stages = largest_strength(problem.origin, penalty) * STAGES
    stages = stages[stages > strength]
    if not stages.size:
        return problem.origin.model.sparse()
    starts = previews(problem, penalty, np.append(stages, strength))
    return starts[-1] if starts else deque(_descent(problem, penalty, stages), maxlen=1)[0].model.sparse()


def exactly(problem: Problem, start: Model, penalty: Penalty) -> tuple[Model, bool]:
    """The final fit, and whether it meets the optimality conditions for every column."""
    if len(start.columns) == 1:
        points = [problem.origin]
    else:
        # A good start has all the columns that are needed, and then one pass over the others is enough.
        columns = np.flatnonzero(penalty.whole_groups(np.isin(problem.columns, start.columns)))
        points = solve_within(problem, problem.evaluate([start], columns), [penalty], EXACT)
        points = problem.evaluate([points[0].model], problem.columns)
    (point,) = solve(problem, points, [penalty], EXACT)
    model = point.model
    # A column that only just fails to enter may be left with rounding noise, which is no coefficient.
    sizes = np.abs(model.coefficients[:, :-1]) * problem.spreads[ALL_ROWS, :-1]
    real = np.pad(sizes > 1e-10 * sizes.max(initial=0.0), ((0, 0), (0, 1)), constant_values=True)
    cleaned = replace(model, coefficients=model.coefficients * real)
    return cleaned.sparse(), bool(shortfall(problem, point, penalty, EXACT).max() <= NEAR_ENOUGH)


def refit(problem: Problem, starts: Sequence[Model], precision: Precision) -> list[Point]:
    """Fit each start's own columns, with none of the sparse penalty.

    Least squares gets no penalty at all. Other losses have no minimum where the columns separate the rows, so they
    get a ridge that weighs as much as one row.
    """
    ridge = 1e-12 if problem.is_quadratic else 1 / max(problem.weight, problem.count)
    penalties = [
        _ridge_on(np.isin(problem.columns, one.columns), ridge * problem.spreads[one.fold] ** 2) for one in starts
    ]
    return solve_within(problem, problem.evaluate(starts, columns_of(starts)), penalties, precision)


def _ridge_on(allowed: Mask, ridge: Floats) -> Penalty:
    return Penalty(np.where(allowed, 0.0, PROHIBITIVE), np.append(ridge[:-1], 0.0))
