"""`apply` and `explain`."""

import argparse

from featsift.cli.terminal import Commands, print_table, say, showing_progress
from featsift.errors import counted, quoted


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("apply", help="replay a manifest on new data")
    parser.add_argument("manifest", metavar="MANIFEST")
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("--output", metavar="FILE.parquet", required=True)
    parser.add_argument(
        "--set", metavar="KEY=VALUE", action="append", default=[], help="a reading option: input.encoding=latin-1"
    )
    parser.set_defaults(handle=_apply)

    parser = commands.add_parser("explain", help="say why each column, or one, was kept or dropped")
    parser.add_argument("manifest", metavar="MANIFEST")
    parser.add_argument("column", metavar="COLUMN", nargs="?")
    parser.set_defaults(handle=_explain)


def _apply(options: argparse.Namespace) -> None:
    from featsift.pipeline.apply import apply_to_file
    from featsift.schemas.manifest import read_manifest
    from featsift.spec.read import as_mapping

    manifest = read_manifest(options.manifest)
    reading = {key.removeprefix("input."): value for key, value in as_mapping(options.set).items()}
    with showing_progress():
        rows = apply_to_file(manifest, options.data, options.output, reading)
    say(f"{counted(rows, 'row')} of {counted(len(manifest.outputs), 'feature')} written to {options.output}")


def _explain(options: argparse.Namespace) -> None:
    from featsift.inspection.explain import history, outcomes
    from featsift.schemas.manifest import read_manifest

    manifest = read_manifest(options.manifest)
    if options.column is None:
        rows = [[name, outcome.fate, outcome.step, outcome.reason] for name, outcome in outcomes(manifest).items()]
        print_table(["column", "fate", "step", "reason"], rows)
        return
    outcome, said = history(manifest, options.column)
    by = f" by {outcome.step}" if outcome.fate == "dropped" else ""
    say(f"{quoted(options.column)}: {outcome.fate}{by}: {outcome.reason}")
    for step, reason in said:
        say(f"  {step}: {reason}")
    for warning in manifest.warnings:
        if warning.column == options.column:
            say(f"  warning: {warning.message}")
