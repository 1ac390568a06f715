"""Check the columns that the spec gives a role, and tell what kind of target it names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from featsift.arrays import Mask
from featsift.dataset.streamed.census import MOST_COUNTED
from featsift.errors import InputError, listed, quoted, suggestion
from featsift.findings import as_flags
from featsift.reading.table import Table
from featsift.replay.encoding import NUMERIC_TYPES, as_floats, as_levels, column_type, present, unnamed
from featsift.replay.rules import LONGEST_LEVEL
from featsift.schemas.manifest import TargetRecord, Task
from featsift.schemas.spec import Spec
from featsift.validation.unusable import longest

MOST_CLASSES = 1000
MOST_GUESSED_CLASSES = 50
ROWS_PER_GUESSED_CLASS = 5
# "none" is not among these, because it is so often a class, as beside "mild" and "severe".
MISSING_LABELS = ("", "na", "n/a", "#n/a", "n.a.", "nan", "null", "?")
TRAIN, VALIDATION, TEST = ["train", "training"], ["validation", "valid", "val"], ["test", "testing"]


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
        "columns.frequency": NUMERIC_TYPES,
        "columns.split": ("text",),
        "columns.exposure": NUMERIC_TYPES,
        "columns.time": ("integer", "float", "temporal"),
        "columns.group": labels,
        "columns.categorical": labels,
    }
    for key, name in mentions:
        kind = column_type(table.schema[name])
        if key == "columns.time" and kind == "text":
            as_time(table.read([name])[name])
        elif kind not in fits.get(key, (kind,)):
            raise InputError(f"{key}: column {quoted(name)} is {kind}, but must be {' or '.join(fits[key])}.")
    if not table.rows:
        raise InputError("the table has no rows. Check the input's path, and the job that writes it.")


def _hint(name: str, table: Table) -> str:
    for first in table.read([name for name in list(table.schema)[:1] if column_type(table.schema[name]) == "text"]):
        if (as_levels(first) == name).any():
            return "A row has that name. If each row is a feature, run with: --set input.transpose=true"
    return suggestion(name, table.schema)


def marked_as(side: Sequence[str], split: pl.Series) -> Mask:
    """The rows on which the column of `columns.split` has one of these words."""
    return as_levels(split).str.strip_chars().str.to_lowercase().fill_null("").is_in(side).to_numpy()


def describe_target(spec: Spec, frame: Mapping[str, pl.Series], first: TargetRecord | None = None) -> TargetRecord:
    """From all but the test rows of `columns.split`, which must have no say in the task or the classes.

    `first` is an earlier description, on more rows. Its task stands, as the default steps were chosen for it.
    """
    names, kind = spec.target_columns, spec.target_kind
    # With nothing but test rows, the split is refused later.
    if spec.columns.split is not None and not (tests := marked_as(TEST, frame[spec.columns.split])).all():
        frame = {name: unnamed(frame[name]).filter(~tests).alias(name) for name in names}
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
    repeats = spec.columns.frequency is not None or len(values) >= ROWS_PER_GUESSED_CLASS * len(distinct)
    named = kind in ("text", "boolean") or column.name in spec.columns.categorical
    # A step that needs classes settles a doubt here. `find_task` later looks at the other columns too.
    needs_classes = not all("regression" in step.serves for step in spec.steps)
    labels = named or (whole and len(distinct) <= MOST_GUESSED_CLASSES and (repeats or needs_classes))
    if task == "regression" or (task == "auto" and not labels):
        return TargetRecord(name=column.name, task="regression", guessed=spec.task == "auto")
    if len(distinct) > MOST_CLASSES:
        count = f"{'at least ' * (len(distinct) == MOST_COUNTED)}{len(distinct):,}"
        raise InputError(
            f"target {quoted(column.name)} has {count} classes, and the limit is {MOST_CLASSES:,}. "
            "Name another target or, for numbers, set `task: regression`."
        )
    if kind == "text" and column.name not in spec.columns.categorical:
        _check_labels(column.name, distinct.sort().to_list())
    classes = (distinct.cast(pl.Int64 if whole else pl.Float64) if kind == "float" else distinct).sort().to_list()
    return TargetRecord(name=column.name, task="classification", classes=classes, guessed=spec.task == "auto")


def _check_labels(name: str, labels: Sequence[str]) -> None:
    """Refuse a label that may be no class of its own. "AA" and "Aa" can be two classes, and "NA" a region."""
    spellings = defaultdict(list)
    for label in labels:
        spellings[label.strip().casefold()].append(label)
    as_classes = as_flags({"columns.categorical": [name]})
    faults = [
        f"target {quoted(name)} has the labels {listed(alike)}, which differ only in case or spaces. If they mean the "
        f"same, write them alike. If they are different classes, run with: {as_classes}"
        for word, alike in spellings.items()
        if len(alike) > 1 and word not in MISSING_LABELS
    ][:5]
    if markers := [label for word in MISSING_LABELS for label in spellings[word]]:
        as_missing = as_flags({"input.null_values": markers})
        faults.append(
            f"target {quoted(name)} has {listed(markers)} among its labels. If that means missing, run with: "
            f"{as_missing}\nIf it is a class, run with: {as_classes}"
        )
    if faults:
        raise InputError("\n".join(faults))


def as_time(column: pl.Series) -> pl.Series:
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
