"""Warn of columns that give the target away."""

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares
from featsift.dataset.measures.association import with_target
from featsift.errors import listed, quoted
from featsift.replay.encoding import Floats, Ints, as_floats
from featsift.schemas.manifest import RunWarning
from featsift.statistics.centred import ratio
from featsift.statistics.ties import best_first

NEARLY_ALL = 0.98
EXACT = 1e-7
FEWEST_ROWS = 10
# A curved or stepped leak still shows some plain correlation, so only the strongest columns are sorted.
SORTED_COLUMNS, SORTED_STRENGTH, SORTED_ROWS = 10, 0.3, 20_000
WIDEST_COMBINATION = 2000
ASK = "If it is not known when predictions are made, list it in columns.ignore."


def find_leaks(data: Dataset) -> list[RunWarning]:
    if data.target.record is None or not data.columns:
        return []
    target = quoted(data.target.record.name)
    found = dict.fromkeys(_alone(data).tolist(), f"almost gives {target} by itself")
    for column in _by_absence(data).tolist():
        found.setdefault(column, f"almost gives {target} by whether it is missing")
    parts = _in_combination(data).tolist()
    for column in parts:
        others = listed((data.columns[other] for other in parts if other != column), 4)
        found.setdefault(column, f"gives {target} exactly, in a linear combination with {others}")
    return [
        RunWarning(code="leak", column=data.columns[column], message=f"{quoted(data.columns[column])} {how}. {ASK}")
        for column, how in sorted(found.items())
    ]


def _alone(data: Dataset) -> Ints:
    found = with_target(data)
    enough = found.count >= max(FEWEST_ROWS, len(data.rows) / 10)
    # A column may single out one class of many; that is not the whole target.
    whole = ratio(np.minimum(found.column_freedom, found.target_freedom), found.target_freedom)
    leaks = enough & (found.share * whole >= NEARLY_ALL)
    strength = found.strength * (enough & ~leaks & ~data.layout.categorical)
    suspects = [column for column in best_first(strength)[:SORTED_COLUMNS] if strength[column] >= SORTED_STRENGTH]
    sample = np.random.default_rng(data.seed).permutation(len(data.rows))[:SORTED_ROWS]
    outcome = data.target.values if data.target.classes else data.target.matrix()[:, 0]
    frame = data.table.read([data.columns[column] for column in suspects])
    for column, values in zip(suspects, frame.iter_columns(), strict=True):
        leaks[column] = _orders(as_floats(values[data.rows.index[sample]]), outcome[sample], data.target.classes > 0)
    return np.flatnonzero(leaks)


def _orders(x: Floats, y: Floats, classes: bool) -> bool:
    """Whether neighbours in `x` nearly always agree on `y`. The rows come shuffled, so ties say nothing."""
    y = y[~np.isnan(x)][np.argsort(x[~np.isnan(x)], kind="stable")]
    _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    if len(y) < 2 * FEWEST_ROWS or len(sizes) < 2:
        return False
    if classes:
        changes, by_chance = float((np.diff(codes) != 0).sum()), len(y) - float(sizes @ sizes) / len(y)
        least = len(sizes) - 1.0
    else:
        ranks = (np.cumsum(sizes) - sizes / 2)[codes]
        changes, by_chance = float((np.diff(ranks) ** 2).sum()), 2 * len(y) * float(ranks.var())
        least = 0.0
    return by_chance - least >= FEWEST_ROWS / 2 and changes - least <= (1 - NEARLY_ALL) * (by_chance - least)


def _by_absence(data: Dataset) -> Ints:
    profile, target, weights = data.profile, data.target.matrix, data.rows.weights
    gappy = np.flatnonzero(np.minimum(profile.count, len(data.rows) - profile.count) >= FEWEST_ROWS / 2)
    if not gappy.size or data.target.classes > 2:
        return gappy[:0]
    y = target()[:, -1]
    mean = np.average(y, weights=weights)
    total = len(y) if weights is None else weights.sum()
    between = ratio(profile.weight[gappy], total - profile.weight[gappy]) * (profile.target_mean[-1, gappy] - mean) ** 2
    return np.asarray(data.layout.owner[gappy[between >= NEARLY_ALL * np.average((y - mean) ** 2, weights=weights)]])


def _in_combination(data: Dataset) -> Ints:
    width, none = data.layout.width, np.empty(0, dtype=np.intp)
    if len(data.rows) <= 2 * width or width > WIDEST_COMBINATION or not data.full_form:
        return none
    system = least_squares(data, standardize=True)
    # Numbered classes are tried as the numbers that they are.
    classes = (data.target.record and data.target.record.classes) or []
    if len(classes) > 2 and isinstance(classes[0], str):
        return none
    mix = np.array(classes if len(classes) > 2 else np.eye(len(system.yy))[0], dtype=np.float64)
    xy, yy = system.xy @ mix, float(mix @ system.yy @ mix)
    values, vectors = system.spectrum()
    coefficients = vectors @ (vectors.T @ xy / values)
    if yy - coefficients @ xy > EXACT * yy:
        return none
    parts = np.flatnonzero(data.layout.largest(np.abs(coefficients)) > 1e-3 * np.sqrt(yy))
    return parts if len(parts) > 1 else none
