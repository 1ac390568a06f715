"""The rows that a fit may use, from the target and the columns with a role. No feature is read."""

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dividing import in_groups, in_time_order
from featsift.dataset.rows import Rows
from featsift.dataset.targets.base import NO_TARGET, Target, refuse_rows
from featsift.dataset.targets.registry import TARGETS
from featsift.dataset.targets.survival import events
from featsift.errors import InputError, counted, listed, quoted
from featsift.findings import Answer, Finding
from featsift.reading.table import Table
from featsift.replay.encoding import as_floats, as_levels, present
from featsift.replay.privacy import may_be_named
from featsift.schemas.manifest import TargetRecord
from featsift.schemas.spec import Spec, TimeToEvent
from featsift.validation.precision import check_target_precision
from featsift.validation.roles import TEST, TRAIN, VALIDATION, as_time, describe_target, marked_as

# Counted rows are repeated up to about this many cases. Beyond it, each repeat is weighted to stand for several.
MOST_CASES = 1_000_000


def fitting_rows(
    spec: Spec, table: Table, index: Ints, first: TargetRecord | None
) -> tuple[Rows, Rows | None, list[Finding]]:
    """Of the rows in `index` that have a target and count for something: those to fit on, and the test rows.

    `first` describes the target on all rows.
    """
    roles = spec.columns
    others = roles.weight, roles.frequency, roles.group, roles.time, roles.exposure, roles.split
    names = dict.fromkeys(name for name in (*spec.target_columns, *others) if name is not None)
    frame = table.read(list(names))
    findings = []
    for name in spec.target_columns:
        known = present(frame[name][index]).is_not_null().to_numpy()
        if not known.all():
            findings.append(missing_target(name, int((~known).sum())))
        if known.sum() < 2:
            raise InputError(f"target {quoted(name)} has {counted(int(known.sum()), 'value')}; 2 are needed.")
        index = index[known]
    frame = frame[index] if names else frame
    if isinstance(spec.target, TimeToEvent):
        happened = events(frame[spec.target.event], spec.target.event_value)
        frame = pl.DataFrame(frame.to_dict() | {happened.name: happened})
    if roles.frequency is not None:
        cases = as_floats(frame[roles.frequency])
        whole = np.isfinite(cases) & (cases >= 0) & (cases == np.floor(cases))
        refuse_rows(~whole, frame[roles.frequency], "counts cases, so it must be a whole number of 0 or more")
    for key, column in ("weight", roles.weight), ("frequency", roles.frequency):
        if column is not None:
            counts = _rows_that_count(spec, frame, key, column)
            frame, index = frame.filter(counts), index[counts]
    if roles.split is not None and first is not None:
        for name in (part.name for part in first.parts or [first] if part.classes):
            unseen = _in_unseen_class(frame[name], marked_as(TEST, frame[roles.split]))
            if unseen.any():
                findings.append(_unseen_class(name, int(unseen.sum())))
                frame, index = frame.filter(~unseen), index[~unseen]
    if len(index) < 2:
        raise InputError(f"the table has {counted(len(index), 'row')} to fit on, and at least 2 are needed.")
    rows, test_rows = _split(spec, frame, _rows(spec, frame, index, first))
    for part in rows.target.parts if rows.target else ():
        findings += _check_target(part, spec)
    return rows.refitted(), test_rows, findings


def missing_target(name: str, rows: int) -> Finding:
    message = f"{counted(rows, 'row')} with no {quoted(name)} were left out of fitting."
    return Finding(code="missing_target", kind="handled", column=name, message=message)


def _in_unseen_class(target: pl.Series, tests: Mask) -> Mask:
    """The test rows whose class no other row has. With no other rows, the split is refused later."""
    labels = as_levels(target)
    return np.asarray(~labels.is_in(labels.filter(~tests).implode()).to_numpy() & ~tests.all())


def _unseen_class(name: str, rows: int) -> Finding:
    message = (
        f"{quoted(name)} has a class on {counted(rows, 'test row')} that no other row has, so no model can predict it. "
        "The scores leave such rows out."
    )
    return Finding(code="unseen_class", kind="handled", column=name, message=message)


