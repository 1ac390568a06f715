"""`run` and `init`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from featsift.cli.terminal import Commands, note, print_table, say, showing_progress
from featsift.errors import InputError, counted, listed, quoted

if TYPE_CHECKING:
    from featsift.schemas.manifest import Manifest

MOST_WARNINGS = 20


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("run", help="select columns, by a spec or by the default pipeline")
    parser.add_argument("source", metavar="SPEC|DATA", help="a YAML spec, or a table with --target")
    parser.add_argument("--target", metavar="COLUMN", help="the column to predict")
    parser.add_argument("--output", metavar="DIR", help="the output folder (default: runs/NAME)")
    add_set_option(parser)
    parser.add_argument("--direct", action="store_true", help="run the same steps without Prefect")
    parser.set_defaults(handle=_run)

    parser = commands.add_parser("init", help="print a commented spec for a table")
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("--target", metavar="COLUMN", required=True, help="the column to predict")
    add_set_option(parser)
    parser.set_defaults(handle=_init)


def add_set_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set", metavar="KEY=VALUE", action="append", default=[], help="change a spec key: steps.lasso.alpha=0.3"
    )


def _run(options: argparse.Namespace) -> None:
    from featsift.spec.read import absolute, as_mapping, quick_spec

    overrides = as_mapping(options.set)
    suffix = Path(options.source).suffix.lower()
    spec: str | dict[str, Any] = options.source
    if options.target is not None and suffix in (".yaml", ".yml"):
        overrides["target"] = options.target
    elif options.target is not None:
        spec = quick_spec(absolute(options.source), options.target)
    elif suffix in (".csv", ".tsv", ".gz", ".parquet", ".xlsx", ".arrow", ".feather", ".jsonl", ".arff", ".data"):
        raise InputError(f"{quoted(options.source)} is a table, not a spec. Add --target COLUMN.")
    if options.output is not None:
        overrides["output"] = absolute(options.output)
    with showing_progress():
        if options.direct:
            from featsift.pipeline.direct import run

            manifest = run(spec, overrides)
        else:
            from featsift.flows.launch import launch

            manifest = launch(spec, overrides)
    _summarise(manifest)


def _summarise(manifest: "Manifest") -> None:
    from featsift.inspection.summary import funnel
    from featsift.schemas.manifest import location_of
    from featsift.store.output import MANIFEST
    from featsift.store.published import home_of, parse_published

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
        [
            stage.name,
            f"{stage.before:,}",
            f"{stage.after:,}",
            "" if stage.seconds is None else f"{stage.seconds:.2f}",
            "cached" * stage.cached,
        ]
        for stage in funnel(manifest)
    ]
    print_table(["step", "in", "out", "seconds", ""], rows, right=(1, 2, 3))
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


def _init(options: argparse.Namespace) -> None:
    from featsift.pipeline.starter import starter_spec

    with showing_progress():
        print(starter_spec(options.data, options.target, options.set), end="")
