"""Compare rows with a reference, and report the changes that are both too large to ignore and beyond chance.

Every comparison is of two shares: the rows that are missing, that lie below an edge, or that hold a level.
Ordinary drift is information. A column that is broken is a question, which stops `apply`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from featsift.errors import listed, quoted
from featsift.findings import Finding, FindingKind
from featsift.replay.encoding import NUMERIC_TYPES, as_floats, column_type
from featsift.replay.privacy import LEAST_NAMED_SHARE, MOST_NAMED_LEVELS
from featsift.replay.reference import (
    FEWEST_ROWS_TO_NAME,
    ColumnReference,
    Reference,
    digest,
    label_counts,
    sorted_numbers,
)

# The chance that a table of more of the same data raises any warning at all.
FALSE_ALARMS = 0.001
# In Cohen's h. 0.2 is the step from 50% to 60%, from 1% to 4% or from none to 1%; 0.1 is from none to 0.25%.
LEAST_CHANGE, LEAST_UNSEEN = 0.2, 0.1
# Each column's missing values, unseen levels and distribution share the chance of a false alarm equally.
_CHECKS_PER_COLUMN = 3
# A column is broken where its share of rows that have a value, or a familiar one, falls below this part of what it was.
LEAST_PRESENT, LEAST_FAMILIAR = 0.1, 0.5


class _Share(NamedTuple):
    hits: int
    rows: int

    @property
    def value(self) -> float:
        return min(self.hits / self.rows, 1.0)

    def __str__(self) -> str:
        percent = 100 * self.value
        return f"{percent:.2g}%" if percent < 10 else f"{percent:.0f}%"


@dataclass(frozen=True)
class _Judge:
    columns: int
    design_effect: float

    def change(self, before: _Share, after: _Share, among: int = 1, least: float = LEAST_CHANGE) -> float:
        """Cohen's h, negative for a fall, or 0 if it is small or could be chance. It is one of `among` comparisons."""
        size = 2 * (math.asin(math.sqrt(after.value)) - math.asin(math.sqrt(before.value)))
        if abs(size) < least:
            return 0.0
        # Two samples of one population give a log-likelihood ratio above x with a chance of about exp(-x) at most.
        # Unlike a normal approximation, that holds for a handful of rows and for shares near 0.
        pooled = _Share(before.hits + after.hits, before.rows + after.rows)
        evidence = (_log_likelihood(before) + _log_likelihood(after) - _log_likelihood(pooled)) / self.design_effect
        return size if evidence > math.log(self.columns * _CHECKS_PER_COLUMN * among / FALSE_ALARMS) else 0.0


def _kind(before: _Share, after: _Share, least: float) -> FindingKind:
    """From the shares of rows that are missing or unfamiliar."""
    return "question" if 1 - after.value < least * (1 - before.value) else "information"


def _log_likelihood(share: _Share) -> float:
    return sum(count * math.log(count / share.rows) for count in (share.hits, share.rows - share.hits) if count > 0)


def compare(reference: Reference, sample: pl.DataFrame, source: str) -> Iterator[Finding]:
    """For each of the reference's columns that the sample has. `source` says what the reference was made from."""
    names = set(sample.columns) if sample.height else set()
    for name, expected in reference.columns.items():
        if name not in names:
            continue
        column, judge = sample.get_column(name), _Judge(len(reference.columns), expected.design_effect or 1.0)
        before = _Share(expected.missing or 0, reference.rows)
        after = _Share(_missing(column), len(column))
        if expected.missing is not None and judge.change(before, after) > 0:
            yield Finding(
                code="more_missing",
                kind=_kind(before, after, LEAST_PRESENT),
                column=name,
                message=f"{quoted(name)} is missing in {after} of the rows, against {before} in {source}.",
            )
        if before.value == 1 or after.value == 1:
            continue
        rows, kind = before.rows - before.hits, column_type(column.dtype)
        if expected.levels is not None and kind != "nested":
            yield from _compare_labels(column, expected, rows, judge, source)
        elif expected.edges and expected.counts and kind in NUMERIC_TYPES:
            yield from _compare_numbers(column, expected.edges, expected.counts, rows, judge, source)
        elif expected.edges:
            yield Finding(
                code="drifted",
                kind="information",
                column=name,
                message=f"{quoted(name)} is {kind}, but held numbers in {source}.",
            )


