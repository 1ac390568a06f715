"""Minimise a quadratic plus a penalty. This is all of a least-squares fit, and one Newton step of any other.

Two methods share the work. Accelerated proximal gradient steps are cheap, but slow where columns are nearly dependent.
An active set does not mind that, but each of its steps solves a linear system. So they take turns, of about
equal and growing cost, until one of them is done.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Mask
from featsift.models.solvers.curvature import MOST_SOLVED_COEFFICIENTS, Curvature, Gram
from featsift.models.solvers.penalty import Penalty

# The linear systems that the active set may solve in each of its turns.
SOLVES = (5, 15, 45)
MOST_GRADIENT_STEPS = 2000
# The interpreter's share of one gradient step, as the floating-point operations that would take as long.
STEP_OVERHEAD = 1.5e6
# The levels of a category are dependent. With this damping, a step among them runs on until one of them reaches 0.
DAMPING = 1e-12


@dataclass(frozen=True)
class _Quadratic:
    curvature: Curvature
    penalty: Penalty
    tolerance: Floats  # the violation of the optimality conditions that each column may be left with
    scale: Floats  # the curvature's diagonal, above 0 and equal within a group


def minimise(curvature: Curvature, gradient: Floats, penalty: Penalty, start: Floats, tolerance: Floats) -> Floats:
    """The coefficients that minimise the penalty plus the quadratic which has this gradient at `start`."""
    scale = penalty.over_groups(curvature.diagonal, np.maximum)
    problem = _Quadratic(curvature, penalty, tolerance, np.where(scale > 0, scale, 1.0))
    coefficients, done = start, False
    if start.size <= MOST_SOLVED_COEFFICIENTS:
        for solves in SOLVES:
            cost = curvature.matrix_cost * (solves == SOLVES[0]) + solves * start.size**3 * 2 / 3
            if (steps := int(cost / (curvature.product_cost + STEP_OVERHEAD))) > 4:
                coefficients, gradient, done = _by_gradient_steps(problem, coefficients, gradient, steps)
            if not done:
                coefficients, gradient, done = _by_active_set(problem, coefficients, gradient, solves)
            if done:
                break
    return coefficients if done else _by_gradient_steps(problem, coefficients, gradient, MOST_GRADIENT_STEPS)[0]


def lasso(gram: Floats, xy: Floats, alpha: float) -> Floats:
    """The b that minimises b'Gb / 2 - xy'b + alpha |b|, for one target."""
    l1, start = np.full(len(xy), alpha), np.zeros((1, len(xy)))
    return np.asarray(minimise(Gram(gram), -xy[None], Penalty(l1, 0 * l1), start, 1e-8 * l1)[0])


def _by_gradient_steps(problem: _Quadratic, start: Floats, gradient: Floats, most: int) -> tuple[Floats, Floats, bool]:
    """FISTA with restarts. Gives the coefficients, the gradient there, and whether they are within the tolerance."""
    penalty, scale = problem.penalty, problem.scale
    current, ahead, gradient_ahead = start, start, gradient
    steepness, run = 1.0, 0
    for _ in range(most):
        size = 1 / (steepness * scale)
        reached = penalty.shrink(ahead - size * gradient_ahead, size)
        step = reached - ahead
        change, assumed = problem.curvature.times(step), step / size
        met, allowed = np.vdot(step, change), np.vdot(step, assumed)
        if met > 1.2 * allowed:
            # The quadratic is steeper along this step than its size allowed for.
            steepness *= 1.1 * met / allowed
            continue
        gradient_reached = gradient_ahead + change
        # The difference is a subgradient of the whole objective at the point reached.
        if (penalty.lengths(change - assumed) <= problem.tolerance).all():
            return reached, gradient_reached, True
        run = 0 if np.vdot(assumed, reached - current) < 0 else run + 1
        momentum = run / (run + 3)
        ahead = reached + momentum * (reached - current)
        gradient_ahead = gradient_reached + momentum * (gradient_reached - gradient)
        current, gradient = reached, gradient_reached
    return current, gradient, False


def _by_active_set(problem: _Quadratic, start: Floats, gradient: Floats, most: int) -> tuple[Floats, Floats, bool]:
    """Newton steps on the groups that are not 0. Without groups, one step is exact once the signs are right."""
    penalty, coefficients = problem.penalty, start
    entering, may_enter = np.zeros(start.shape, dtype=bool), True
    for solves in range(most + 1):
        failing = penalty.violation(coefficients, gradient) > problem.tolerance
        if not failing.any() or solves == most:
            break
        active = (penalty.lengths(coefficients) > 0) | (penalty.l1 == 0)
        if may_enter or not (failing & (active | entering)).any():
            entering = np.broadcast_to(failing, start.shape)
        entering = entering & failing & ~active
        directions = penalty.directions(np.where(entering, -gradient, coefficients))
        step = _newton_step(problem, coefficients, gradient, directions, active | entering)
        before = penalty.value(coefficients)
        for reached, leaving, whole in _trials(penalty, coefficients, step, directions):
            move = reached - coefficients
            change = problem.curvature.times(move)
            gain = before - penalty.value(reached) - np.vdot(move, gradient + change / 2)
            if gain >= -1e-14 * before:
                coefficients, gradient = reached, gradient + change
                entering, may_enter = entering & ~leaving, whole and not leaving.any()
                break
        else:
            break
    return coefficients, gradient, not failing.any()


def _newton_step(
    problem: _Quadratic, coefficients: Floats, gradient: Floats, directions: Floats, moving: Mask
) -> Floats:
    penalty = problem.penalty
    outputs, columns = np.nonzero(moving)
    hessian, scale = problem.curvature.block(outputs, columns), np.broadcast_to(problem.scale, moving.shape)[moving]
    diagonal = penalty.l2[columns] + DAMPING * scale
    if penalty.is_grouped:
        # A group's length curves across its direction, and more so the shorter it is. One that enters moves along it.
        lengths = np.broadcast_to(penalty.lengths(coefficients), moving.shape)[moving]
        across = np.minimum(penalty.l1[columns] / np.maximum(lengths, 1e-100), 1e6 * scale)
        along = directions[moving]
        hessian += across[:, None] * (
            np.eye(len(along)) - np.outer(along, along) * penalty.same_group(outputs, columns)
        )
    hessian.flat[:: len(diagonal) + 1] += diagonal
    step = np.zeros(moving.shape)
    step[moving] = np.linalg.solve(hessian, -(gradient + penalty.l2 * coefficients + penalty.l1 * directions)[moving])
    return step


def _trials(
    penalty: Penalty, coefficients: Floats, step: Floats, directions: Floats
) -> Iterator[tuple[Floats, Mask, bool]]:
    """Points to try along a step, boldest first. With each, the groups that it sets to 0, and whether it is the whole.

    The step holds only until a group passes through 0. Dropping all such groups at once saves many solves, where it
    lowers the objective. Stopping at the first of them is the safe choice.
    """
    lengths, growth = penalty.lengths(coefficients), penalty.over_groups(step * directions)
    crossing = (lengths + growth < 0) & (penalty.l1 > 0)
    reach = np.divide(lengths, -growth, out=np.full(lengths.shape, np.inf), where=crossing)
    first = min(float(reach.min()), 1.0)
    for size in (1.0, *(first * 0.5 ** np.arange(int(first == 1), 12))):
        leaving = reach <= size
        yield np.where(leaving, 0.0, coefficients + size * step), leaving, size == 1
