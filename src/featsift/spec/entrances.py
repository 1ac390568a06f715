"""The one way from what a user typed, on the command line or in Python, to a spec and its overrides."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from featsift.errors import InputError, quoted
from featsift.flags import FLAGS
from featsift.passwords import without_passwords
from featsift.reading.database_url import is_database
from featsift.schemas.spec import Columns
from featsift.settings import as_list
from featsift.spec.overrides import Overrides, as_mapping
from featsift.spec.read import absolute

SPEC_SUFFIXES = (".yaml", ".yml")
TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".xlsx", ".arrow", ".feather", ".jsonl", ".arff", ".data", ".dta")


def spec_source(source: Any, target: Any) -> str | dict[str, Any]:
    """A spec file as it is. For a table, a spec that runs the recommended steps, scores them and reports."""
    if not isinstance(source, str | os.PathLike):
        return {"input": source, "evaluate": True, "report": True}
    path = os.fspath(source)
    suffix = "" if is_database(path) else Path(path).suffix.lower()
    if target is None and suffix in TABLE_SUFFIXES:
        raise InputError(f"{quoted(path)} is a table, not a spec. Add --target COLUMN.")
    if target is None or suffix in SPEC_SUFFIXES:
        return path
    return {"name": _name_of(path), "input": absolute(path), "evaluate": True, "report": True}


def refuse_spec(table: str) -> None:
    if not is_database(table) and Path(table).suffix.lower() in SPEC_SUFFIXES:
        raise InputError(f"{quoted(table)} is a spec, not a table. Give it to `featsift run`.")


def overrides_of(given: Mapping[str, Any], changes: Overrides | None = None) -> dict[str, Any]:
    """`changes`, and then what is given by the name of a flag, of a key of `columns`, or of a key of the spec."""
    overrides = as_mapping(changes)
    for name, value in given.items():
        if value is None:
            continue
        if name in FLAGS and FLAGS[name].adds:
            key = f"{FLAGS[name].key}+"
            overrides[key] = [*as_list(overrides.pop(key, None)), *as_list(value)]
        elif name == "output":
            overrides[name] = absolute(os.fspath(value))
        elif name in FLAGS:
            overrides[FLAGS[name].key] = value
        else:
            overrides[f"columns.{name}" if name in Columns.model_fields else name] = value
    return overrides


def _name_of(table: str) -> str:
    shown = without_passwords(table)
    if is_database(table):
        stem = re.split(r"[.?]", re.split("[/@]", shown.partition("?")[0])[-1])[0].strip("${}")
    else:
        stem = Path(absolute(shown).rstrip("/")).name.split(".")[0]
    return stem or "featsift"
