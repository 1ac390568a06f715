"""Single fits: at one penalty, and with no penalty on a given set of columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from featsift.models.solvers.newton import EXACT, ROUGH, Precision, shortfall, solve, solve_within
from featsift.models.solvers.penalty import PROHIBITIVE, Penalty
from featsift.models.solvers.problem import ALL_ROWS, Model, Point, Problem, columns_of
from featsift.replay.encoding import Floats, Mask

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


def approach(problem: Problem, constants: Sequence[Point], penalty: Penalty, strength: float) -> list[Point]:
    """Starts for fits at this strength."""
    points = list(constants)
    for stage in largest_strength(points[0], penalty) * STAGES:
        if stage > strength:
            points = solve(problem, points, [penalty.times(stage)] * len(points), ROUGH)
    return points


def along(problem: Problem, penalty: Penalty, shares: Floats) -> Iterator[Floats]:
    """Rough slopes on all rows, outputs x columns, at these falling shares of the strength that leaves no column."""
    points, penalty = problem.evaluate([problem.constant(ALL_ROWS)], problem.columns), without_copies(problem, penalty)
    for strength in largest_strength(points[0], penalty) * shares:
        points = solve(problem, points, [penalty.times(strength)], ROUGH)
        yield points[0].model.coefficients[:, :-1]


def exactly(problem: Problem, start: Point, penalty: Penalty) -> tuple[Model, bool]:
    """The final fit, and whether it meets the optimality conditions for every column."""
    (point,) = solve(problem, [start], [penalty], EXACT)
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
    ridge = 1e-12 if problem.is_quadratic else 1 / problem.weight
    penalties = [
        _ridge_on(np.isin(problem.columns, one.columns), ridge * problem.spreads[one.fold] ** 2) for one in starts
    ]
    return solve_within(problem, problem.evaluate(starts, columns_of(starts)), penalties, precision)


def _ridge_on(allowed: Mask, ridge: Floats) -> Penalty:
    return Penalty(np.where(allowed, 0.0, PROHIBITIVE), np.append(ridge[:-1], 0.0))
