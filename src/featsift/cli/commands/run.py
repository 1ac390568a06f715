"""`run`: select columns, and print a summary of the run."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import featsift
from featsift.cli.terminal import note, print_table, say, showing_progress
from featsift.deferred import deferred
from featsift.errors import InputError, counted, listed, quoted
from featsift.execution.dask_setup import check_dask
from featsift.inspection.summary import funnel
from featsift.schemas.manifest import Manifest, location_of, read_manifest
from featsift.spec.read import Overrides, absolute, as_mapping, quick_spec, read_spec
from featsift.store.output import MANIFEST
from featsift.store.published import home_of, parse_published

launch = deferred("featsift.cli.launch")

MOST_WARNINGS = 20


def handle(options: Namespace) -> None:
    overrides = overrides_of(options)
    suffix = Path(options.source).suffix.lower()
    spec: str | dict[str, Any] = options.source
    if options.target is not None and suffix in (".yaml", ".yml"):
        overrides["target"] = options.target
    elif options.target is not None:
        spec = quick_spec(absolute(options.source), options.target)
    elif suffix in (".csv", ".tsv", ".gz", ".parquet", ".xlsx", ".arrow", ".feather", ".jsonl", ".arff", ".data"):
        raise InputError(f"{quoted(options.source)} is a table, not a spec. Add --target COLUMN.")
    with showing_progress():
        manifest = featsift.run(spec, overrides) if options.direct else _as_flow(spec, overrides)
    summarise(manifest)


def overrides_of(options: Namespace) -> dict[str, Any]:
    """The changes to the spec that `--set` and `--output` ask for."""
    return as_mapping(options.set) | ({} if options.output is None else {"output": absolute(options.output)})


def _as_flow(spec: str | dict[str, Any], overrides: Overrides) -> Manifest:
    parameters = flow_parameters(spec, overrides)
    return read_manifest(launch.run_selection(parameters))


def flow_parameters(spec: str | dict[str, Any], overrides: Overrides | None) -> dict[str, Any]:
    """The parameters for `featsift-select`. A bad spec is refused here, before Prefect is even imported."""
    checked = read_spec(spec, overrides)
    check_dask(checked.dask)
    if isinstance(spec, str) and not Path(spec := absolute(spec)).is_file():
        # A pipe cannot be read a second time.
        return {"spec": checked.model_dump(mode="json", by_alias=True, exclude_unset=True)}
    return {"spec": spec, "overrides": as_mapping(overrides)}


def summarise(manifest: Manifest) -> None:
    for warning in manifest.warnings[:MOST_WARNINGS]:
        note(f"warning: {warning.message}")
    if len(manifest.warnings) > MOST_WARNINGS:
        note(f"warning: {len(manifest.warnings) - MOST_WARNINGS:,} more are in the manifest.")
    if target := manifest.target:
        classes = f", {len(target.classes)} classes" if target.classes else ""
        guess = " (guessed; `task` overrides it)" if target.guessed else ""
        say(f"{counted(manifest.input.rows, 'row')}; target {quoted(target.name)}: {target.task}{classes}{guess}")
        say()
    rows = [
        [stage.name, f"{stage.before:,}", f"{stage.after:,}", stage.duration, "cached" * stage.cached]
        for stage in funnel(manifest)
    ]
    print_table(["step", "in", "out", "seconds", ""], rows)
    say()
    say(f"selected  {listed(manifest.selected)}")
    if (found := manifest.evaluation) and found.score is not None and found.baseline_score is not None:
        spread = f" (sd {found.spread:.3f})" if found.spread is not None else ""
        baseline = f"all columns {found.baseline_score:.3f}"
        say(f"score     {found.metric} {found.score:.3f}{spread} on held-out rows; {baseline}")
    folder = location_of(manifest).removesuffix("manifest.json")
    for name in ("features", "report"):
        if name in manifest.artifacts:
            say(f"{name:<10}{folder}{manifest.artifacts[name].path}")
    output = home_of(manifest)
    published = parse_published(output, output.read(MANIFEST))
    if published is None or published.run_id == manifest.run_id:
        say(f"manifest  {output.at(MANIFEST)}")
    else:
        say(f"manifest  {location_of(manifest)}")
        by = "a roll-back to run" if published.rolled_back else "the newer run"
        say(f"not published: overtaken by {by} {published.run_id}")
