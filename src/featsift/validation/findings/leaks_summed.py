"""Columns that add up to the target."""

from collections.abc import Iterator

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares
from featsift.errors import listed
from featsift.statistics.centred import ratio
from featsift.validation.findings.suspects import Leak

EXACT = 1e-7
WIDEST_COMBINATION = 2000
# More columns than the first must count alike to be a leak, and more than the second must be amounts that add up.
MOST_WEIGHTED, MOST_ALIKE = 2, 4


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
