"""Lasso and Elastic Net from cross-products, on a growing working set.

Once the signs are known the solution is one linear solve, and along a path they are nearly known. Sets that are large,
or whose solution is not unique, go to scikit-learn's coordinate descent.
"""

import numpy as np

from featsift.deferred import sklearn
from featsift.replay.encoding import Floats
from featsift.statistics.centred import block
from featsift.statistics.linear import Linear

MOST_SOLVED_COLUMNS, MOST_SOLVES = 600, 60
# With less of its variance unexplained by the others, a column is too near a copy to solve for.
LEAST_PIVOT = 1e-7
# All levels of a category are singular together. So damped, a step among them runs on until one of them reaches 0.
DAMPING = 1e-12


def descend(
    gram: Floats, xy: Floats, yy: float, l1: float, l2: float, start: Floats, tolerance: float, sweeps: int
) -> tuple[Floats, bool]:
    """Minimise b'Gb/2 - xy'b + l1 |b| + l2 |b|^2 / 2. Also says whether it converged."""
    if (solved := _by_signs(gram, xy, l1, l2, start)) is not None:
        return solved, True

    # With a Gram matrix, the solver takes only a row count from X and a squared length from y.
    with sklearn.config_context(skip_parameter_validation=True):
        _, path, _, used = sklearn.linear_model.enet_path(
            np.empty((1, len(xy))),
            np.array([np.sqrt(yy)]),
            l1_ratio=l1 / (l1 + l2) if l1 + l2 else 1.0,
            alphas=np.array([l1 + l2]),
            precompute=np.ascontiguousarray(gram),
            Xy=np.ascontiguousarray(xy),
            coef_init=start.copy(),
            check_input=False,
            return_n_iter=True,
            tol=tolerance,
            max_iter=sweeps,
            do_screening=False,
        )
    return path[:, 0], used[0] < sweeps


def _by_signs(gram: Floats, xy: Floats, l1: float, l2: float, start: Floats) -> Floats | None:
    """The exact minimum, by an active set in which every step lowers the objective. None where that does not suit."""
    if len(xy) > MOST_SOLVED_COLUMNS or not np.diag(gram).all():
        return None
    if l2:
        gram = gram + l2 * np.eye(len(xy))
    beta, signs, settled = start.copy(), np.sign(start), False
    square = gram[:0, :0]
    for turn in range(MOST_SOLVES):
        pull = xy - gram @ beta
        entering = (signs == 0) & (np.abs(pull) > l1 * (1 + 1e-9))
        if settled and not entering.any():
            return beta if _independent(square) else None
        if settled or not turn:
            signs[entering] = np.sign(pull[entering])
        active, goal = np.flatnonzero(signs), np.zeros(len(beta))
        square, damping = block(gram, active, active), DAMPING * np.diag(gram)[active]
        square.flat[:: len(active) + 1] += damping
        goal[active] = np.linalg.solve(square, xy[active] - l1 * signs[active] + damping * beta[active])
        crossing = np.flatnonzero(goal * signs < 0)
        if settled := not crossing.size:
            beta = goal
            continue
        reach = beta[crossing] / (beta[crossing] - goal[crossing])
        beta += reach.min() * (goal - beta)
        leaving = crossing[reach == reach.min()]
        beta[leaving] = signs[leaving] = 0.0
    return None


def _independent(gram: Floats) -> bool:
    try:
        return bool((np.diag(np.linalg.cholesky(gram)) ** 2 >= LEAST_PIVOT * np.diag(gram)).all())
    except np.linalg.LinAlgError:
        return False


def elastic_net(system: Linear, l1: float, l2: float, start: Floats | None, exact: bool) -> tuple[Floats, bool]:
    """Coefficients shaped like `xy`, each target by itself. `exact` is for a final fit, not a point on a path."""
    coefficients = np.zeros(system.xy.shape) if start is None else start.copy()
    tolerance, sweeps = (1e-12, 50_000) if exact else (1e-5, 300)
    converged = True
    for target, beta in enumerate(coefficients.T):
        xy, yy = system.xy[:, target], float(system.yy[target, target])
        working, solved = beta != 0, not beta.any()
        while True:
            pull = np.where(working, 0.0, np.abs(xy - system.times(beta)))
            entering = np.flatnonzero(pull > l1 * (1 + 1e-9))
            if solved and not entering.size:
                break
            working[entering[np.argsort(-pull[entering], kind="stable")[: max(working.sum(), 32)]]] = True
            encoded = np.flatnonzero(working)
            most = max(min(sweeps, int(2e10 / len(encoded) ** 2)), 100)
            beta[encoded], done = descend(system.gram(encoded), xy[encoded], yy, l1, l2, beta[encoded], tolerance, most)
            solved = True
            converged &= done
        # Of two equal columns the second is left with rounding noise, which is no coefficient.
        beta[np.abs(beta) * np.sqrt(system.variance) < 1e-10 * np.sqrt(yy)] = 0.0
    return coefficients, converged
