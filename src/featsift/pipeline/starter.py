"""The default spec for a table, written out with comments."""

import tempfile
from pathlib import Path

import yaml

from featsift.pipeline.load import find_target, open_input
from featsift.schemas.spec import default_steps
from featsift.spec.read import Overrides, quick_spec, read_spec

STEP_COMMENTS = {
    "variance": "drop constant and empty columns",
    "correlation": "of near copies, keep the one that says more about the target",
    "lasso": "keep what a sparse linear model needs; alpha by cross-validation",
    "logistic": "keep what a sparse logistic model needs; C by cross-validation",
}


def starter_spec(data: str, target: str, overrides: Overrides) -> str:
    spec = read_spec(quick_spec(data, target), overrides)
    with tempfile.TemporaryDirectory() as scratch:
        table = open_input(spec, Path(scratch)).table
        found = find_target(spec, table)
    assert found is not None
    options = spec.input.model_dump(mode="json", exclude_unset=True, exclude={"path"})
    roles = spec.columns.model_dump(mode="json")
    steps = [f"  - {_flow(step):<42} # {STEP_COMMENTS[step['method']]}" for step in default_steps(found.kind)]
    lines = [
        f"# {table.rows:,} rows and {len(table.schema):,} columns. Save this as SPEC.yaml for `featsift run`.",
        "# Relative paths start at the spec file.",
        f"name: {_flow(spec.name)}",
        f"input: {_flow({'path': spec.input.path, **options} if options else spec.input.path)}",
        "# output: runs/NAME",
        f"target: {_flow(found.name)}",
        f"task: {found.task}  # guessed from the target's values",
        "columns:",
        *(
            f"  {f'{key}: {_flow(roles[key])}':<18} # {field.description}"
            for key, field in type(spec.columns).model_fields.items()
        ),
        "validation: {}  # such as {columns: {age: {min: 0, nullable: false}}, on_failure: quarantine}",
        f"cv: {{folds: {spec.cv.folds}}}",
        f"seed: {spec.seed}",
        "steps:",
        *steps,
        "evaluate: false  # true scores the whole selection on held-out rows",
        "report: true  # writes report.html into the run folder",
        "gates: {min_features: 1}  # a run that fails a gate is kept, but not published",
    ]
    return "\n".join(lines) + "\n"


def _flow(value: object) -> str:
    """On one line, quoted wherever YAML needs it."""
    if isinstance(value, str) and not (value.isascii() and value.replace("/", "_").replace(".", "_").isidentifier()):
        return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=1 << 30).strip()
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=1 << 30).strip()[1:-1]
