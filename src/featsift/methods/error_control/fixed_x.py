"""Barber and Candes's fixed-X knockoffs, made from cross-products alone.

The knockoffs are X (I - inv(G) S) + U C, for a diagonal S and random orthonormal U at right angles to X. A Lasso
needs only their products with X, with each other and with y. The first two follow from G and S; the last needs U'y,
which is the least-squares residual turned in a random direction. So no row of a knockoff is ever made.
"""

from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.statistics.linear import Linear


@dataclass(frozen=True)
class Augmented:
    """The columns, followed by their knockoffs in the same order."""

    gram: Floats
    xy: Floats
    noise: Floats  # each target's standard deviation about the fit on both; no swap with a knockoff changes it


def separations(gram: Floats) -> Floats:
    """The diagonal of S that gives columns and knockoffs the largest joint entropy, by Newton's method."""
    s = 1 / np.diag(np.linalg.inv(gram))
    s *= np.linalg.eigvalsh(gram / np.sqrt(np.outer(s, s)))[0]
    for _ in range(100):
        root = np.sqrt(s)
        scaled = np.linalg.inv(2 * gram - np.diag(s)) * np.outer(root, root)
        slope = 1 - np.diag(scaled)
        step = np.linalg.solve(scaled * scaled + np.eye(len(s)), slope)
        if slope @ step < 1e-12:
            break
        s = next(trial for size in 0.5 ** np.arange(60) if _inside(gram, trial := s * (1 + size * step), s))
    return s


def _inside(gram: Floats, trial: Floats, now: Floats) -> bool:
    """Whether a step a little longer would still leave S and 2 G - S positive definite."""
    beyond = now + 1.5 * (trial - now)
    try:
        np.linalg.cholesky(2 * gram - np.diag(beyond))
    except np.linalg.LinAlgError:
        return False
    return bool((beyond > 0).all())


def _power(matrix: Floats, exponent: float) -> Floats:
    """Symmetric, so that it does not depend on the signs of eigenvectors."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * np.maximum(values, 1e-300) ** exponent) @ vectors.T)


def augment(system: Linear, encoded: Ints, rng: np.random.Generator) -> Augmented:
    """For standardised, linearly independent columns, and more than twice as many rows."""
    gram, xy, width = system.gram(encoded), system.xy[encoded], len(encoded)
    s, inverse = separations(gram), np.linalg.inv(gram)
    slopes = inverse @ xy
    residual = system.yy - xy.T @ slopes
    draws = rng.normal(size=(system.count - 1 - width, len(residual)))
    turned = draws[:width] @ _power(draws.T @ draws, -0.5) @ _power(residual, 0.5)
    own = _power(2 * np.diag(s) - inverse * np.outer(s, s), 0.5) @ turned
    left = np.maximum(np.diag(residual) - (turned * turned).sum(axis=0), 0.0)
    cross = gram - np.diag(s)
    return Augmented(
        np.block([[gram, cross], [cross, gram]]),
        np.vstack([xy, xy - s[:, None] * slopes + own]),
        np.sqrt(left * system.count / (len(draws) - width)),
    )
