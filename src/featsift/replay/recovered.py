"""A partial reference for a manifest that has none, from what its run recorded for other purposes."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from featsift.errors import InputError
from featsift.remote import joined, read_bytes
from featsift.replay.ops import Project, Select
from featsift.replay.reference import ColumnReference, Reference, outer_edges

# A projection lists at most this many levels, so only a shorter list is known to be complete.
_MOST_ENCODED_LEVELS = 64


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
    rows: int, selected: Sequence[str], ops: Iterable[Select | Project], profile: pl.DataFrame | None
) -> Reference:
    """`rows` are those that the run fitted on."""
    known: dict[str, dict[str, Any]] = {name: {} for name in selected}
    for name, missing, low, high in () if profile is None else profile.iter_rows():
        if name in known and missing < rows:
            known[name]["missing"] = missing
            if low is not None and len(edges := outer_edges(low, high)) == 2:
                known[name] |= {"edges": edges, "counts": [0, rows - missing, 0]}
    for name, levels in (pair for op in ops if isinstance(op, Project) for pair in op.levels.items()):
        if name in known and len(levels) < _MOST_ENCODED_LEVELS:
            named = [level for level in levels if level is not None]
            # How often each level occurred is not known, so any of them may have occurred only once.
            missing = known[name].get("missing", None if None in levels else 0)
            known[name] = {"missing": missing, "levels": named, "unseen": len(named)}
    return Reference(rows=rows, columns={name: ColumnReference(**facts) for name, facts in known.items() if facts})
