"""Fill in what a stored manifest lacks, once, as it is parsed. No other code asks which release wrote it.

Earlier releases recorded no conversions, and gave a warning a `fix`. The first release made no reference, and nor
does a task that ends before the features are written.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from featsift.errors import InputError
from featsift.remote import joined, read_bytes
from featsift.replay.conversion.record import Conversion, as_stored
from featsift.replay.encoding import ColumnType
from featsift.replay.ops import Project
from featsift.replay.reference import FEWEST_ROWS_TO_NAME, MOST_NAMED, ColumnReference, Reference, outer_edges

# A projection lists at most this many levels, so only a shorter list is known to be complete.
_MOST_ENCODED_LEVELS = 64
_FORMATS_WITH_CELLS = ("csv", "excel", "jsonl", "arff")


def with_answers(warning: Any) -> Any:
    """A warning as JSON, whose `fix` is its one answer."""
    if not isinstance(warning, dict) or not warning.get("fix") or "answers" in warning:
        return warning
    return warning | {"answers": [{"when": "To follow this advice", "changes": warning["fix"]}]}


def conversions_from_reading(types: Mapping[str, ColumnType], reading: Mapping[str, Any]) -> dict[str, Conversion]:
    """From the options for the whole file. They do not say how a date was written, so dates get none."""
    found = {}
    for name, kind in types.items():
        if kind in ("temporal", "nested"):
            continue
        fields = as_stored(kind).model_dump() | {"null_values": reading.get("null_values") or ()}
        if kind in ("integer", "float"):
            fields["decimal"], fields["grouped"] = reading.get("decimal") or ".", bool(reading.get("thousands"))
            if (unit := (reading.get("units") or {}).get(name)) is not None:
                fields |= {"unit": unit, "stored": "text"}
        if reading.get("format") in _FORMATS_WITH_CELLS:
            fields["stored"] = "cells"
        if (conversion := Conversion.model_validate(fields)) != as_stored(kind):
            found[name] = conversion
    return found


def with_unnamed_counts(reference: Reference) -> Reference:
    """Where `most_unnamed` is not recorded, levels were named by their counts alone, which bounds the others'."""
    bounds = {
        name: min(one.counts) if len(one.levels) == MOST_NAMED else FEWEST_ROWS_TO_NAME - 1
        for name, one in reference.columns.items()
        if one.levels is not None and one.counts is not None and one.most_unnamed is None
    }
    bounded = {name: reference.columns[name].model_copy(update={"most_unnamed": most}) for name, most in bounds.items()}
    return reference.model_copy(update={"columns": reference.columns | bounded})


def read_profile(manifest_location: str, path: str) -> pl.DataFrame | None:
    """The run's table of each column's missing count and range, if it is still beside the manifest."""
    # Anyone can edit a manifest, so no other path is followed.
    if not re.fullmatch(r"(runs/[\w-]+/|\.\./)?01-validate/profile\.parquet", path):
        return None
    try:
        content = read_bytes(joined(manifest_location, "..", path))
        return pl.read_parquet(content, columns=["feature", "missing", "min", "max"])
    except (OSError, InputError, pl.exceptions.PolarsError):
        return None


def recover_reference(
    rows: int, selected: Sequence[str], ops: Iterable[Project], profile: pl.DataFrame | None
) -> Reference:
    """As much of one as the run recorded for other purposes. `rows` are those that it fitted on."""
    known: dict[str, dict[str, Any]] = {name: {} for name in selected}
    for name, missing, low, high in () if profile is None else profile.iter_rows():
        if name in known and missing < rows:
            known[name]["missing"] = missing
            if low is not None and len(edges := outer_edges(low, high)) == 2:
                known[name] |= {"edges": edges, "counts": [0, rows - missing, 0]}
    for name, levels in (pair for op in ops for pair in op.levels.items()):
        if name in known and len(levels) < _MOST_ENCODED_LEVELS:
            named = [level for level in levels if level is not None]
            # How often each level occurred is not known, so any of them may have occurred only once.
            missing = known[name].get("missing", None if None in levels else 0)
            known[name] = {"missing": missing, "levels": named, "unseen": len(named)}
    columns = {name: ColumnReference(**facts) for name, facts in known.items() if facts}
    return Reference(rows=rows, columns=columns, partial=True)
