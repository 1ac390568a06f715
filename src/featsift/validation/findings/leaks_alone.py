"""The ways in which one column gives a plain number or class away: by its values, by being missing, or in part."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.association import with_target
from featsift.errors import quoted
from featsift.models.target_statistics import label_codes
from featsift.replay.encoding import as_floats, column_type
from featsift.replay.privacy import may_be_named
from featsift.statistics.centred import ratio
from featsift.statistics.ties import ranks
from featsift.validation.explained import means_by
from featsift.validation.findings.leaks_combined import linear_combination
from featsift.validation.findings.suspects import Leak, excerpt, read, sample, suspects
from featsift.validation.unusable import may_be_ages_or_years

NEARLY_ALL = 0.98
# A copy of a yes/no target that is wrong on one row in 50 explains only 92% of it.
NEARLY_ALL_FOR_A_FLAG = 0.9
FEWEST_ROWS = 10
# A curved or stepped leak still shows some plain correlation, so only the strongest columns are sorted.
SORTED_COLUMNS, SORTED_STRENGTH = 10, 0.3
# The distinct values, each counted once, must be this well in order too.
DISTINCT_ORDER = 0.9
# How often a table may have a column that sorts its classes by chance.
FALSE_ALARMS = 0.002
# The share of one class that a partial leak marks: by being present, as a flag or small count, or in any other way.
PRESENT_COVER, FLAG_COVER, OTHER_COVER = 0.2, 0.7, 0.4
MOST_COUNTS = 30
# It marks the other classes' rows at most this often, as a share of how often it marks that class's.
STRAY_SHARE = 0.01
PARTIAL_COLUMNS, PARTIAL_STRENGTH = 20, 0.2
# A column that leaves more than the first share of a number is a cause, if the others leave under the second of that.
LEFT_BY_A_CAUSE, LEFT_BY_THE_OTHERS = 0.005, 0.1
# Neighbouring bands of a number lie at most this many of its standard deviations apart.
BAND_GAP = 0.05
# The value that stands for "no mark" must tell something: its class has at least this share of the rows that hold it.
USUAL_SHARE = 0.25


def by_value(data: Dataset, target: str, candidates: int) -> Iterator[Leak]:
    """`candidates` counts the columns that could have done so by chance."""
    found = with_target(data)
    enough = found.count >= max(FEWEST_ROWS, len(data.rows) / 10)
    # A column may single out one class of many; that is not the whole target.
    share = found.share * ratio(np.minimum(found.column_freedom, found.target_freedom), found.target_freedom)
    enough &= ~_is_main_cause(data, share)
    is_yes_or_no = (data.target.classes == 2) & (found.column_freedom == 1) & (_is_flag(data) | data.layout.categorical)
    leaks = enough & (share >= np.where(is_yes_or_no, NEARLY_ALL_FOR_A_FLAG, NEARLY_ALL))
    codes = None if data.rows.is_streamed else data.target.codes
    if codes is not None and _sorted_by_chance(np.bincount(codes), candidates):
        leaks &= ~_is_flag(data) & ~data.layout.categorical
    for column in np.flatnonzero(leaks):
        yield data.columns[column], f"almost gives {target} by itself: it explains {share[column]:.1%} of it"
    strong = enough & ~leaks & ~data.layout.categorical & (found.strength >= SORTED_STRENGTH)
    if not strong.any():
        return
    seen = excerpt(data)
    rows, is_class = sample(seen), seen.target.codes is not None
    # Shuffled, so that the file's order cannot make tied values look sorted.
    shuffle = np.random.default_rng(data.seed).permutation(len(rows))
    for values in read(seen, _strongest(data, found.strength * strong, SORTED_COLUMNS), rows):
        x, y = as_floats(values)[shuffle], seen.target.values[rows[shuffle]]
        x, y, strength = x[~np.isnan(x)], y[~np.isnan(x)], found.strength[data.layout.index[values.name]]
        if len(x) < 2 * FEWEST_ROWS:
            continue
        # A series moves little from one moment to the next, so sorting by time seems to put it in order too.
        is_time = not is_class and (np.diff(as_floats(values)) >= 0).all()
        if is_time and abs(np.corrcoef(ranks(x), ranks(y))[0, 1]) < NEARLY_ALL:
            continue
        is_measure = may_be_ages_or_years(x.min(), x.max()) and (x.min() > 1 or not is_class)
        if (order := _order(x, y, is_class, candidates)) >= NEARLY_ALL:
            yield values.name, f"almost gives {target} by itself: sorting by it puts {order:.1%} of that in order"
        elif not is_measure and _is_numbering(x) and len(x) * strength**2 >= 15 + 2 * data.target.width:
            yield values.name, f"numbers the rows like an id, yet has a correlation of {strength:.2f} with {target}"


def as_bands(data: Dataset, target: str, candidates: int) -> Iterator[Leak]:
    """Columns whose levels are ranges of a number: a price band beside the price."""
    if data.target.has_indicators:
        return
    strength = with_target(data).strength
    if not (names := _strongest(data, strength * (strength >= SORTED_STRENGTH), SORTED_COLUMNS)):
        return
    seen = excerpt(data)
    rows = sample(seen)
    # Shuffled, so that the file's order cannot make tied values look sorted.
    order = np.random.default_rng(data.seed).permutation(len(rows))
    order = order[np.argsort(seen.target.values[rows[order]], kind="stable")]
    y = seen.target.values[rows[order]]
    for column in read(seen, names, rows):
        codes = label_codes(column)[order]
        codes, steps = codes[codes > 0], np.diff(y[codes > 0])
        sizes, cuts = np.unique(codes, return_counts=True)[1], np.flatnonzero(np.diff(codes))
        if len(cuts) != len(sizes) - 1 or not 1 < len(sizes) <= MOST_COUNTS or _sorted_by_chance(sizes, candidates):
            continue
        # A strong cause may also keep its levels apart, but it leaves room between them.
        if np.median(steps[cuts]) <= max(BAND_GAP * y.std(), np.min(steps, where=steps > 0, initial=np.inf)):
            yield column.name, f"divides {target} into {len(sizes)} ranges that do not overlap, as if made from it"


def _is_main_cause(data: Dataset, share: Floats) -> Mask:
    """What a copy of the target gets wrong is noise. What its main cause leaves, the lesser causes explain."""
    main = share >= NEARLY_ALL
    if data.target.has_indicators or main.sum() != 1 or (left := 1 - share.max()) < LEFT_BY_A_CAUSE:
        return np.zeros_like(main)
    return main if linear_combination(data)[1] < LEFT_BY_THE_OTHERS * left else np.zeros_like(main)


def _strongest(data: Dataset, strength: Floats, count: int) -> list[str]:
    """A known column is not read, but keeps its place, so that answering for it cannot bring up another."""
    return [name for name in suspects(data, strength)[:count] if name not in data.known]


def _is_flag(data: Dataset) -> Mask:
    profile, first = data.profile, data.layout.starts
    return np.isclose(profile.variance, (profile.high - profile.mean) * (profile.mean - profile.low), atol=0)[first]


def _sorted_by_chance(sizes: Ints, candidates: int) -> bool:
    """Whether the rows are so few that one of so many columns of noise might well put these classes in order."""
    arrangements = math.lgamma(sizes.sum() + 1) - sum(math.lgamma(size + 1) for size in sizes)
    return arrangements - math.lgamma(len(sizes) + 1) < math.log(candidates / FALSE_ALARMS)


def _order(x: Floats, y: Floats, is_class: bool, candidates: int) -> float:
    """How well neighbours in `x` agree on `y`: 0 as by chance, and 1 where `y` is sorted."""
    by_x = np.argsort(x, kind="stable")
    x, y = x[by_x], y[by_x]
    sizes = np.unique(y, return_counts=True)[1]
    if len(sizes) < 2 or (is_class and _sorted_by_chance(sizes, candidates)):
        return 0.0
    if (order := _agreement(y, is_class, FEWEST_ROWS / 2)) < NEARLY_ALL:
        return order
    # A steady trait of a few subjects puts each one's rows side by side, but leaves the subjects in no order.
    _, starts, value_of_row, repeats = np.unique(x, return_index=True, return_inverse=True, return_counts=True)
    once = y[starts + repeats // 2] if is_class else means_by(value_of_row, ranks(y), np.ones(len(y)))[1]
    return order if _agreement(once, is_class, fewest_changes=0) >= DISTINCT_ORDER else 0.0


def _agreement(y: Floats, is_class: bool, fewest_changes: float) -> float:
    """From how much `y` changes from each value to the next. Chance must give `fewest_changes` more than sorting."""
    if is_class:
        sizes = np.unique(y, return_counts=True)[1]
        changes, least = float(np.count_nonzero(np.diff(y))), len(sizes) - 1.0
        by_chance = len(y) - sizes @ sizes / len(y)
    else:
        ranked = ranks(y)
        changes, least = (float((np.diff(one) ** 2).sum()) for one in (ranked, np.sort(ranked)))
        by_chance = 2 * len(y) * ranked.var()
    if by_chance - least < fewest_changes:
        return 0.0
    return 1.0 if changes <= least else float(1 - (changes - least) / max(by_chance - least, 1e-12))


def _is_numbering(x: Floats) -> bool:
    """Whether these are whole numbers that hardly repeat, though measurements so close together often would."""
    steps = np.diff(np.sort(x))
    if (x != np.floor(x)).any() or np.abs(x).max() >= 2**53 or not steps.any():
        return False
    apart = steps[steps > 0].astype(np.int64)
    expected = len(x) / (3 * np.median(apart) / np.gcd.reduce(apart))
    return bool(expected >= FEWEST_ROWS and len(steps) - len(apart) <= expected / 10)


def share_by_absence(data: Dataset) -> Floats:
    """For each column of the target, how much of its variance each encoded column explains by being missing."""
    profile, weights = data.profile, data.rows.condensed.weights
    gappy = np.minimum(profile.count, len(data.rows) - profile.count) >= FEWEST_ROWS / 2
    if not gappy.any():
        return np.zeros_like(profile.target_mean)
    y = data.rows.condensed.target.matrix()
    mean = np.average(y, axis=0, weights=weights)
    between = ratio(profile.weight, data.rows.weight - profile.weight) * (profile.target_mean - mean[:, None]) ** 2
    return ratio(between * gappy, np.average((y - mean) ** 2, axis=0, weights=weights)[:, None])


def by_absence(data: Dataset, target: str) -> Iterator[Leak]:
    if data.target.classes > 2:
        return
    share = data.layout.largest(share_by_absence(data)[-1])
    for column in np.flatnonzero(share >= NEARLY_ALL):
        yield data.columns[column], f"almost gives {target} by being missing, which explains {share[column]:.1%} of it"


def in_one_class(data: Dataset, target: str) -> Iterator[Leak]:
    """Columns that have the same value, or none, on all rows but those of one class: a fee that only leavers pay."""
    if not data.target.has_indicators:
        return
    profile, layout = data.profile, data.layout
    # Of several classes, a sound measurement may well single one out, so there only a blank counts.
    may_be_plain = (layout.categorical | (profile.low * profile.high == 0)[layout.starts]) & (data.target.classes == 2)
    has_blanks = layout.categorical | (profile.count[layout.starts] < len(data.rows))
    by_blanks = np.sqrt(layout.largest(share_by_absence(data).max(axis=0)))
    strength = np.maximum(with_target(data).strength * (may_be_plain | has_blanks), by_blanks)
    if not (names := _strongest(data, strength * (strength >= PARTIAL_STRENGTH), PARTIAL_COLUMNS)):
        return
    seen = excerpt(data)
    rows = sample(seen)
    classes = seen.target.values[rows]
    sizes = np.bincount(classes)
    for column in read(seen, names, rows):
        for how, marked, least_cover in _marks(column, classes, may_be_plain[layout.index[column.name]]):
            counts = np.bincount(classes[marked], minlength=len(sizes))
            own = int(ratio(1.0 * counts, 1.0 * sizes).argmax())
            cover, strays = counts[own] / sizes[own], (counts.sum() - counts[own]) / max(len(rows) - sizes[own], 1)
            # Beyond chance: the other classes have enough rows that many of them should have been marked.
            expected = min(counts.sum() * (1 - sizes[own] / len(rows)), counts[own])
            if (
                cover >= least_cover
                and strays <= STRAY_SHARE * cover
                and expected >= FEWEST_ROWS + math.log(len(data.columns))
            ):
                label = quoted(data.target.class_names[own]) if may_be_named(sizes)[own] else "one rare class"
                share = f"{counts[own]:,} of those {sizes[own]:,} rows, and {counts.sum() - counts[own]:,} others"
                yield column.name, f"{how} only where {target} is {label}: on {share}"
                break


def _marks(column: pl.Series, classes: Ints, may_be_plain: bool) -> Iterator[tuple[str, Mask, float]]:
    """Each way in which the column may mark rows: in words, the rows, and how much of a class they must cover."""
    codes = label_codes(column)
    yield "is present", codes > 0, PRESENT_COVER
    yield "is missing", codes == 0, OTHER_COVER
    is_flag = codes.max() <= (2 if column_type(column.dtype) == "text" else MOST_COUNTS)
    for other in np.unique(classes) if may_be_plain else ():
        usual = np.bincount(codes[classes == other]).argmax()
        if (classes[codes == usual] == other).mean() >= USUAL_SHARE:
            yield "differs from its usual value", (codes != usual) & (codes > 0), FLAG_COVER if is_flag else OTHER_COVER
