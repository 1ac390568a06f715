"""Name kept columns that predict a protected one."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
import scipy.special

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.targets.base import sorted_codes
from featsift.errors import quoted
from featsift.findings import Finding
from featsift.replay.encoding import as_floats, as_levels, column_type
from featsift.schemas.spec import Spec
from featsift.statistics.ties import ranks
from featsift.validation.answers import giving_a_role
from featsift.validation.explained import beyond_chance, share_between
from featsift.validation.findings.suspects import MOST_SUSPECTS, read, sample

# The least strength that is reported, on the scale of a correlation.
CLEAR = 0.4
# How often a run may name one by chance, over all its pairs of columns.
FALSE_ALARMS = 0.005
MOST_BINS, PROTECTED_BINS, PROTECTED_LEVELS = 32, 4, 20
# A level with fewer rows than this is pooled with the other rare ones, since it would predict anything.
FEWEST_ROWS = 5


def find_proxies(data: Dataset, spec: Spec, selected: Sequence[str]) -> list[Finding]:
    """`data` is the validated table, and `selected` are the columns of it that the run keeps."""
    protected = [name for name in spec.columns.protected if column_type(data.table.schema[name]) != "nested"]
    names = sorted(name for name in selected if column_type(data.table.schema[name]) != "nested")
    categorical, found = data.categorical.union(spec.columns.categorical), []
    for hidden in protected:
        rows = _independent_rows(data, hidden)
        if len(rows) < 4 * FEWEST_ROWS:
            continue
        aspects = _aspects(read(data, [hidden], rows).to_series(), hidden in categorical)
        weights = data.rows.take(rows).weights_or_ones
        level = FALSE_ALARMS / max(len(protected) * len(names) * len(aspects), 1)
        for start in range(0, len(names), MOST_SUSPECTS):
            for column in read(data, names[start : start + MOST_SUSPECTS], rows):
                bins = _bins(column, column.name in categorical, min(MOST_BINS, round(len(rows) ** 0.4)))
                strength = max((_strength(bins, aspect, weights, level) for aspect in aspects), default=0.0)
                if strength >= CLEAR:
                    found.append((column.name, hidden, strength))
    findings = []
    for name, hidden, strength in sorted(found, key=lambda one: -one[2]):
        message = (
            f"{quoted(name)} is kept, and predicts the protected column {quoted(hidden)} with a strength of "
            f"{strength:.2f}, where 0 is not at all and 1 is exactly."
        )
        answers = giving_a_role(spec, name, ignore="To select without it")
        findings.append(Finding(code="proxy", kind="information", column=name, message=message, answers=answers))
    return findings


def _independent_rows(data: Dataset, hidden: str) -> Ints:
    """A sample of the rows that have the protected value. Those of a group that share it count only once."""
    rows = sample(data)
    labels = as_levels(read(data, [hidden], rows).to_series())
    rows, labels = rows.compress(labels.is_not_null().to_numpy()), labels.drop_nulls()
    if (units := data.rows.units) is None or not len(rows):
        return rows
    return rows.take(np.sort(np.unique([units[rows], sorted_codes(labels)], axis=1, return_index=True)[1]))


def _aspects(column: pl.Series, is_category: bool) -> list[Floats]:
    """What could be predicted of a protected column: each of its levels, or a number's rank and each quarter of it."""
    bins = _bins(column, is_category, PROTECTED_BINS)
    sizes = np.bincount(bins)
    commonest = np.argsort(-sizes, kind="stable")[: 1 if len(sizes) == 2 else PROTECTED_LEVELS]
    found = [(bins == one) * 1.0 for one in commonest if FEWEST_ROWS <= sizes[one] <= len(bins) - FEWEST_ROWS]
    is_number = not is_category and column_type(column.dtype) != "text" and len(sizes) > 2
    return [*found, ranks(as_floats(column), None)] if is_number else found


def _bins(column: pl.Series, is_category: bool, most: int) -> Ints:
    """A code for each level, or for each of `most` ranges of a number. Missing values have one of their own."""
    if is_category or column_type(column.dtype) == "text":
        codes = as_levels(column).rank("dense").fill_null(0).to_numpy().astype(np.intp)
    else:
        values = as_floats(column)
        known = values[~np.isnan(values)]
        edges = np.unique(known)
        if len(edges) > most:
            edges = np.unique(np.quantile(known, np.arange(1, most) / most, method="lower"))
            # A value that fills a range by itself, as 0 often does, is kept apart from its neighbours on both sides.
            common = edges[[np.count_nonzero(known == edge) > len(known) / most for edge in edges]]
            edges = np.union1d(edges, np.nextafter(common, -np.inf))
        codes = np.where(np.isnan(values), 0, np.searchsorted(edges, values) + 1)
    return np.unique(np.where(np.bincount(codes)[codes] < FEWEST_ROWS, -1, codes), return_inverse=True)[1]


def _strength(bins: Ints, aspect: Floats, weights: Floats, level: float) -> float:
    """The correlation ratio, corrected for the number of bins, or 0 where chance could explain it."""
    sets, rows = int(bins.max()) + 1, float(weights.sum() ** 2 / (weights @ weights))
    share = share_between(bins, aspect, weights)
    if (strength := math.sqrt(beyond_chance(share, sets, rows))) < CLEAR:
        return 0.0
    if not np.isin(aspect, (0, 1)).all():
        return strength * float(scipy.special.betainc((rows - sets) / 2, (sets - 1) / 2, 1 - share) <= level)
    # The F test is far too bold for a rare level, so a level is judged by the likelihood ratio (the G test).
    table = np.stack([np.bincount(bins, weights * side) for side in (aspect, 1 - aspect)]) * rows / weights.sum()
    statistic = 2 * scipy.special.rel_entr(table, np.outer(table.sum(axis=1), table.sum(axis=0)) / rows).sum()
    return strength * float(scipy.special.chdtrc(sets - 1, statistic) <= level)
