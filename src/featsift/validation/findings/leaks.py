"""Warn of columns that give the target away."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares
from featsift.dataset.folds import leave_each_out
from featsift.dataset.measures.association import with_target
from featsift.dataset.rows import Rows
from featsift.dataset.targets.outcomes import is_plain, outcomes
from featsift.errors import listed, quoted
from featsift.findings import Finding
from featsift.reading.table import FrameTable
from featsift.replay.encoding import as_floats
from featsift.schemas.spec import Spec
from featsift.statistics.centred import ratio
from featsift.statistics.ties import ranks
from featsift.validation.findings.fixes import ignoring
from featsift.validation.findings.suspects import excerpt, read, sample, suspects

NEARLY_ALL = 0.98
EXACT = 1e-7
FEWEST_ROWS = 10
# A curved or stepped leak still shows some plain correlation, so only the strongest columns are sorted.
SORTED_COLUMNS, SORTED_STRENGTH = 10, 0.3
WIDEST_COMBINATION = 2000
# How often a table may have a column that sorts its classes by chance.
FALSE_ALARMS = 0.002

Leak = tuple[str, str]  # a column, and how it gives the target away


def find_leaks(data: Dataset, spec: Spec) -> list[Finding]:
    found: dict[str, str] = {}
    for view, target in _views(data):
        for name, how in (*_alone(view, target, len(data.columns)), *_by_absence(view, target), *_summed(view, target)):
            found.setdefault(name, how)
    # `--set` replaces the list, so every warning names every leak.
    fix = ignoring(spec, sorted(found))
    advice = f"If {'it is' if len(found) == 1 else 'they are'} not known when predictions are made, "
    advice += "run with:" if fix else "move to columns.ignore."
    return [
        Finding(code="leak", column=name, message=f"{quoted(name)} {how}. {advice}", fix=fix)
        for name, how in sorted(found.items())
    ]


def _views(data: Dataset) -> Iterator[tuple[Dataset, str]]:
    """A dataset for each part of the target, with its name for messages.

    The profile serves a plain number or class. For other targets it only picks suspects, which are read on a sample.
    """
    if data.target.record is None:
        return
    if is_plain(data.target):
        yield data, quoted(data.target.record.name)
        return
    seen = excerpt(data)
    profile, rows = data.profile, sample(seen)
    squared = ratio(profile.products**2, profile.squares * profile.target_squares)
    # The strongest columns for each column of the target, so that no one target takes up all the reading.
    strengths = np.maximum(squared, _share_by_absence(data))
    names = sorted({name for one in strengths for name in suspects(data, data.layout.total(one) + 1)})
    table, weights = FrameTable(read(seen, names, rows)), seen.rows.take(rows).weights
    one_part = leave_each_out(np.zeros(len(rows), dtype=np.intp), 1)
    for part in outcomes(seen.target):
        own = Rows(np.arange(len(rows)), part.target.take(rows), weights)
        if not own.target.is_constant:
            yield replace(data.only(names).changed(table=table, rows=own, folds=one_part), sets={}), part.words


def _alone(data: Dataset, target: str, candidates: int) -> Iterator[Leak]:
    found = with_target(data)
    enough = found.count >= max(FEWEST_ROWS, len(data.rows) / 10)
    # A column may single out one class of many; that is not the whole target.
    share = found.share * ratio(np.minimum(found.column_freedom, found.target_freedom), found.target_freedom)
    leaks = enough & (share >= NEARLY_ALL)
    may_be_few = data.target.classes and not data.rows.is_streamed
    if may_be_few and _sorted_by_chance(np.bincount(data.target.values), candidates):
        leaks &= ~_is_flag(data) & ~data.layout.categorical
    for column in np.flatnonzero(leaks):
        yield data.columns[column], f"almost gives {target} by itself: it explains {share[column]:.1%} of it"
    strong = enough & ~leaks & ~data.layout.categorical & (found.strength >= SORTED_STRENGTH)
    if not strong.any():
        return
    seen = excerpt(data)
    rows = sample(seen)
    # Shuffled, so that the file's order cannot make tied values look sorted.
    shuffle = np.random.default_rng(data.seed).permutation(len(rows))
    for values in read(seen, suspects(data, found.strength * strong)[:SORTED_COLUMNS], rows):
        x, y = as_floats(values)[shuffle], seen.target.values[rows[shuffle]]
        x, y, strength = x[~np.isnan(x)], y[~np.isnan(x)], found.strength[data.layout.index[values.name]]
        # A series moves little from one moment to the next, so sorting by time seems to put it in order too.
        is_time = not data.target.classes and (np.diff(as_floats(values)) >= 0).all()
        if is_time and abs(np.corrcoef(ranks(x), ranks(y))[0, 1]) < NEARLY_ALL:
            continue
        if (order := _order(x, y, data.target.classes > 0, candidates)) >= NEARLY_ALL:
            yield values.name, f"almost gives {target} by itself: sorting by it puts {order:.1%} of that in order"
        elif _is_numbering(x) and len(x) * strength**2 >= 15 + 2 * data.target.width:
            yield values.name, f"numbers the rows like an id, yet has a correlation of {strength:.2f} with {target}"


def _is_flag(data: Dataset) -> Mask:
    profile, first = data.profile, data.layout.starts
    return np.isclose(profile.variance, (profile.high - profile.mean) * (profile.mean - profile.low), atol=0)[first]


def _sorted_by_chance(sizes: Ints, candidates: int) -> bool:
    """Whether the rows are so few that one of so many columns of noise might well put these classes in order."""
    arrangements = math.lgamma(sizes.sum() + 1) - sum(math.lgamma(size + 1) for size in sizes)
    return arrangements - math.lgamma(len(sizes) + 1) < math.log(candidates / FALSE_ALARMS)


def _order(x: Floats, y: Floats, classes: bool, candidates: int) -> float:
    """How well neighbours in `x` agree on `y`: 0 as by chance, and 1 where `y` is sorted."""
    y = y[np.argsort(x, kind="stable")]
    _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    if len(y) < 2 * FEWEST_ROWS or len(sizes) < 2 or (classes and _sorted_by_chance(sizes, candidates)):
        return 0.0
    if classes:
        changes, by_chance = float((np.diff(codes) != 0).sum()), len(y) - float(sizes @ sizes) / len(y)
        least = len(sizes) - 1.0
    else:
        ranked = ranks(y)
        changes, by_chance = float((np.diff(ranked) ** 2).sum()), 2 * len(y) * float(ranked.var())
        least = 0.0
    return 1 - (changes - least) / (by_chance - least) if by_chance - least >= FEWEST_ROWS / 2 else 0.0


def _is_numbering(x: Floats) -> bool:
    """Whether these are whole numbers that hardly repeat, though measurements so close together often would."""
    steps = np.diff(np.sort(x))
    if (x != np.floor(x)).any() or np.abs(x).max() >= 2**53 or not steps.any():
        return False
    apart = steps[steps > 0].astype(np.int64)
    expected = len(x) / (3 * np.median(apart) / np.gcd.reduce(apart))
    return bool(expected >= FEWEST_ROWS and len(steps) - len(apart) <= expected / 10)


def _share_by_absence(data: Dataset) -> Floats:
    """For each column of the target, how much of its variance each encoded column explains by being missing."""
    profile, weights = data.profile, data.rows.condensed.weights
    gappy = np.minimum(profile.count, len(data.rows) - profile.count) >= FEWEST_ROWS / 2
    if not gappy.any():
        return np.zeros_like(profile.target_mean)
    y = data.rows.condensed.target.matrix()
    mean = np.average(y, axis=0, weights=weights)
    between = ratio(profile.weight, data.rows.weight - profile.weight) * (profile.target_mean - mean[:, None]) ** 2
    return ratio(between * gappy, np.average((y - mean) ** 2, axis=0, weights=weights)[:, None])


def _by_absence(data: Dataset, target: str) -> Iterator[Leak]:
    if data.target.classes > 2:
        return
    share = data.layout.largest(_share_by_absence(data)[-1])
    for column in np.flatnonzero(share >= NEARLY_ALL):
        yield data.columns[column], f"almost gives {target} by being missing, which explains {share[column]:.1%} of it"


def _summed(data: Dataset, target: str) -> Iterator[Leak]:
    """The columns of which the target is an exact linear combination."""
    width = data.layout.width
    # Numbered classes are tried as the numbers that they are.
    classes = (data.target.record and data.target.record.classes) or []
    if len(classes) > 2 and isinstance(classes[0], str):
        return
    if len(data.rows) <= 2 * width or width > WIDEST_COMBINATION or not data.full_form:
        return
    system = least_squares(data, standardize=True)
    mix = np.array(classes if len(classes) > 2 else np.eye(len(system.yy))[0], dtype=np.float64)
    xy, yy = system.xy @ mix, float(mix @ system.yy @ mix)
    values, vectors = system.spectrum()
    coefficients = vectors @ (vectors.T @ xy / values)
    if yy - coefficients @ xy > EXACT * yy:
        return
    parts = [data.columns[at] for at in np.flatnonzero(data.layout.largest(np.abs(coefficients)) > 1e-3 * np.sqrt(yy))]
    for name in parts if len(parts) > 1 else ():
        others = listed((other for other in parts if other != name), 4)
        yield name, f"gives {target} exactly, in a linear combination with {others}"
