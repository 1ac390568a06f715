"""Warn of far values in a column of numbers: one that stands for missing, or a few that rule its variance."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import Batch, gather
from featsift.errors import counted, quoted
from featsift.findings import Finding
from featsift.replay.encoding import NUMERIC_TYPES, as_floats, column_type
from featsift.schemas.spec import Spec
from featsift.statistics.centred import ratio
from featsift.validation.findings.fixes import Fix, setting_aside
from featsift.validation.findings.suspects import excerpt, read, suspects

FEWEST_VALUES = 20

# Such as -1, 9, -99, 998, 999.9, 8888, and the ends of the integer types.
USUAL_CODE = re.compile(r"-1|-?9+(\.9+)?|-?9+[78]|-?(7{3,}|8{3,})|65535|-?3276[78]|-?214748364[78]|4294967295")
FEWEST_REPEATS, MOST_CODES = 3, 3
# A value that could well be a real one, such as 9 or 37.5, counts as a code only on this many rows and this share.
FEWEST_PLAUSIBLE, PLAUSIBLE_SHARE = 5, 0.005
FEWEST_SCALE_ROWS = 200
# A code lies this many times further from the other values than the last few of those lie from each other.
CODE_GAP, NEIGHBOURS = 3, 5

# Outliers are at most this share of the values, hold this share of the variance, and lie this many times further
# from the median than any other value.
OUTLIER_SHARE, OUTLIER_VARIANCE, OUTLIER_GAP = 0.02, 0.5, 4
# The weight of a tail is estimated from this many values, and is never taken for less than a normal one's.
TAIL_VALUES, FEWEST_TAIL_VALUES, LIGHTEST_TAIL = 50, 8, 0.15
# How often a table of columns with heavy (Pareto) tails may get a warning by chance.
FALSE_ALARMS = 0.02
# The farthest outlier holds at least one part in this many of the variance.
MOST_FARTHEST = 200


class _Coded(NamedTuple):
    codes: list[float]
    values: Floats  # all of the column's, sorted


def find_far_values(data: Dataset, spec: Spec) -> list[Finding]:
    labels = {part.record.name for part in data.target.parts if part.record and part.classes}
    targets = [
        name
        for name in spec.target_columns
        if name not in labels and column_type(data.table.schema[name]) in NUMERIC_TYPES
    ]
    tested = len(targets) + int((~data.layout.categorical).sum())
    coded, outliers = {}, []
    names = [*targets, *_suspects(data)]
    farthest = _farthest(data, names, spec.target_columns) if data.rows.is_streamed else {}
    for column in read(excerpt(data), names):
        values, far = as_floats(column), farthest.get(column.name)
        values = np.sort(values if far is None else np.concatenate([values[~np.isin(values, far)], far]))
        values = values[: np.searchsorted(values, np.nan)]  # NaN sorts last.
        if len(values) < FEWEST_VALUES:
            continue
        if found := [*_codes(values, 1), *_codes(values, -1)]:
            coded[column.name] = _Coded(found, values)
        elif warning := _outliers(column.name, values, len(values) * len(data.rows) / len(column), tested, spec):
            outliers.append(warning)
    return [*_sentinels(data, spec, coded), *sorted(outliers, key=lambda warning: str(warning.column))]


def _farthest(data: Dataset, names: Sequence[str], targets: Sequence[str]) -> dict[str, Floats]:
    """Of streamed rows, the values that each hold much of their column's variance. An excerpt would miss them."""
    rows, profile, limits = data.rows.condensed, data.profile, {}
    for name in names:
        if name in data.layout.index:
            at = data.layout.starts[data.layout.index[name]]
            limits[name] = profile.mean[at], np.sqrt(profile.variance[at] * len(data.rows) / MOST_FARTHEST)
        else:
            values = rows.target.values.reshape(len(rows), -1)[:, targets.index(name)]
            limits[name] = values.mean(), values.std() * np.sqrt(len(data.rows) / MOST_FARTHEST)
    if not limits:
        return {}
    return gather(
        data.table, names, data.rows, partial(_Beyond.of, limits), "looking for far values", len(names)
    ).values


@dataclass(frozen=True)
class _Beyond:
    values: dict[str, Floats]

    @staticmethod
    def of(limits: Mapping[str, tuple[float, float]], batch: Batch) -> "_Beyond":
        """`limits` has each column's centre, and the distance from it beyond which a value is kept."""
        columns = {name: as_floats(batch.frame[name]) for name in limits}
        return _Beyond({name: x[np.abs(x - limits[name][0]) > limits[name][1]] for name, x in columns.items()})

    def merge(self, other: "_Beyond") -> "_Beyond":
        return _Beyond({name: np.concatenate([mine, other.values[name]]) for name, mine in self.values.items()})


