"""Columns that add up to the target, or whose product or ratio it is."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares
from featsift.dataset.measures.association import with_target
from featsift.errors import listed, quoted
from featsift.replay.encoding import as_floats
from featsift.statistics.centred import ratio
from featsift.validation.findings.suspects import Leak, excerpt, read, sample, suspects

EXACT = 1e-7
WIDEST_COMBINATION = 2000
# More columns than the first must count alike to be a leak, and more than the second must be amounts that add up.
MOST_WEIGHTED, MOST_ALIKE = 2, 4
# Products are sought among this many of the strongest amounts, on about this many rows, and never on fewer than these.
MOST_FACTORS, PRODUCT_ROWS, FEWEST_ROWS = 25, 300, 20
# As variances of logarithms: rounding may leave the first share of the target's. None of the three is under the second
# share of the largest, or it would be a constant that merely rescales a copy.
ROUNDED, LEAST_FACTOR = 1e-4, 1e-3


def summed(data: Dataset, target: str) -> Iterator[Leak]:
    """The columns of which the target is an exact linear combination, where that looks like bookkeeping."""
    coefficients, unexplained = linear_combination(data)
    if unexplained > EXACT:
        return
    used = np.abs(coefficients) > 1e-3 * np.abs(coefficients).max(initial=0.0)
    parts = [data.columns[column] for column in np.unique(data.layout.owner[used])]
    factors = ratio(coefficients, np.sqrt(data.profile.variance))[used]
    if len(parts) > 1 and _is_bookkeeping(len(parts), factors, data.profile.low[used]):
        for name in parts:
            others = listed((other for other in parts if other != name), 4)
            yield name, f"gives {target} exactly, in a linear combination with {others}"


def linear_combination(data: Dataset) -> tuple[Floats, float]:
    """The least-squares coefficients of all standardised columns, and the share of the target that they leave."""
    width, classes = data.layout.width, data.target.class_names
    # Numbered classes are tried as the numbers that they are.
    is_named = len(classes) > 2 and isinstance(classes[0], str)
    if is_named or len(data.rows) <= 2 * width or width > WIDEST_COMBINATION or not data.full_form:
        return np.zeros(width), 1.0
    system = least_squares(data, standardize=True)
    mix = np.array(classes if len(classes) > 2 else np.eye(len(system.yy))[0], dtype=np.float64)
    xy, yy = system.xy @ mix, float(mix @ system.yy @ mix)
    values, vectors = system.spectrum()
    coefficients = vectors @ (vectors.T @ xy / values)
    return coefficients, 1 - float(coefficients @ xy) / yy if yy else 1.0


def _is_bookkeeping(columns: int, factors: Floats, lows: Floats) -> bool:
    """A total, a difference or an average. Many columns with factors of their own are a simulation without noise."""
    if columns <= MOST_WEIGHTED:
        return True
    if columns <= MOST_ALIKE:
        return bool(np.allclose(np.abs(factors), abs(factors[0]), rtol=0.01, atol=0))
    return bool(np.allclose(factors, 1, rtol=0.01) and (lows >= 0).all())


def multiplied(data: Dataset, target: str) -> Iterator[Leak]:
    """Two amounts whose product or ratio is the target, in any unit: a price and a quantity that give the revenue."""
    is_amount = ~data.layout.categorical & (data.profile.low[data.layout.starts] >= 0)
    if data.target.has_indicators or is_amount.sum() < 2:
        return
    seen, names = excerpt(data), suspects(data, with_target(data).strength * is_amount)[:MOST_FACTORS]
    rows = sample(seen)
    rows = rows[:: max(len(rows) // PRODUCT_ROWS, 1)]
    target_logs = _logarithms(seen.target.values[rows])
    logs = {column.name: _logarithms(as_floats(column)) for column in read(seen, names, rows)}
    for first, second in combinations(logs, 2):
        three = np.array([target_logs, logs[first], logs[second]])
        three = three[:, np.isfinite(three).all(axis=0)]
        if three.shape[1] < FEWEST_ROWS:
            continue
        covariance, signs = np.cov(three), np.array([[1, -1, -1], [1, -1, 1], [1, 1, -1]])
        left, variances = ((signs @ covariance) * signs).sum(axis=1).min(), covariance.diagonal()
        if left < ROUNDED * variances[0] and variances.min() > LEAST_FACTOR * variances.max():
            yield first, f"gives {target} exactly, in a product or ratio with {quoted(second)}"
            yield second, f"gives {target} exactly, in a product or ratio with {quoted(first)}"


def _logarithms(values: Floats) -> Floats:
    return np.asarray(np.log(np.where(values > 0, values, np.nan)))
