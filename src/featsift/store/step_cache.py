"""Finished steps, by key. An entry is a small file that points into a run's folder, where the step's tables are."""

import hashlib
from dataclasses import dataclass

from pydantic import BaseModel, JsonValue, ValidationError

from featsift.errors import InputError
from featsift.findings import Finding
from featsift.replay.ops import Op
from featsift.schemas.manifest import Artifact
from featsift.store.output import CACHE, RUNS, Output

KEY = r"[0-9a-f]{64}"


class Entry(BaseModel):
    run_id: str
    tables: dict[str, Artifact]  # paths start at the run's folder
    op: Op
    chosen: dict[str, JsonValue]
    warnings: list[Finding]


@dataclass(frozen=True)
class Found:
    entry: Entry
    files: dict[str, bytes]  # by table


def remember(output: Output, key: str, entry: Entry) -> None:
    output.write(f"{CACHE}/{key}", sealed(entry.model_dump_json().encode()))


def look_up(output: Output, key: str) -> Found | None:
    """None unless the entry and its tables are intact. The tables are read now, so a later prune does no harm."""
    try:
        entry = _parsed(output.read(f"{CACHE}/{key}") or b"")
        if entry is None:
            return None
        files = {name: output.read(f"{RUNS}/{entry.run_id}/{one.path}") or b"" for name, one in entry.tables.items()}
    except (OSError, InputError):
        return None
    sound = all(hashlib.sha256(files[name]).hexdigest() == one.sha256 for name, one in entry.tables.items())
    return Found(entry, files) if sound else None


def run_behind(note: bytes) -> str | None:
    entry = _parsed(note)
    return None if entry is None else entry.run_id


def sealed(content: bytes) -> bytes:
    """The content with its hash before it, so that damage can be detected."""
    return hashlib.sha256(content).hexdigest().encode() + b" " + content


def unsealed(line: bytes) -> bytes | None:
    """The content of a line made by `sealed`, or None if it was cut short or changed."""
    content = line.partition(b" ")[2]
    return content if sealed(content) == line else None


def _parsed(note: bytes) -> Entry | None:
    try:
        return Entry.model_validate_json(unsealed(note) or b"")
    except ValidationError:
        return None