def _sentinels(data: Dataset, spec: Spec, coded: Mapping[str, _Coded]) -> Iterator[Finding]:
    """`input.null_values` is for all columns, so it is not offered for a small code that is a real value elsewhere."""
    if not coded:
        return
    profile, first = data.profile, data.layout.starts
    others = ~data.layout.categorical & np.array([name not in coded for name in data.columns])
    spans = [(profile.low[first][others], profile.high[first][others])]
    targets = read(excerpt(data), [name for name in spec.target_columns if data.table.schema[name].is_integer()])
    spans += [(as_floats(one).min(), as_floats(one).max()) for one in targets if one.name not in coded]
    safe = {
        code: abs(code) >= 100 or not any(np.any((low <= code) & (code <= high)) for low, high in spans)
        for _, one in sorted(coded.items())
        for code in one.codes
    }
    # `--set` replaces the list, so every warning gives every code.
    every = dict.fromkeys([*spec.input.null_values, *(_plain(code) for code in safe if safe[code])])
    null_values = [int(code) if re.fullmatch(r"-?[1-9]\d{,17}", code) else code for code in every]
    for name, one in sorted(coded.items()):
        real = one.values[~np.isin(one.values, one.codes)]
        count = len(one.values) - len(real)
        rows = f"{count:,} of {len(one.values):,} sampled rows" if data.rows.is_streamed else counted(count, "row")
        message = (
            f"{quoted(name)} is {' or '.join(map(_plain, one.codes))} on {rows}, and {_span(real)}. "
            "That looks like a code for missing."
        )
        fix: Fix = {"input.null_values": null_values}
        advice = "To read it as missing in every column, run with:"
        if not all(safe[code] for code in one.codes):
            sides = {"min": min(one.codes) < real[0], "max": max(one.codes) > real[-1]}
            limits = {"min": float(real[0]), "max": float(real[-1])}
            rules = {key: limit for key, limit in limits.items() if sides[key]}
            fix = setting_aside(spec, name, rules, count / len(one.values))
            advice = "Other columns may hold that value, so blank it in the file. Or to set those rows aside, run with:"
        yield Finding(code="sentinel", column=name, message=f"{message} {advice}", fix=fix)


def _suspects(data: Dataset) -> list[str]:
    """The columns whose range, mean and variance leave room for an outlier or a code."""
    profile, first = data.profile, data.layout.starts
    low, high, mean, variance = (one[first] for one in (profile.low, profile.high, profile.mean, profile.variance))
    # This is 1 where every value lies at one end of the range or the other, and 1/3 where they are spread evenly.
    at_ends = ratio(variance, (high - mean) * (mean - low))
    is_flag = (at_ends > 1 - 1e-9) & (high - low <= 2)
    usable = ~data.layout.categorical & ~is_flag & (variance > 0) & (profile.count[first] >= FEWEST_VALUES)
    # The farthest value's squared z-score. The outliers that are looked for cannot give less than `least`.
    farthest = ratio(np.maximum(high - mean, mean - low) ** 2, variance)
    least = OUTLIER_VARIANCE / np.maximum(OUTLIER_SHARE, 3 / np.maximum(profile.count[first], 1))
    outlying = farthest * (farthest >= least) * (farthest >= profile.count[first] / MOST_FARTHEST)
    coded = at_ends * (at_ends > 0.5)
    for end in low, high:
        rounded = np.flatnonzero(usable & (np.abs(end) >= 1) & (np.round(end, 2) == end))
        ends, which = np.unique(end[rounded], return_inverse=True)
        usual = np.array([_is_usual(one) or (one < 0 and one % 10 == 0) for one in ends], dtype=bool)
        coded[rounded] += usual[which] * np.log1p(np.abs(end[rounded]))
    return list(dict.fromkeys([*suspects(data, outlying * usable), *suspects(data, coded * usable)]))


