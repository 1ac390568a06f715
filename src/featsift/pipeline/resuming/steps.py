"""Reuse a step whose input, parameters, seed and code are unchanged."""

import hashlib
import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import featsift.schemas
from featsift.methods.fit import Fit
from featsift.pipeline.manifest_builder import versions
from featsift.pipeline.run import Run
from featsift.pipeline.validate import Validated
from featsift.reading.options import SOURCE_OPTIONS
from featsift.schemas.manifest import Artifact
from featsift.store.step_cache import Entry, look_up, remember

# These spec keys cannot change what a step selects. Every other key is part of each step's cache key.
IDLE_KEYS = {"name", "output", "evaluate", "report", "gates", "dask", "prefer_published"}


def step_key(run: Run, validated: Validated, index: int) -> str:
    source, start, steps = validated.builder.source, validated.data, validated.builder.spec.steps or ()
    facts = {
        "code": code_version(),
        # The fingerprint stands for the rows, wherever they came from.
        "input": source.fingerprint,
        "reading": {key: value for key, value in source.reading.items() if key not in SOURCE_OPTIONS},
        "options": run.spec.input.model_dump(mode="json", exclude={*SOURCE_OPTIONS}),
        "spec": run.spec.model_dump(mode="json", exclude={*IDLE_KEYS, "input", "steps"}),
        # The user's own Pandera schema is code that the spec only names, but what it did shows here.
        "quarantined": hashlib.sha256(np.ascontiguousarray(validated.accepted.left_out).data).hexdigest(),
        "columns": [start.columns, start.dates],
        # What validation handles, such as outliers and the folds, depends on the later steps too.
        "handled": [(one.code, one.columns) for one in validated.builder.warnings if one.kind == "handled"],
        "published": sorted(start.published),
        "steps": [step.model_dump(mode="json", exclude={"materialize"}) for step in steps[: index + 1]],
    }
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


@cache
def code_version() -> str:
    """The package's source, since a checkout changes without a new version number, and its libraries' versions."""
    digest = hashlib.sha256(json.dumps(versions()).encode())
    # In a checkout the schemas lie outside the package's folder.
    homes = [Path(package.__path__[0]) for package in (featsift, featsift.schemas)]
    for file in dict.fromkeys(file for home in homes for file in sorted(home.rglob("*.py"))):
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def reuse(run: Run, key: str, task: str) -> tuple[Fit, dict[str, Artifact]] | None:
    """An earlier fit, with its tables copied into this run's folder."""
    found = look_up(run.output, key)
    if found is None:
        return None
    entry, files = found.entry, found.files
    artifacts = {name: run.folder.write_bytes(f"{task}/{name}.parquet", content) for name, content in files.items()}
    scores = pl.read_parquet(files["scores"]).sort("feature")
    return Fit(entry.op, scores, chosen=entry.chosen, warnings=entry.warnings), artifacts


def offer(run: Run, key: str, fit: Fit, artifacts: dict[str, Artifact]) -> None:
    """Let later runs reuse the step from this run's folder, which will outlast those before it."""
    entry = Entry(run_id=run.run_id, tables=artifacts, op=fit.op, chosen=dict(fit.chosen), warnings=list(fit.warnings))
    remember(run.output, key, entry)
