"""The specs that `init` and `select` write: a checked spec as YAML, with comments."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from featsift.findings import as_yaml
from featsift.pipeline.load import open_input
from featsift.schemas.manifest import TargetRecord
from featsift.schemas.spec import Columns, Gates, Spec
from featsift.spec.patterns import with_patterns_expanded
from featsift.validation.roles import check_roles

STEP_COMMENTS = {
    "calendar": "take dates apart into hour, weekday, month and the like",
    "variance": "drop constant and empty columns",
    "duplicates": "keep one of each set of identical columns",
    "auto": "drop the columns that do not help on held-out rows",
}
KEY_COMMENTS = {
    "validation": "such as {columns: {age: {min: 0, nullable: false}}, on_failure: quarantine}",
    "evaluate": "score the whole selection on held-out rows",
    "report": "write report.html into the run folder",
}
# These keys have lines of their own. Any other that the spec sets follows the steps.
WRITTEN = ("name", "output", "target", "task", "columns", "steps", "gates")
# Written as comments, since the right limits depend on the table.
OPTIONAL_GATES = {
    "max_score_loss": (0.05, "hold a run that scores this much below all columns"),
    "max_change": (0.6, "or one whose columns differ this much from the published ones"),
    "warnings": (["drifted", "unseen_level"], "or one with any of these findings"),
}


def starter_spec(spec: Spec) -> str:
    """The table is opened, so that a misspelt column is refused now."""
    with tempfile.TemporaryDirectory() as scratch:
        table = open_input(spec, Path(scratch)).table
        check_roles(with_patterns_expanded(spec, list(table.schema)), table)
    header = f"# {table.rows:,} rows and {len(table.schema):,} columns. Save this as SPEC.yaml for `featsift run`."
    return _as_text(header, spec)


def selected_spec(spec: Spec, target: TargetRecord) -> str:
    """The spec of a run, with the task that was guessed, so that other rows cannot tip the guess."""
    header = "# Written by featsift. `featsift run` and `featsift serve` take it as it is."
    # Several targets can be of both kinds, which only the guess allows.
    return _as_text(header, spec if target.parts else spec.model_copy(update={"task": target.task}))


def _as_text(header: str, spec: Spec) -> str:
    given = spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
    source, roles = given.pop("input"), spec.columns.model_dump(mode="json")
    others = {"validation": {}, "cv": {"folds": spec.cv.folds}, "seed": spec.seed, "evaluate": False} | given
    lines = [
        header,
        "# Relative paths start at the spec file.",
        f"name: {as_yaml(spec.name)}",
        f"input: {as_yaml(source['path'] if list(source) == ['path'] else source)}",
        *_password_lines(spec),
        "# output: runs/NAME" if spec.output is None else f"output: {as_yaml(spec.output)}",
        f"target: {as_yaml(given['target'])}",
        f"task: {spec.task}",
        "columns:",
        *(_line(f"  {key}: {as_yaml(roles[key])}", one.description) for key, one in Columns.model_fields.items()),
        "steps:" if spec.steps else "steps: []",
        *(_line(f"  - {as_yaml(_short(step))}", STEP_COMMENTS.get(step["method"])) for step in given["steps"]),
        *(
            _line(f"{key}: {as_yaml(value)}", KEY_COMMENTS.get(key))
            for key, value in others.items()
            if key not in WRITTEN
        ),
        _line("gates:", "a run that fails a gate is kept, but not published"),
        *_gate_lines(spec.gates),
    ]
    return "\n".join(lines) + "\n"


def _password_lines(spec: Spec) -> Iterator[str]:
    if spec.input.has_password:
        yield "# The password is left out. It is taken from PGPASSWORD or ~/.pgpass; or write USER:${NAME}@ in the URL."


def _gate_lines(gates: Gates) -> Iterator[str]:
    given = {"min_features": gates.min_features} | gates.model_dump(mode="json", exclude_unset=True)
    yield from (f"  {key}: {as_yaml(value)}" for key, value in given.items())
    for key, (value, comment) in OPTIONAL_GATES.items():
        if key not in given:
            yield _line(f"  # {key}: {as_yaml(value)}", comment)


def _short(step: dict[str, Any]) -> dict[str, Any]:
    """With the method first, and no id that only repeats it."""
    return {"method": step["method"]} | {key: one for key, one in step.items() if (key, one) != ("id", step["method"])}


def _line(text: str, comment: str | None) -> str:
    return f"{text:<30}  # {comment}" if comment else text
