"""What became of a run, and the record that one which was not published leaves in its folder."""

from typing import Literal

from pydantic import BaseModel, ValidationError

from featsift.store.output import RUNS, Output

STATUS = "status.json"


class RunStatus(BaseModel, frozen=True):
    status: Literal["published", "superseded", "held", "overtaken", "unfinished"]
    reasons: tuple[str, ...] = ()  # whole sentences; for a held run, each gate's complaint


def record_status(output: Output, run_id: str, status: RunStatus) -> None:
    output.write(f"{RUNS}/{run_id}/{STATUS}", f"{status.model_dump_json(indent=1)}\n".encode())


def recorded_status(output: Output, run_id: str) -> RunStatus | None:
    try:
        return RunStatus.model_validate_json(output.read(f"{RUNS}/{run_id}/{STATUS}") or b"")
    except ValidationError:
        return None