def _plain(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _is_usual(value: float) -> bool:
    return USUAL_CODE.fullmatch(f"{value:.7g}" if value % 1 else _plain(value)) is not None


def _codes(values: Floats, end: int) -> list[float]:
    """The codes at the low end of these sorted values where `end` is 1, or at the high end where it is -1."""
    # Both ends are real in a share, and in a flag whose gaps were filled with estimates.
    if (values[0], values[-1]) == (0, 1):
        return []
    if values[::end][0] != values[::end][1] and not _is_usual(values[::end][0]):
        return []
    distinct, counts = np.unique(values, return_counts=True)
    distinct, counts = distinct[::end], counts[::end]
    for size in range(1, min(MOST_CODES, len(distinct) - 2) + 1):
        codes, rest, repeats = distinct[:size], distinct[size:], int(counts[:size].sum())
        gap, steps = abs(rest[0] - codes[-1]), np.abs(np.diff(rest[: NEIGHBOURS + 1]))
        # Beside amounts in the thousands, -99 stands apart by its sign and not by its distance.
        apart = gap >= CODE_GAP * steps.max() or (end == 1 and codes[-1] <= -9 and rest[0] >= 0 and _is_usual(codes[0]))
        # Amounts are often 0 for most rows and far from it for the others.
        if repeats < FEWEST_REPEATS or 0 in codes or not apart:
            continue
        # How far the other values reach from their median towards the code.
        reach = abs(rest[0] - np.median(np.repeat(rest, counts[size:])))
        if _are_codes(codes, rest, reach, repeats, len(values)):
            return [float(code) for code in codes]
    return []


def _are_codes(codes: Floats, rest: Floats, reach: float, repeats: int, count: int) -> bool:
    """For repeated values beyond a gap. The less they look like codes, the more evidence it takes."""
    gap, outermost, many_others = abs(rest[0] - codes[-1]), codes[0], len(rest) > NEIGHBOURS
    often, only_negative = repeats >= max(FEWEST_PLAUSIBLE, PLAUSIBLE_SHARE * count), outermost < 0 <= rest[0]
    if not all(map(_is_usual, codes)):
        far = gap >= (reach if only_negative else OUTLIER_GAP * abs(rest[-1] - rest[0]))
        return bool(len(codes) == 1 and often and many_others and far)
    if outermost <= -9 or outermost >= 100:
        return bool(only_negative or gap >= reach)
    # These are -1, 9 and 99. A scale of ratings may end in -1 or 9, and a few rows may skip its last steps.
    unlike_a_scale = many_others if outermost < 0 else outermost > 9 or count >= max(FEWEST_SCALE_ROWS, 4 * repeats)
    return bool(often and unlike_a_scale and gap >= reach / 2)


def _span(others: Floats) -> str:
    return f"its other values run from {others[0]:.6g} to {others[-1]:.6g}"


def _outliers(name: str, values: Floats, rows: float, tested: int, spec: Spec) -> Finding | None:
    """`values` are sorted, and stand for so many rows. `tested` counts the columns that could have shown one."""
    median = values[len(values) // 2]
    most = max(3, int(OUTLIER_SHARE * len(values)))
    # The tail lies within the two ends, so the middle of a long column need not be sorted again.
    end = most + 6 * TAIL_VALUES
    farthest = np.abs((values if len(values) <= 2 * end else np.concatenate([values[:end], values[-end:]])) - median)
    farthest = np.sort(farthest[farthest > 0])[::-1]
    for count in _beyond_the_tail(farthest, most, tested):
        distance = np.abs(values - median)
        is_far = distance >= farthest[count - 1]
        far, others = values[is_far], values[~is_far]
        rest = rows - len(far)
        own = len(far) * (far.var() + rest / rows * (far.mean() - others.mean()) ** 2)
        share = own / (own + others.var() * rest)
        if share < OUTLIER_VARIANCE:
            continue
        # A round number between the outliers and the rest.
        reach = farthest[count] * 2
        digits = -int(np.floor(np.log10(reach / 2)))
        limits = {"min": median - reach, "max": median + reach}
        sides = {"min": far[0] < median, "max": far[-1] > median}
        rules = {key: round(float(limit), digits) for key, limit in limits.items() if sides[key]}
        message = (
            f"{quoted(name)} has {counted(count, 'far value')}, out to {values[distance.argmax()]:.6g}, with "
            f"{share:.1%} of its variance; {_span(others)}. Correlations and linear models see little else. "
            "To set such rows aside, run with:"
        )
        fix = setting_aside(spec, name, rules, count / len(values))
        return Finding(code="outlier", column=name, message=message, fix=fix)
    return None


def _beyond_the_tail(farthest: Floats, most: int, tested: int) -> Iterator[int]:
    """Each count of farthest values, largest first, that lie further out than the tail below them explains.

    In a Pareto tail, k times the log of the kth largest value over the next is exponential, with the same mean for
    every k. Hill's estimator takes that mean from the values below the gap, which gives the gap a p-value.
    """
    logs = np.log(farthest[: most + TAIL_VALUES + 1])
    gaps = -np.diff(logs)
    spacings = gaps * np.arange(1, len(logs))
    for count in np.flatnonzero(gaps[:most] >= np.log(OUTLIER_GAP))[::-1] + 1:
        # Only the outer fifth of the values are taken for the tail.
        below = spacings[count : count + min(TAIL_VALUES, max((len(farthest) - count) // 5, FEWEST_TAIL_VALUES))]
        if len(below) < FEWEST_TAIL_VALUES:
            continue
        chance = (1 + spacings[count - 1] / (len(below) * max(below.mean(), LIGHTEST_TAIL))) ** -len(below)
        # The shares 1 / (k (k + 1)) add up to 1 over all counts.
        if chance * count * (count + 1) * tested <= FALSE_ALARMS:
            yield int(count)
