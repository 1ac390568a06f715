"""Columns that add up to the target, or whose product or ratio it is."""

from collections.abc import Iterator
from itertools import combinations, compress

import numpy as np

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares
from featsift.dataset.measures.association import with_target
from featsift.errors import listed, quoted
from featsift.replay.encoding import as_floats
from featsift.statistics.centred import ratio
from featsift.validation.findings.suspects import Leak, excerpt, read, sample, suspects

# Shares of the target's variance that a linear combination may leave: outright, by rounding, and by its columns' gaps.
EXACT, LEFT_BY_ROUNDING, LEFT_BY_GAPS = 1e-7, 0.003, 0.2
# A sum's terms have at least this share of the largest standardised coefficient, and are at most this many.
LEAST_TERM, MOST_TERMS = 0.003, 50
WIDEST_COMBINATION = 2000
# More columns than the first must count alike to be a leak, and more than the second must be amounts that add up.
MOST_WEIGHTED, MOST_ALIKE = 2, 4
# Suspects are read on about the first count of rows, and a product is never judged on fewer than the second.
FEW_ROWS, FEWEST_ROWS = 300, 20
# Products are sought among this many of the strongest amounts.
MOST_FACTORS = 25
# As variances of logarithms: rounding may leave the first share of the target's. None of the three is under the second
# share of the largest, or it would be a constant that merely rescales a copy.
ROUNDED, LEAST_FACTOR = 1e-4, 1e-3


def summed(data: Dataset, target: str) -> Iterator[Leak]:
    """The columns of which the target is a linear combination, up to rounding, where that looks like bookkeeping."""
    coefficients, unexplained = linear_combination(data)
    sizes = data.layout.largest(np.abs(coefficients)) * ~data.layout.categorical
    # A term that is too small to be named is still read, if the sum would not come out without it.
    used = sizes > np.clip(np.sqrt(max(unexplained, 0.0)), EXACT, LEAST_TERM) * sizes.max()
    has_gaps = (data.profile.count[data.layout.starts] < len(data.rows))[used].any()
    if unexplained > (LEFT_BY_GAPS if has_gaps else LEFT_BY_ROUNDING):
        return
    # The fit to all rows only names the suspects. Whether they add up is seen on rows that have them all.
    seen, names = excerpt(data), sorted(suspects(data, sizes * used, MOST_TERMS))
    if len(names) < 2:
        return
    rows = _few_rows(seen, max(FEW_ROWS, 4 * len(names)))
    x, y = np.column_stack([as_floats(one) for one in read(seen, names, rows)]), seen.target.values[rows]
    y = np.array(data.target.class_names)[y] if data.target.classes > 2 else y
    complete = np.isfinite(x).all(axis=1)
    if complete.sum() < len(names) + FEWEST_ROWS // 2:
        return
    parts = list(compress(names, _terms_of_sum(x[complete], y[complete] * 1.0)))
    for name in parts:
        others = listed((other for other in parts if other != name), 4)
        yield name, f"gives {target} exactly, in a linear combination with {others}"


def _terms_of_sum(x: Floats, y: Floats) -> Mask:
    """The columns of `x` that add up to `y`. There are none unless they are several, and look like bookkeeping."""
    spread = x.std(axis=0)
    scaled = ratio(x - x.mean(axis=0), spread)
    terms = np.linalg.lstsq(scaled, y - y.mean())[0]
    left = y - y.mean() - scaled @ terms
    is_part = np.abs(terms) > max(LEAST_TERM * np.abs(terms).max(), left.std())
    count, factors = int(is_part.sum()), ratio(terms, spread)[is_part]
    adds_up = left.var() <= EXACT * y.var() or np.abs(left).max() <= _last_place(y) * (count + 1) / 2
    is_sum = adds_up and count > 1 and _is_bookkeeping(count, factors, x.min(axis=0)[is_part])
    return np.asarray(is_part & is_sum)


def _few_rows(data: Dataset, count: int) -> Ints:
    rows = sample(data)
    return rows[:: max(len(rows) // count, 1)]


def _last_place(values: Floats) -> float:
    """What the numbers were rounded to, or 0. A place so coarse that any fit would lie within it does not count."""
    places = (one for one in (1.0, 0.1, 0.01) if np.allclose(values / one, np.round(values / one), rtol=0, atol=1e-4))
    place = next(places, 0.0)
    return place if place < values.std() / 10 else 0.0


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
    rows = _few_rows(seen, FEW_ROWS)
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
