"""A table as it was read, and what is to be said about its files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import JsonValue

from featsift.errors import InputError, listed, quoted
from featsift.findings import Finding
from featsift.reading.file_names import quoted_file
from featsift.reading.request import ReadRequest
from featsift.reading.table import Table
from featsift.replay.conversion.record import Conversion


@dataclass(frozen=True)
class Loaded:
    table: Table
    files: list[Path]
    # The manifest's `input.reading`: the options that were given or guessed.
    reading: dict[str, JsonValue]
    warnings: list[Finding]
    conversions: dict[str, Conversion] = field(default_factory=dict)
    # The column that holds the file's own row weights, if it has any.
    weight: str | None = None


def compare_columns(files: Sequence[Path], names: Sequence[Sequence[str]], request: ReadRequest) -> list[Finding]:
    """Files are joined by column name, so one column that is spelled in two ways would become two, each half empty."""
    origins = {name: file for file, own in zip(files, names, strict=True) for name in own if not request.ignores(name)}
    findings = []
    for file, own in zip(files, map(set, names), strict=True):
        if not (absent := [name for name in origins if name not in own]):
            continue
        spellings = {_spelling(name): name for name in sorted(own)}
        for name in absent:
            other = spellings.get(_spelling(name))
            if other is not None and not any(name in both and other in both for both in names):
                raise InputError(
                    f"column {quoted(name)} in {quoted_file(origins[name])} is {quoted(other)} in {quoted_file(file)}: "
                    "the names differ only in case or spacing. Give it one name in every file."
                )
        message = f"{quoted_file(file)} lacks {listed(absent)}, which other files have. Its rows are missing there."
        findings.append(Finding(code="files_differ", kind="handled", message=message))
    return findings[:1]


def _spelling(name: str) -> str:
    return re.sub(r"[\s_]", "", name.casefold())
