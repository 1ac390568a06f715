"""`export`: print a selection as a list of columns, as SQL or as a dbt model."""

import sys
from argparse import Namespace

from featsift.errors import InputError, listed, printable
from featsift.extras import require_extra
from featsift.inspection.explain import strongest_first
from featsift.schemas.manifest import Manifest, conversions_of, read_manifest, recorded, replay_of, types_of

# A double holds every whole number up to here.
_LARGEST_EXACT = 2**53


def handle(options: Namespace) -> None:
    manifest = read_manifest(options.manifest)
    if options.to == "list":
        lines = strongest_first(manifest)
        if broken := [name for name in lines if "\n" in name or "\r" in name]:
            raise InputError(f"a list cannot hold {listed(broken)}, with its line break. Read `selected` instead.")
    else:
        dialect = options.dialect.lower().replace("postgresql", "postgres")
        table = manifest.name if options.table is None else options.table
        lines = _query(manifest, table, dialect, for_dbt=options.to == "dbt").split("\n")
    for line in lines:
        # A file or a pipe gets every name exactly, but a control code in one must not steer a terminal.
        print(printable(line) if sys.stdout.isatty() else line)


def _query(manifest: Manifest, table: str, dialect: str, for_dbt: bool) -> str:
    require_extra("sql", ["sqlglot"], "export")
    from featsift.replay.sql import query, syntax  # noqa: PLC0415

    replay = query.ReplayQuery(
        replay_of(manifest), _carried(manifest), types_of(manifest), conversions_of(manifest), _exact(manifest)
    )
    text = replay.dbt_model(table, dialect) if for_dbt else replay.sql(table, dialect)
    if dialect not in syntax.TESTED_DIALECTS:
        print(f"warning: the dialect {dialect} is untested. Compare its result with `featsift apply`.", file=sys.stderr)
    return text


def _carried(manifest: Manifest) -> list[str]:
    """A query cannot ask whether a column exists, and a table to be scored seldom has those that serve training."""
    ids = recorded(manifest, "columns", "ids") or ()
    for_training = [recorded(manifest, "columns", role) for role in ("weight", "frequency", "split")]
    return [name for name in manifest.carried if name not in for_training or name in ids]


def _exact(manifest: Manifest) -> set[str]:
    """The columns that are carried or are labels, and those whose numbers are too long for a double."""
    seen = manifest.reference.columns if manifest.reference else {}
    long = {name for name, one in seen.items() if max(map(abs, one.edges or [0])) > _LARGEST_EXACT}
    return {*long, *manifest.carried, *(recorded(manifest, "columns", "categorical") or ())}
