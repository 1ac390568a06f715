"""Find a date column on which the target depends, however the file is sorted."""

import re
from collections.abc import Collection, Sequence
from datetime import date

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.targets.outcomes import PlainOutcome, outcomes
from featsift.errors import quoted
from featsift.findings import Finding
from featsift.models.target_statistics import label_codes
from featsift.replay.date_parts import as_moments
from featsift.schemas.spec import Spec
from featsift.validation.answers import giving_a_role
from featsift.validation.explained import as_series, determines, explained_by, in_ranges, within_sets
from featsift.validation.findings.suspects import excerpt, label_columns, read, sample

FEWEST_ROWS, FEWEST_TIMES, MOST_DATES = 40, 6, 20
# A date that orders the rows is on nearly all of them.
LEAST_PRESENT = 0.9
PERIODS = 20
# The target depends on a date that explains this share of it, and whose evidence is beyond these.
LEAST_SHARE, BY_CHANCE, LEAST_Z = 0.02, 1e-4, 4.5
# A date that explains this much of a class only sorts the table by it.
SORTING_SHARE = 0.9
# Spreadsheets and libraries put a bare time of day on one of these days.
NO_DAY = [date(1899, 12, 30), date(1899, 12, 31), date(1900, 1, 1), date(1904, 1, 1), date(1970, 1, 1)]
# A date of birth says how old someone is, and not when the row arose. Nothing but its name can tell the two apart.
BIRTH = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])", re.IGNORECASE)


def find_time_order(data: Dataset, spec: Spec, leaks: Collection[str]) -> Finding | None:
    """The finding's column is the date on which the target depends most."""
    schema = data.table.schema
    set_aside = [name for name in (*spec.columns.ids, *spec.columns.ignore) if schema[name] in (pl.Date, pl.Datetime)]
    names = [
        name
        for name in (*data.dates, *sorted(set_aside))
        if schema[name] != pl.Time and name not in data.known and name not in leaks and not BIRTH.search(name)
    ]
    if not names:
        return None
    seen = excerpt(data)
    # Shuffled, so that the file's order cannot decide among the rows of one date.
    rows = sample(seen)
    shuffle = np.random.default_rng(data.seed).permutation(len(rows))
    # Where whole groups are held out, a series within one of them can no longer flatter the score.
    panels = read(seen, [] if data.rows.is_grouped else label_columns(data, spec, fewest_levels=2), rows)
    keys = [label_codes(column)[shuffle] for column in panels]
    subjects = (
        keys if seen.rows.groups is None else [np.unique(seen.rows.groups[rows[shuffle]], return_inverse=True)[1]]
    )
    found = []
    for column in read(seen, names[:MOST_DATES], rows):
        moments = as_moments(column, None)
        if moments.dt.date().drop_nulls().is_in(NO_DAY).all():
            continue
        times = label_codes(moments.dt.epoch("us"))[shuffle]
        dated = (times > 0) & _each_subject_once(times, subjects)
        if np.mean(times > 0) < LEAST_PRESENT or dated.sum() < FEWEST_ROWS or times.max() < FEWEST_TIMES:
            continue
        for outcome in outcomes(seen.target):
            own = PlainOutcome(outcome.column, outcome.words, outcome.target.take(rows[shuffle][dated]))
            found.append((_dependence(own, times[dated], [key[dated] for key in keys]), column.name, outcome.words))
    share, name, target = max(found, default=(0.0, "", ""))
    if share < LEAST_SHARE:
        return None
    message = (
        f"{target} depends on {quoted(name)}: rows that are near in time share {share:.0%} of its variation. "
        "The folds therefore train on the past only."
    )
    answers = giving_a_role(spec, name, known="If you will predict for these same dates")
    return Finding(code="ordered_rows", kind="handled", column=name, message=message, answers=answers)


def _each_subject_once(times: Ints, keys: Sequence[Ints]) -> Mask:
    """All rows, unless the date belongs to a subject, as that of joining does. Its rows would all be neighbours."""
    for key in keys:
        first = np.unique(key, return_index=True)[1]
        if FEWEST_ROWS <= len(first) <= len(key) / 2 and determines(key, times):
            return np.isin(np.arange(len(key)), first)
    return np.ones(len(times), dtype=bool)


def _dependence(outcome: PlainOutcome, times: Ints, keys: Sequence[Ints]) -> float:
    """The larger of what periods explain, and of what neighbours in time share, overall or within one key's levels."""
    if outcome.target.is_constant:
        return 0.0
    series = as_series(outcome.target)
    share, p_value = explained_by(in_ranges(times, min(PERIODS, len(times) // 10)), series)
    if share >= SORTING_SHARE and outcome.target.codes is not None:
        return 0.0
    by_time = np.argsort(times, kind="stable")
    series = [one[by_time] for one in series]
    levels = [np.zeros(len(times), dtype=np.intp), *(key[by_time] for key in keys)]
    return max(share * (p_value < BY_CHANCE), *(_shared_by_neighbours(series, key) for key in levels))


def _shared_by_neighbours(series: Sequence[Floats], key: Ints) -> float:
    """The correlation of each row with the one before it of the same level, where that is beyond chance.

    Each level's own mean is taken out first, or subjects that merely differ would look like series.
    """
    order = np.argsort(key, kind="stable")
    key = key[order]
    follows, products, squares = key[1:] == key[:-1], [], 0.0
    for values in (one[order] for one in series):
        residuals = within_sets(key, values)
        products.append((residuals[1:] * residuals[:-1])[follows])
        squares += float(residuals @ residuals)
    by_pair = np.sum(products, axis=0)
    return float(by_pair.sum() / squares) if by_pair.sum() > LEAST_Z * np.sqrt(by_pair @ by_pair) else 0.0