def _missing(column: pl.Series) -> int:
    # In NumPy, since a Polars query for each of 50,000 columns would take seconds.
    return int(np.count_nonzero(np.isnan(as_floats(column)))) if column.dtype.is_float() else column.null_count()


def _compare_numbers(
    column: pl.Series, edges: list[float], counts: list[int], rows: int, judge: _Judge, source: str
) -> Iterator[Finding]:
    values = sorted_numbers(column)
    low, high = values.searchsorted([edges[0], edges[-1]]).tolist()
    before, after = _Share(counts[0] + counts[-1], rows), _Share(low + len(values) - high, len(values))
    if _kind(before, after, LEAST_FAMILIAR) == "question" and judge.change(before, after, len(edges)):
        message = (
            f"{quoted(column.name)} is outside {edges[0]:,.15g} to {edges[-1]:,.15g} in {after} of the rows, "
            f"against {before} in {source}."
        )
        yield Finding(code="drifted", kind="question", column=column.name, message=message)
        return
    below = [
        (edge, _Share(old, rows), _Share(new, len(values)))
        for edge, old, new in zip(edges, accumulate(counts), values.searchsorted(edges).tolist(), strict=False)
    ]
    changes = [judge.change(before, after, len(edges)) for _, before, after in below]
    if largest := max(changes, key=abs):
        edge, *shares = below[changes.index(largest)]
        before, after = shares if largest > 0 else (_Share(one.rows - one.hits, one.rows) for one in shares)
        where = f"{'below' if largest > 0 else 'above'} {edge:,.15g}"
        message = f"{quoted(column.name)} is {where} in {after} of the rows, against {before} in {source}."
        yield Finding(code="drifted", kind="information", column=column.name, message=message)


def _compare_labels(
    column: pl.Series, expected: ColumnReference, rows: int, judge: _Judge, source: str
) -> Iterator[Finding]:
    found, name, levels = label_counts(column), column.name, expected.levels or []
    total, digests, named = sum(found.values()), expected.known_digests, set(levels)
    unseen = [level for level in found if level not in named and digest(level) not in digests]
    shown = set(found) | named
    if expected.level_count + len(unseen) > MOST_NAMED_LEVELS:
        least = max(LEAST_NAMED_SHARE * total, FEWEST_ROWS_TO_NAME)
        shown = {level for level in found if found[level] >= least}
    before, after = _Share(expected.unseen or 0, rows), _Share(sum(found[level] for level in unseen), total)
    if judge.change(before, after, least=LEAST_UNSEEN) > 0:
        examples = [level[:60] for level in unseen if level in shown]
        message = f"{quoted(name)} has a level that was not seen in {source} in {after} of the rows"
        message += f": {listed(examples, 3)}." if examples else "."
        yield Finding(code="unseen_level", kind=_kind(before, after, LEAST_FAMILIAR), column=name, message=message)
        if after.value > 0.01:
            return  # The new levels took their rows from the known ones, which needs no second warning.
    if expected.counts is None:
        return
    counts = dict(zip(levels, expected.counts, strict=True))
    # A level that is not named had at most this many rows, so it can be seen to grow but not to shrink.
    at_most = expected.most_unnamed or 0
    # The named levels are the luckiest of all those seen, so all of them count as comparisons.
    among = len(levels) + len(digests) + (expected.unseen or 0) + 1
    changes = {}
    for level in [*levels, *[level for level in found if level not in named][:1]]:
        before, after = _Share(counts.get(level, at_most), rows), _Share(found.get(level, 0), total)
        if (change := judge.change(before, after, among)) > 0 or (change and level in named):
            was = before if level in named else f"at most {before}"
            # A level that was common enough to be named in training may be named as it fades.
            was_common = level in named and before.value >= LEAST_NAMED_SHARE
            value = quoted(level[:60]) if level in shown or was_common else "one rare level"
            message = f"{quoted(name)} is {value} in {after} of the rows, against {was} in {source}."
            changes[message] = abs(change)
    if changes:
        yield Finding(code="drifted", kind="information", column=name, message=max(changes, key=changes.__getitem__))
