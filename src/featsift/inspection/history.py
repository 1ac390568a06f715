"""An output's runs, each with what became of it."""

import re
from dataclasses import dataclass
from typing import Any

from featsift.errors import InputError, quoted
from featsift.inspection.summary import jaccard_distance
from featsift.schemas.manifest import Manifest
from featsift.store.output import MANIFEST, RUNS, Output, open_output
from featsift.store.publish_log import LogEntry, read_log
from featsift.store.published import home_of, parse_published
from featsift.store.run_folder import RUN_ID
from featsift.store.status import RunStatus, recorded_status


@dataclass(frozen=True)
class PastRun:
    run_id: str
    status: RunStatus
    manifest: Manifest | None  # None where the run did not get as far, or the file is damaged


@dataclass(frozen=True)
class History:
    runs: list[PastRun]  # oldest first
    log: list[LogEntry]
    faults: list[str]  # files that could not be read


def history(location: str) -> History:
    output = open_output(location)
    run_ids = sorted(name for name in output.names(RUNS) if re.fullmatch(RUN_ID, name))
    records = _Records(output)
    if not run_ids and not records.log:
        raise InputError(f"{quoted(location)} holds no featsift runs. Give the spec's `output`.")
    runs, faults, standing = [], records.faults, None
    for run_id in run_ids:
        name = f"{RUNS}/{run_id}/{MANIFEST}"
        content = output.read(name)
        manifest = parse_published(output, content, name)
        if manifest is None and content is not None:
            faults.append(f"{quoted(output.at(name))} cannot be read.")
        status = records.status(run_id)
        if status is None and manifest is not None and _predates_the_log(manifest):
            status = _inferred(manifest, standing)
        status = status or RunStatus(status="unfinished")
        runs.append(PastRun(run_id, status, manifest))
        if status.status in ("published", "superseded"):
            standing = manifest
    return History(runs, records.log, faults)


def status_of(manifest: Manifest) -> RunStatus | None:
    """What became of this manifest's run. None for a manifest that was copied out of its output folder."""
    try:
        output = home_of(manifest)
        if status := _Records(output).status(manifest.run_id):
            return status
        return next((run.status for run in history(output.location).runs if run.run_id == manifest.run_id), None)
    except InputError:
        return None


class _Records:
    """What the published manifest, the log and the runs' own records say."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self.log, self.faults = read_log(output)
        content = output.read(MANIFEST)
        self._published = parse_published(output, content)
        if self._published is None and content is not None:
            self.faults.append(f"{quoted(output.at(MANIFEST))} cannot be read, so no run counts as published.")
        self._once_published = {run_id for entry in self.log for run_id in (entry.run_id, entry.replaced)}

    def status(self, run_id: str) -> RunStatus | None:
        recorded = recorded_status(self._output, run_id)
        # A run that was accepted by hand keeps the complaints that were overridden.
        reasons = recorded.reasons if recorded and recorded.status == "held" else ()
        if self._published is not None and self._published.run_id == run_id:
            return RunStatus(status="published", reasons=reasons)
        return RunStatus(status="superseded", reasons=reasons) if run_id in self._once_published else recorded


def _gates(manifest: Manifest) -> dict[str, Any]:
    gates = manifest.provenance.spec.get("gates")
    return gates if isinstance(gates, dict) else {}


def _predates_the_log(manifest: Manifest) -> bool:
    """Release 0.1.0 kept no log and no status. Its runs are known by a spec that has no `gates.warnings`."""
    return "warnings" not in _gates(manifest)


def _inferred(manifest: Manifest, standing: Manifest | None) -> RunStatus:
    """What that release's three gates must have decided, if `standing` was published at the time."""
    gates, score = _gates(manifest), manifest.evaluation.score if manifest.evaluation else None
    late = bool(standing and manifest.input.date and manifest.input.date < (standing.input.date or ""))
    change = 0 if standing is None or late else jaccard_distance(standing, manifest)
    failed = {
        "min_features": len(manifest.outputs) < gates.get("min_features", 1),
        "min_score": gates.get("min_score") is not None and (score is None or score < gates["min_score"]),
        "max_change": gates.get("max_change") is not None and change > gates["max_change"],
    }
    if reasons := [f"it left no record, but its manifest fails gates.{gate}." for gate in failed if failed[gate]]:
        return RunStatus(status="held", reasons=tuple(reasons))
    return RunStatus(status="overtaken" if late else "superseded")
