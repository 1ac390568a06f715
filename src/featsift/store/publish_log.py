"""The log of every publish, override and roll-back.

Each entry is a file of its own, since S3 cannot append to an object, and so that concurrent runs never write one file.
"""

import getpass
import os
import re
import secrets
from datetime import UTC, datetime
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from featsift.errors import InputError, quoted
from featsift.store.output import Output
from featsift.store.run_folder import RUN_ID

LOG = "log"
PublishKind = Literal["publish", "override", "rollback"]


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return f"uid {os.getuid()}"


class LogEntry(BaseModel):
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    kind: PublishKind
    run_id: str
    replaced: str | None  # the run that was published until then
    user: str = Field(default_factory=_user)
    by_hand: bool = False
    reason: str | None = None


def append(output: Output, entry: LogEntry) -> None:
    # A run publishes itself once, so its entry has a fixed name, and a retry cannot add a second.
    name = f"{entry.run_id}-{secrets.token_hex(4)}" if entry.by_hand else entry.run_id
    try:
        output.write(f"{LOG}/{name}.json", f"{entry.model_dump_json(indent=1)}\n".encode(), durably=True)
    except (OSError, InputError) as error:
        raise OSError(f"run {entry.run_id} is published, but the log does not say so: {error}") from error


def published_itself(output: Output, run_id: str) -> bool:
    return output.read(f"{LOG}/{run_id}.json") is not None


def read_log(output: Output) -> tuple[list[LogEntry], list[str]]:
    """The entries, oldest first, and a message for each file that is damaged."""
    entries, faults = [], []
    for name in output.names(LOG):
        if re.fullmatch(rf"{RUN_ID}(-\w+)?\.json", name):
            try:
                entries.append(LogEntry.model_validate_json(output.read(f"{LOG}/{name}") or b""))
            except ValidationError:
                faults.append(f"{quoted(output.at(f'{LOG}/{name}'))} is damaged, and is left out of the log.")
    return sorted(entries, key=lambda entry: entry.time), faults