def _rows(spec: Spec, frame: pl.DataFrame, index: Ints, first: TargetRecord | None) -> Rows:
    roles, target = spec.columns, NO_TARGET
    if spec.target is not None:
        record = describe_target(spec, frame.to_dict(), first)
        for part in record.parts or [record]:
            if not part.classes:
                check_target_precision(frame[part.name])
        target = TARGETS[record.kind].read(record, frame)
    rows = Rows(index, target, None if roles.weight is None else as_floats(frame[roles.weight]))
    if roles.group is not None:
        rows = in_groups(rows, frame[roles.group])
    if roles.time is not None:
        rows = in_time_order(rows, as_time(frame[roles.time]).alias(roles.time), spec.cv.gap)
    return rows


def _split(spec: Spec, frame: pl.DataFrame, rows: Rows) -> tuple[Rows, Rows | None]:
    """The cases to fit on, and those of the test rows."""
    roles = spec.columns
    cases = None if roles.frequency is None else as_floats(frame[roles.frequency])
    if roles.split is None:
        return _repeated(rows, cases), None
    trains, validates, tests = (marked_as(side, frame[roles.split]) for side in (TRAIN, VALIDATION, TEST))
    refuse_rows(
        ~(trains | validates | tests), frame[roles.split], "is the split, so it must be train, validation or test"
    )
    if trains.sum() < 2:
        raise InputError(
            f"columns.split: {quoted(roles.split)} marks {counted(int(trains.sum()), 'usable row')} as train, and at "
            "least 2 are needed."
        )
    rows = rows.changed(validation=validates if validates.any() else None)

    def side(chosen: Mask) -> Rows:
        return _repeated(rows.take(np.flatnonzero(chosen)), None if cases is None else cases[chosen])

    return side(~tests), side(tests) if tests.any() else None


def _repeated(rows: Rows, cases: Floats | None) -> Rows:
    """Each row once for each of its cases, so that every test and every fold counts cases."""
    if cases is None:
        return rows
    repeats = np.ceil(cases / max(cases.sum() / MOST_CASES, 1.0)).astype(np.intp)
    if (repeats < cases).any():
        rows = rows.changed(weights=rows.weights_or_ones * cases / repeats)
    return rows.take(np.repeat(np.arange(len(rows)), repeats))


def _rows_that_count(spec: Spec, frame: pl.DataFrame, key: str, column: str) -> Mask:
    """Those where the column is above 0. Where only the other rows make a target vary, the column is blamed."""
    counts = as_floats(frame[column]) > 0
    if counts.sum() < 2:
        raise InputError(f"columns.{key}: {quoted(column)} is above 0 on fewer than 2 rows. Check it.")
    for name in () if counts.all() else spec.target_columns:
        values = as_levels(frame[name])
        left = values.filter(counts).unique()
        if len(left) > 1 or values.n_unique() == 1:
            continue
        # A time to an event may be the same throughout, and so may an event that happened. Rates vary by exposure.
        if isinstance(spec.target, TimeToEvent):
            is_lost = name == spec.target.event and left[0] == "false"
        else:
            is_lost = spec.columns.exposure is None
        if is_lost:
            raise InputError(
                f"columns.{key}: {quoted(column)} is 0 on every row where target {quoted(name)} is not "
                f"{quoted(left[0])}, which leaves nothing to predict. Check that column."
            )
    return counts


def _check_target(target: Target, spec: Spec) -> list[Finding]:
    assert target.record is not None
    name, folds = target.record.name, spec.cv.folds
    if target.is_constant:
        raise InputError(f"target {quoted(name)} is constant, so nothing can predict it. Name another target.")
    if target.codes is None:
        return []
    sizes = np.bincount(target.codes)
    if sizes.max() < 2:
        raise InputError(
            f"target {quoted(name)} differs on every row, so no class has two rows. "
            "Name another target or, for numbers, set `task: regression`."
        )
    small = np.flatnonzero((sizes > 0) & (sizes < folds))
    if not small.size:
        return []
    fewest, named = int(sizes[small].min()), small[may_be_named(sizes)[small]]
    which = f": {listed(target.class_names[code] for code in named)}" if named.size else ""
    message = (
        f"{quoted(name)} has classes with fewer rows than the {folds} folds, so some folds lack them{which}. "
        f"The smallest has {counted(fewest, 'row')}."
    )
    answers = [Answer(when="To have every class in every fold", changes={"cv.folds": fewest})] if fewest > 1 else []
    return [Finding(code="small_class", kind="information", column=name, message=message, answers=answers)]
