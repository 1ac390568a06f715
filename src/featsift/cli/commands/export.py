"""`export`: print a manifest's replay as SQL."""

import sys
from argparse import Namespace
from importlib.util import find_spec

from featsift.cli.terminal import note
from featsift.errors import InputError, listed, printable
from featsift.replay.chain import Replay
from featsift.schemas.manifest import read_manifest, recorded


def handle(options: Namespace) -> None:
    if not find_spec("sqlglot"):
        raise InputError("export needs sqlglot. Install it with: pip install 'featsift[sql]'")
    from featsift.replay import sql  # noqa: PLC0415

    manifest = read_manifest(options.manifest)
    dialect, reading = options.dialect.lower().replace("postgresql", "postgres"), manifest.input.reading
    # A query cannot ask whether a column exists, and a table to be scored seldom has the training weights.
    weight = recorded(manifest, "columns", "weight")
    ids = recorded(manifest, "columns", "ids") or ()
    carried = [name for name in manifest.carried if name != weight or name in ids]
    null_values, units = reading.get("null_values"), reading.get("units")
    query = sql.as_sql(
        Replay([step.op for step in manifest.steps], manifest.outputs),
        {column.name: column.type for column in manifest.input.columns},
        carried,
        [str(code) for code in null_values] if isinstance(null_values, list) else [],
        options.table,
        dialect,
    )
    if dialect not in sql.TESTED_DIALECTS:
        note(f"warning: the dialect {dialect} is untested. Compare its result with that of `featsift apply`.")
    if isinstance(units, dict) and (with_units := [name for name in manifest.selected if name in units]):
        note(f"warning: the run took the units off {listed(with_units)}. The query expects plain numbers there.")
    # A file or a pipe gets every name exactly, but a control code in one must not steer a terminal.
    print("\n".join(map(printable, query.split("\n"))) if sys.stdout.isatty() else query)
