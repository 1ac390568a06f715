"""Warn where neighbouring rows share their target, as in a time series or in the rows of one person."""

import math

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.association import with_target
from featsift.dataset.targets.base import sorted_codes
from featsift.dataset.targets.outcomes import PlainOutcome, outcomes
from featsift.errors import quoted
from featsift.findings import Finding
from featsift.replay.encoding import as_floats, column_type, present
from featsift.schemas.spec import Spec
from featsift.statistics.ties import ranks
from featsift.validation.findings.explained import beyond_chance, means_by, share_between
from featsift.validation.findings.suspects import MOST_SUSPECTS, SAMPLE_ROWS, read, suspects

# Order is judged on the first rows, since a random sample would have no neighbours.
HEAD = slice(SAMPLE_ROWS)
FEWEST_ROWS = 40
# A column follows the rows' order where it correlates this much with its own previous row.
SERIAL = 0.5
# A group column has at least this many values, or twice as many if it is text, and explains this much of the target.
FEWEST_GROUPS, ROWS_PER_GROUP, GROUP_SHARE = 8, 3, 0.7
LONG_LAG = 8


def find_row_order(data: Dataset, spec: Spec) -> list[Finding]:
    if data.rows.groups is not None or data.rows.time is not None or len(data.rows) < FEWEST_ROWS:
        return []
    for outcome in outcomes(data.target):
        head = outcome.target.take(HEAD)
        serial = _serial_classes(head.values) if head.classes else _serial(ranks(head.values, None))
        if serial < max(SERIAL, 4 / np.sqrt(len(head.values))):
            continue
        if warning := _grouped(data, spec, outcome) or _ordered(data, spec, outcome, serial):
            return [warning]
    return []


def _serial(values: Floats) -> float:
    """The correlation of each value with the one before it."""
    return float(1 - np.mean(np.diff(values) ** 2) / (2 * values.var())) if len(values) > 2 and values.var() else 0.0


def _serial_classes(codes: Ints) -> float:
    """The same for classes: how much rarer a change of class is than in shuffled rows."""
    by_chance = 1 - ((np.bincount(codes) / len(codes)) ** 2).sum()
    return float(1 - np.mean(np.diff(codes) != 0) / by_chance) if by_chance else 0.0


def _codes(column: pl.Series) -> Ints:
    """Each value's index among the sorted distinct values, or -1 where it is missing."""
    values = present(column)
    codes = np.full(len(values), -1, dtype=np.intp)
    codes[values.is_not_null().to_numpy()] = sorted_codes(values.drop_nulls())
    return codes


def _runs(codes: Ints) -> int:
    return 1 + int(np.count_nonzero(np.diff(codes)))


def _is_sorted(codes: Ints) -> bool:
    """Whether it only rises or only falls, apart from a rare step such as where two sorted files were joined."""
    steps = np.diff(codes[codes >= 0])
    fewer, more = sorted([np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)])
    return bool(more > 0 and fewer <= more // 50)


def _grouped(data: Dataset, spec: Spec, outcome: PlainOutcome) -> Finding | None:
    schema, target, found = data.table.schema, outcome.target.take(HEAD), []
    if _is_sorted(sorted_codes(pl.Series(target.values))):
        return None
    names = [name for name in data.columns if schema[name].is_integer() or name in data.categorical]
    values = target.matrix()[:, target.fitted_columns].T if target.classes else [ranks(target.values, None)]
    ones = np.ones(len(target.values))
    for column in read(data, sorted(spec.columns.ids) + names[:MOST_SUSPECTS], HEAD):
        if column_type(column.dtype) not in ("integer", "float", "text") or column.name in spec.columns.keep:
            continue
        codes = _codes(column)
        groups, is_text = int(codes.max()) + 1, column_type(column.dtype) == "text"
        in_runs = _runs(codes) <= min(1.2 * groups, len(codes) / ROWS_PER_GROUP)
        if codes.min() < 0 or groups < FEWEST_GROUPS * (1 + is_text) or not in_runs:
            continue
        share = beyond_chance(float(np.mean([share_between(codes, one, ones) for one in values])), groups, len(codes))
        # A file may be sorted by a true feature. The target then changes smoothly from each value of it to the next.
        is_smooth = np.mean([_serial(means_by(codes, one, ones)[1]) for one in values]) > SERIAL
        if share >= GROUP_SHARE and not is_smooth:
            found.append((share, groups, column.name))
    if not found:
        return None
    share, groups, name = max(found)
    message = (
        f"is {quoted(name)} columns.group? Its {groups:,} values come in runs of rows and explain {share:.0%} of "
        f"{outcome.words}, so a model can score well by recognising each one. If they are people, sites or the like, "
        "run with:"
    )
    return Finding(code="grouped_rows", column=name, message=message, fix={"columns.group": name})


def _ordered(data: Dataset, spec: Spec, outcome: PlainOutcome, serial: float) -> Finding | None:
    target = outcome.target.take(HEAD)
    target_codes = sorted_codes(pl.Series(target.values))
    # Sorting a file by its target does no harm, since the folds shuffle it again.
    if _is_sorted(target_codes) or _runs(target_codes) <= 2 * (target_codes.max() + 1) * bool(target.classes):
        return None
    is_sorted, following = False, []
    for column in read(data, suspects(data, with_target(data).strength + 1), HEAD):
        codes, is_category = _codes(column), column.name in data.categorical
        if _is_sorted(codes) or (is_category and 1 < _runs(codes) == len(np.unique(codes))):
            is_sorted = True
        elif (_serial_classes(codes + 1) if is_category else _serial(codes[codes >= 0] * 1.0)) >= SERIAL:
            following.append(column.name)
    # Nor does sorting it by a feature. The target is then a smooth curve with noise, where a series wanders.
    if not following or (is_sorted and (target.classes or not _wanders(ranks(target.values)))):
        return None
    message = (
        f"{outcome.words} follows the order of the rows: it correlates {serial:.2f} with the row before, and "
        f"{quoted(following[0])} follows that order too. Shuffled folds make unrelated series look related. "
        "If the rows are in time order,"
    )
    if (time := _time_column(data, spec)) is None:
        message += " add a column of dates or row numbers named time, and run with: --set columns.time=time"
        return Finding(code="ordered_rows", column=outcome.column, message=message)
    fix = {"columns.time": time}
    return Finding(code="ordered_rows", column=outcome.column, message=f"{message} run with:", fix=dict(fix))


def _wanders(values: Floats) -> bool:
    """Whether rows far apart differ by more than near ones do. Second differences take out a smooth trend."""

    def typical(lag: int) -> float:
        return float(np.median(np.abs(values[2 * lag :] - 2 * values[lag:-lag] + values[: -2 * lag])))

    return typical(LONG_LAG) > (1.3 + 5 / math.sqrt(len(values))) * typical(1)


def _time_column(data: Dataset, spec: Spec) -> str | None:
    """A column that rises through the rows and that the spec gives no other role. A date is better than a number."""
    taken = {*spec.target_columns, *(name for key, name in spec.columns.mentions() if key != "columns.ids")}
    kinds = {name: column_type(dtype) for name, dtype in data.table.schema.items() if name not in taken}
    names = [name for kind in ("temporal", "integer", "float") for name in sorted(kinds) if kinds[name] == kind]
    rising = []
    for column in read(data, names[:MOST_SUSPECTS], HEAD):
        steps = np.diff(as_floats(column))
        if (steps >= 0).all() and (moments := np.count_nonzero(steps)) > spec.cv.folds:
            rising.append((kinds[column.name] == "temporal", moments, column.name))
    return max(rising)[2] if rising else None
