"""Notice a series that has no date: neighbouring rows are alike, and not because the file was sorted."""

import math
from collections.abc import Sequence

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.association import with_target
from featsift.dataset.targets.base import Target
from featsift.dataset.targets.outcomes import outcomes
from featsift.errors import quoted
from featsift.findings import Answer, Finding
from featsift.models.target_statistics import label_codes
from featsift.replay.encoding import as_floats, column_type
from featsift.schemas.spec import Spec
from featsift.statistics.ties import ranks
from featsift.validation.answers import giving_a_role
from featsift.validation.explained import within_sets
from featsift.validation.findings.suspects import (
    MOST_SUSPECTS,
    SAMPLE_ROWS,
    distinct_rows,
    excerpt,
    label_columns,
    read,
    suspects,
)

FEWEST_ROWS = 40
# A column follows the rows' order where it correlates this much with its own previous row.
SERIAL = 0.5
# A target has noise of its own, so it needs less, unless the file is sorted by some column.
TARGET_SERIAL = 0.2
LONG_LAG = 8


def find_row_order(data: Dataset, spec: Spec) -> Finding | None:
    seen = excerpt(data)
    # Order is judged on the first rows, since a random sample would have no neighbours.
    head = distinct_rows(seen)[:SAMPLE_ROWS]
    keys = [label_codes(column) for column in read(seen, label_columns(data, spec, fewest_levels=2), head)]
    for outcome in outcomes(seen.target) if len(head) >= FEWEST_ROWS else ():
        target = outcome.target.take(head)
        order, serial = _most_serial(target, keys)
        if serial < max(TARGET_SERIAL, 4 / np.sqrt(len(head))) or _is_sorted_by(target):
            continue
        known = read(seen, sorted(data.known)[:MOST_SUSPECTS], head)
        if any(_orders_the_file(label_codes(column), is_category=True) for column in known):
            return None
        following, is_sorted = _following_the_order(data, head, order)
        # Where the file is sorted by a feature, the target is a smooth curve with noise. A series wanders.
        wanders = serial >= SERIAL and target.codes is None and _wanders(ranks(target.values)[order])
        if following and (wanders or not is_sorted):
            message = (
                f"{outcome.words} correlates {serial:.2f} with its value before, and {quoted(following[0])} follows "
                "the order of the rows too. Shuffled folds would make unrelated series look related, so the folds "
                "hold out blocks of neighbouring rows."
            )
            answers = _naming_the_time(seen, spec, head)
            return Finding(code="ordered_rows", kind="handled", column=outcome.column, message=message, answers=answers)
    return None


def _most_serial(target: Target, keys: Sequence[Ints]) -> tuple[Ints, float]:
    """The order in which the target most resembles its value before, and how much.

    That is the file's order or, where the series of several shops take turns in it, one shop after another.
    """
    order = np.arange(len(target.values))
    if target.codes is not None:
        return order, _serial_classes(target.codes)
    values = ranks(target.values)
    serial = _serial(values)
    for key in keys if serial < SERIAL else ():
        by_key = np.argsort(key, kind="stable")
        if LONG_LAG * 2 * key.max() < len(key) and (own := _serial(within_sets(key, values)[by_key])) > max(
            serial, SERIAL
        ):
            order, serial = by_key, own
    return order, serial


def _is_sorted_by(target: Target) -> bool:
    """That does no harm, since the folds shuffle the rows again."""
    codes = np.unique(target.values, return_inverse=True)[1] + 1
    return _is_sorted(codes) or (target.codes is not None and _runs(codes) <= 2 * codes.max())


def _following_the_order(data: Dataset, head: Ints, order: Ints) -> tuple[list[str], bool]:
    """The columns that resemble their value before without being sorted, and whether any other is sorted."""
    following, is_sorted = [], bool((np.diff(order) < 0).any())
    for column in read(excerpt(data), suspects(data, with_target(data).strength + 1), head):
        codes, is_category = label_codes(column)[order], column.name in data.categorical
        if _orders_the_file(codes, is_category):
            is_sorted = True
        elif (_serial_classes(codes) if is_category else _serial(codes[codes > 0] * 1.0)) >= SERIAL:
            following.append(column.name)
    return following, is_sorted


def _serial(values: Floats) -> float:
    """The correlation of each value with the one before it."""
    return float(1 - np.mean(np.diff(values) ** 2) / (2 * values.var())) if len(values) > 2 and values.var() else 0.0


def _serial_classes(codes: Ints) -> float:
    """The same for classes: how much rarer a change of class is than in shuffled rows."""
    by_chance = 1 - ((np.bincount(codes) / len(codes)) ** 2).sum()
    return float(1 - np.mean(np.diff(codes) != 0) / by_chance) if by_chance else 0.0


def _runs(codes: Ints) -> int:
    return 1 + int(np.count_nonzero(np.diff(codes)))


def _is_sorted(codes: Ints) -> bool:
    """Whether it only rises or only falls, apart from a rare step such as where two sorted files were joined."""
    steps = np.diff(codes[codes > 0])
    fewer, more = sorted([np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)])
    return bool(more > 0 and fewer <= more // 50)


def _orders_the_file(codes: Ints, is_category: bool) -> bool:
    return _is_sorted(codes) or (is_category and 1 < _runs(codes) == len(np.unique(codes)) <= len(codes) / 2)


def _wanders(values: Floats) -> bool:
    """Whether rows far apart differ by more than near ones do. Second differences take out a smooth trend."""

    def typical(lag: int) -> float:
        return float(np.median(np.abs(values[2 * lag :] - 2 * values[lag:-lag] + values[: -2 * lag])))

    return typical(LONG_LAG) > (1.3 + 5 / math.sqrt(len(values))) * typical(1)


def _naming_the_time(data: Dataset, spec: Spec, head: Ints) -> list[Answer]:
    """For the number that rises most often through the rows, and never falls."""
    schema, rising = data.table.schema, []
    names = sorted(name for name in schema if column_type(schema[name]) in ("integer", "float"))
    for column in read(data, [name for name in names if name not in spec.target_columns][:MOST_SUSPECTS], head):
        steps = np.diff(as_floats(column))
        if (steps >= 0).all() and (moments := np.count_nonzero(steps)) > spec.cv.folds:
            rising.append((moments, column.name))
    return giving_a_role(spec, max(rising)[1], time="To train on the past only") if rising else []
