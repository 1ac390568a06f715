"""The specs that `init` and `select` write: a checked spec as YAML, with comments and gates for a schedule."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from featsift.findings import as_yaml
from featsift.pipeline.load import find_target, open_input
from featsift.pipeline.publishing.gates import own_faults
from featsift.schemas.manifest import Manifest, TargetRecord
from featsift.schemas.spec import Columns, Gates, Spec
from featsift.spec.read import Overrides, as_mapping, quick_spec, read_spec

RECOMMENDED = {
    "steps": [{"method": "variance"}, {"method": "duplicates"}, {"method": "auto"}],
    "evaluate": {"model": "auto"},
}
STEP_COMMENTS = {
    "variance": "drop constant and empty columns",
    "duplicates": "keep one of each set of identical columns",
    "correlation": "of near copies, keep the one that says more about the target",
    "lasso": "keep what a sparse linear model needs; alpha by cross-validation",
    "logistic": "keep what a sparse logistic model needs; C by cross-validation",
    "auto": "keep the columns that clearly help on held-out rows",
}
KEY_COMMENTS = {
    "validation": "such as {columns: {age: {min: 0, nullable: false}}, on_failure: quarantine}",
    "evaluate": "score the whole selection on held-out rows",
    "report": "write report.html into the run folder",
}
# These keys have lines of their own. Any other that the spec sets follows the steps.
WRITTEN = ("name", "output", "target", "task", "columns", "steps", "gates")
SCHEDULE_GATES: dict[str, tuple[Any, str]] = {
    "warnings": (
        ["leak", "no_signal", "drifted", "unseen_level", "more_missing", "other_selection"],
        "hold a run with any of these",
    ),
    "max_score_loss": (0.05, "or one that scores this much below all columns"),
    "min_stability": (0.3, "or one whose folds agree this little on the columns"),
    "max_change": (0.6, "or one whose columns differ this much from the published ones"),
}


def starter_spec(data: str, target: str, overrides: Overrides) -> str:
    """The default pipeline for a table. Nothing has run yet, so the gates are commented out."""
    spec = read_spec(quick_spec(data, target), overrides)
    with tempfile.TemporaryDirectory() as scratch:
        table = open_input(spec, Path(scratch)).table
        found = find_target(spec, table)
    assert found is not None
    header = f"# {table.rows:,} rows and {len(table.schema):,} columns. Save this as SPEC.yaml for `featsift run`."
    output = spec.output if "output" in as_mapping(overrides) else None
    return _as_text(header, spec.model_copy(update={"output": output}), found, None)


def selected_spec(spec: Spec, manifest: Manifest) -> str:
    """The spec of a finished run, with those gates for a schedule that the run would have passed."""
    assert manifest.target is not None
    header = "# Written by `featsift select`. `featsift run` and `featsift serve` take it as it is."
    return _as_text(header, spec, manifest.target, manifest)


def _as_text(header: str, spec: Spec, target: TargetRecord, finished: Manifest | None) -> str:
    given = spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
    source, roles = given.pop("input"), spec.columns.model_dump(mode="json")
    # Several targets can be of both kinds, which only the guess allows.
    task = spec.task if target.parts else target.task
    others = {"validation": {}, "cv": {"folds": spec.cv.folds}, "seed": spec.seed, "evaluate": False} | given
    lines = [
        header,
        "# Relative paths start at the spec file.",
        f"name: {as_yaml(spec.name)}",
        f"input: {as_yaml(source['path'] if list(source) == ['path'] else source)}",
        *_password_lines(spec),
        "# output: runs/NAME" if spec.output is None else f"output: {as_yaml(spec.output)}",
        f"target: {as_yaml(given['target'])}",
        _line(f"task: {task}", "guessed from the target's values" * target.guessed),
        "columns:",
        *(_line(f"  {key}: {as_yaml(roles[key])}", one.description) for key, one in Columns.model_fields.items()),
        "steps:" if spec.steps else "steps: []",
        *(_line(f"  - {as_yaml(_short(step))}", STEP_COMMENTS.get(step["method"])) for step in given["steps"] or ()),
        *(
            _line(f"{key}: {as_yaml(value)}", KEY_COMMENTS.get(key))
            for key, value in others.items()
            if key not in WRITTEN
        ),
        _line("gates:", "a run that fails a gate is kept, but not published"),
        *_gate_lines(spec, finished),
    ]
    return "\n".join(lines) + "\n"


def _password_lines(spec: Spec) -> Iterator[str]:
    if spec.input.has_password:
        yield "# The password is left out. It is taken from PGPASSWORD or ~/.pgpass; or write USER:${NAME}@ in the URL."


def _gate_lines(spec: Spec, finished: Manifest | None) -> Iterator[str]:
    given = {"min_features": spec.gates.min_features} | spec.gates.model_dump(mode="json", exclude_unset=True)
    yield from (f"  {key}: {as_yaml(value)}" for key, value in given.items())
    for key, (value, comment) in SCHEDULE_GATES.items():
        if key == "warnings" and finished is not None:
            # The other codes still guard the schedule.
            raised = [code for code in value if any(warning.code == code for warning in finished.warnings)]
            value = [code for code in value if code not in raised]
            comment += f"; add {', '.join(raised)} once this run's warning is answered" * bool(raised)
        if key not in given:
            passes = finished is not None and not any(own_faults(Gates.model_validate({key: value}), finished))
            yield _line(f"  {'# ' * (not passes)}{key}: {as_yaml(value)}", comment)


def _short(step: dict[str, Any]) -> dict[str, Any]:
    """With the method first, and no id that only repeats it."""
    return {"method": step["method"]} | {key: one for key, one in step.items() if (key, one) != ("id", step["method"])}


def _line(text: str, comment: str | None) -> str:
    return f"{text:<30}  # {comment}" if comment else text
