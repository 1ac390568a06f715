"""The target, weight, group and time columns, read before any feature."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from featsift.arrays import Ints
from featsift.dataset.rows import Rows
from featsift.dataset.streamed.census import MOST_COUNTED
from featsift.dataset.targets.base import NO_TARGET, Target, sorted_codes
from featsift.dataset.targets.registry import TARGETS
from featsift.dataset.targets.survival import NO
from featsift.errors import InputError, counted, listed, quoted, suggestion
from featsift.findings import Finding
from featsift.reading.table import Table
from featsift.replay.encoding import NUMERIC_TYPES, as_floats, as_levels, column_type, present
from featsift.schemas.manifest import TargetRecord, Task
from featsift.schemas.rules import LONGEST_LEVEL
from featsift.schemas.spec import Spec
from featsift.validation.findings.fixes import Fix, setting_aside
from featsift.validation.precision import check_target_precision
from featsift.validation.unusable import longest

MOST_CLASSES = 1000
MOST_GUESSED_CLASSES = 50
ROWS_PER_GUESSED_CLASS = 5


def check_roles(spec: Spec, table: Table) -> None:
    """Every column that the spec names exists, and can play its part."""
    mentions = [*(("target", name) for name in spec.target_columns), *spec.columns.mentions()]
    faults = [(key, name) for key, name in mentions if name not in table.schema]
    if faults:
        raise InputError(
            "\n".join(
                f"{key}: the table has no column {quoted(name)}. {_hint(name, table)}" for key, name in faults[:10]
            )
        )
    labels = (*NUMERIC_TYPES, "text", "temporal")
    fits: dict[str, Sequence[str]] = {
        "target": (*NUMERIC_TYPES, "text"),
        "columns.weight": NUMERIC_TYPES,
        "columns.exposure": NUMERIC_TYPES,
        "columns.time": ("integer", "float", "temporal"),
        "columns.group": labels,
        "columns.categorical": labels,
    }
    for key, name in mentions:
        kind = column_type(table.schema[name])
        if key == "columns.time" and kind == "text":
            _as_time(table.read([name])[name])
        elif kind not in fits.get(key, (kind,)):
            raise InputError(f"{key}: column {quoted(name)} is {kind}, but must be {' or '.join(fits[key])}.")
    if not table.rows:
        raise InputError("the table has no rows. Check the input's path, and the job that writes it.")


def _hint(name: str, table: Table) -> str:
    for first in table.read([name for name in list(table.schema)[:1] if column_type(table.schema[name]) == "text"]):
        if (as_levels(first) == name).any():
            return "A row has that name. If each row is a feature, run with: --set input.transpose=true"
    return suggestion(name, table.schema)


def describe_target(spec: Spec, frame: Mapping[str, pl.Series], first: TargetRecord | None = None) -> TargetRecord:
    """`first` is an earlier description, on more rows. Its task stands, as the default steps were chosen for it."""
    names, kind = spec.target_columns, spec.target_kind
    for name in names if first is None else ():
        if column_type(frame[name].dtype) == "text" and (length := longest(frame[name])) > LONGEST_LEVEL:
            raise InputError(
                f"target {quoted(name)} has a value of {length:,} characters, and the limit is "
                f"{LONGEST_LEVEL:,}. Shorten it, or look for a quotation mark that was left open."
            )
    if kind in ("count", "survival"):
        if column_type(frame[names[0]].dtype) not in NUMERIC_TYPES:
            what = "counts" if kind == "count" else "the time to the event"
            raise InputError(f"target {quoted(names[0])} is text, but must hold numbers: {what}.")
        return TargetRecord(name=names[0], columns=names, task=kind, exposure=spec.columns.exposure)
    earlier = [] if first is None else first.parts or [first]
    parts = [_describe_column(spec, frame[one.name], one.task) for one in earlier] or [
        _describe_column(spec, frame[name], _task_among_several(spec, frame[name]) if kind == "several" else spec.task)
        for name in names
    ]
    if kind != "several":
        return parts[0]
    for part in parts:
        if len(part.classes or ()) > 2:
            raise InputError(
                f"target {quoted(part.name)} has {len(part.classes or ()):,} classes, but each of several targets must "
                "be a number or a yes/no label. Select for it in a run of its own."
            )
    task: Task = "classification" if all(part.classes for part in parts) else "regression"
    return TargetRecord(name=names[0], columns=names, task=task, guessed=spec.task == "auto", parts=parts)


def _task_among_several(spec: Spec, column: pl.Series) -> str:
    """Only a yes/no label counts as classes here, so whole numbers with more values are amounts."""
    amounts = column_type(column.dtype) in NUMERIC_TYPES and present(column).drop_nulls().n_unique() > 2
    return "regression" if spec.task == "auto" and amounts else spec.task


def _describe_column(spec: Spec, column: pl.Series, task: str) -> TargetRecord:
    values = present(column).drop_nulls()
    kind = column_type(values.dtype)
    if kind == "text" and task == "regression":
        raise InputError(f"target {quoted(column.name)} is text, so it cannot be a regression. Set `task: auto`.")
    distinct = (values.cast(pl.String) if kind == "text" else values).unique()
    numbers = as_floats(distinct) if kind != "text" else np.empty(0)
    whole = bool((numbers == np.floor(numbers)).all() and (np.abs(numbers) < 2**53).all())
    few = len(distinct) <= MOST_GUESSED_CLASSES and len(values) >= ROWS_PER_GUESSED_CLASS * len(distinct)
    labels = kind in ("text", "boolean") or column.name in spec.columns.categorical or (whole and few)
    if task == "regression" or (task == "auto" and not labels):
        return TargetRecord(name=column.name, task="regression", guessed=spec.task == "auto")
    if len(distinct) > MOST_CLASSES:
        count = f"{'at least ' * (len(distinct) == MOST_COUNTED)}{len(distinct):,}"
        raise InputError(
            f"target {quoted(column.name)} has {count} classes, and the limit is {MOST_CLASSES:,}. "
            "Name another target or, for numbers, set `task: regression`."
        )
    classes = (distinct.cast(pl.Int64 if whole else pl.Float64) if kind == "float" else distinct).sort().to_list()
    return TargetRecord(name=column.name, task="classification", classes=classes, guessed=spec.task == "auto")


def fitting_rows(spec: Spec, table: Table, index: Ints, first: TargetRecord | None) -> tuple[Rows, list[Finding]]:
    """Of the rows in `index`, those with a target and a weight above 0. `first` describes the target on all rows."""
    roles = spec.columns
    others = (roles.weight, roles.group, roles.time, roles.exposure)
    names = dict.fromkeys(name for name in (*spec.target_columns, *others) if name is not None)
    frame = table.read(list(names))
    warnings = []
    for name in spec.target_columns:
        known = present(frame[name][index]).is_not_null().to_numpy()
        if not known.all():
            warnings.append(missing_target(name, int((~known).sum())))
        if known.sum() < 2:
            raise InputError(f"target {quoted(name)} has {counted(int(known.sum()), 'value')}; 2 are needed.")
        index = index[known]
    if roles.weight is not None:
        index = _weighted_rows(spec, frame, index, roles.weight)
    if len(index) < 2:
        raise InputError(f"the table has {counted(len(index), 'row')} to fit on, and at least 2 are needed.")
    frame = frame[index] if names else frame
    target = None if spec.target is None else describe_target(spec, frame.to_dict(), first)
    for record in (target.parts or [target]) if target else ():
        if not record.classes:
            check_target_precision(frame[record.name])
    rows = Rows(
        index=index,
        target=NO_TARGET if target is None else TARGETS[target.kind].read(target, frame),
        weights=None if roles.weight is None else as_floats(frame[roles.weight]),
        groups=None if roles.group is None else sorted_codes(as_levels(frame[roles.group])),
        time=None if roles.time is None else sorted_codes(_as_time(frame[roles.time])),
    )
    for part in rows.target.parts if target else ():
        warnings += _check_target(part, spec)
    return rows.refitted(), warnings


def missing_target(name: str, rows: int) -> Finding:
    message = f"{counted(rows, 'row')} with no {quoted(name)} were left out of fitting."
    return Finding(code="missing_target", column=name, message=message)


def _weighted_rows(spec: Spec, frame: pl.DataFrame, index: Ints, weight: str) -> Ints:
    """Those with a weight above 0. Where only the other rows make a target vary, the weights are blamed."""
    weighted = index[as_floats(frame[weight])[index] > 0]
    if len(weighted) < 2:
        raise InputError(f"columns.weight: {quoted(weight)} is above 0 on fewer than 2 rows. Check it.")
    for name in spec.target_columns if len(weighted) < len(index) else ():
        values = as_levels(frame[name])
        left = values[weighted].unique()
        if len(left) > 1 or values[index].n_unique() == 1:
            continue
        # A time to an event may be the same throughout, and so may an event that happened. Rates vary by exposure.
        no_event = name == spec.target_columns[-1] and left[0].strip().lower() in NO
        if no_event or (spec.target_kind != "survival" and spec.columns.exposure is None):
            raise InputError(
                f"columns.weight: {quoted(weight)} is 0 on every row where target {quoted(name)} is not "
                f"{quoted(left[0])}, which leaves nothing to predict. Check the weights."
            )
    return weighted


def _as_time(column: pl.Series) -> pl.Series:
    if column_type(column.dtype) != "text":
        return column
    # Text sorts in time order only when it starts with the year and is padded to one length.
    text = as_levels(column)
    if not text.str.contains(r"^\d{4}").all() or text.str.len_chars().drop_nulls().n_unique() > 1:
        raise InputError(
            f"columns.time: {quoted(column.name)} is text such as {listed(text.drop_nulls().head(2).str.head(60))}, "
            "whose order is not clear. Write it as numbers, or as dates like 2025-01-31."
        )
    return text


def _check_target(values: Target, spec: Spec) -> list[Finding]:
    target, folds = values.record, spec.cv.folds
    assert target is not None
    if values.is_constant:
        raise InputError(f"target {quoted(target.name)} is constant, so nothing can predict it. Name another target.")
    if not target.classes:
        return []
    sizes = np.bincount(values.values)
    if sizes.max() < 2:
        raise InputError(
            f"target {quoted(target.name)} differs on every row, so no class has two rows. "
            "Name another target or, for numbers, set `task: regression`."
        )
    small = [name for name, size in zip(target.classes, sizes, strict=True) if size < folds]
    if not small:
        return []
    message = (
        f"these classes of {quoted(target.name)} have fewer rows than the {folds} folds, so some folds lack them: "
        f"{listed(small)}. The smallest has {counted(int(sizes.min()), 'row')}."
    )
    fix: Fix | None = None
    if sizes.min() >= 2:
        message, fix = f"{message} To have every class in every fold, run with:", {"cv.folds": int(sizes.min())}
    elif len(others := [name for name in target.classes if name not in small]) >= 2:
        message = f"{message} To set their rows aside, run with:"
        fix = setting_aside(spec, target.name, {"allowed": list(others)}, sizes[sizes < folds].sum() / sizes.sum())
    return [Finding(code="small_class", column=target.name, message=message, fix=fix)]
