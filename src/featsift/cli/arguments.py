"""Every command and its arguments. Nothing slow is imported here, so that `--help` answers at once.

To add a command, declare it below and write `commands/NAME.py`, which is imported only when that command runs.
"""

from argparse import ArgumentParser
from typing import NoReturn

from featsift.passwords import without_passwords


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """The message may quote an argument that is a database's URL."""
        super().error(without_passwords(message))


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="featsift",
        description="Select a table's columns, with a reason for each, and replay the selection on new data.",
        epilog="Exit status: 0 done; 2 bad spec, data or manifest; 3 held back by a gate; 1 anything else.",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command", required=True)

    def command(name: str, summary: str, **positional: str) -> ArgumentParser:
        """Each keyword is a positional argument, and its value is the name that the help shows for it."""
        added = commands.add_parser(name, help=summary)
        for key, shown in positional.items():
            added.add_argument(key, metavar=shown)
        return added

    select = command("select", "select a table's columns by the recommended steps; start here", data="DATA")
    select.add_argument("--target", metavar="COLUMN", required=True, help="the column to predict")
    select.add_argument("--output", metavar="DIR", help="the output folder (default: runs/NAME)")
    _add_set(select)

    run = command("run", "select columns, by a spec or by the default pipeline")
    run.add_argument("source", metavar="SPEC|DATA", help="a YAML spec, or a table with --target")
    run.add_argument("--target", metavar="COLUMN", help="the column to predict")
    run.add_argument("--output", metavar="DIR", help="the output folder (default: runs/NAME)")
    _add_set(run)
    run.add_argument("--direct", action="store_true", help="run the same steps without Prefect")

    init = command("init", "print a commented spec for a table", data="DATA")
    init.add_argument("--target", metavar="COLUMN", required=True, help="the column to predict")
    _add_set(init)

    apply = command("apply", "replay a manifest on new data", manifest="MANIFEST", data="DATA")
    apply.add_argument("--output", metavar="FILE.parquet", required=True)
    apply.add_argument("--checks", metavar="FILE.json", help="write the warnings about the new data here")
    apply.add_argument("--strict", action="store_true", help="on any warning, write no features and exit 3")
    apply.add_argument("--dask", metavar="WORKERS", help="a count of local Dask workers, or a scheduler's address")
    _add_set(apply, "a reading option: input.encoding=latin-1")

    export = command("export", "print one SELECT that makes the same features as apply", manifest="MANIFEST")
    export.add_argument("--to", choices=["sql"], required=True, help="the language to print")
    export.add_argument("--table", metavar="NAME", required=True, help="the table to select from")
    export.add_argument("--dialect", metavar="NAME", default="duckdb", help="duckdb (default), postgres, sqlite, ...")

    explain = command("explain", "say why each column, or one, was kept or dropped", manifest="MANIFEST")
    explain.add_argument("column", metavar="COLUMN", nargs="?")

    report = command("report", "write a run's report as one HTML file that works offline", manifest="MANIFEST")
    report.add_argument("--output", metavar="FILE.html", default="report.html", help="by default report.html")

    serve = command("serve", "run specs on a schedule, until stopped")
    serve.add_argument("specs", metavar="SPEC", nargs="+")
    serve.add_argument("--name", action="append", default=[], help="the deployment's name; give one for each spec")
    when = serve.add_mutually_exclusive_group(required=True)
    when.add_argument("--cron", metavar="EXPR", help='when to run: "0 2 * * *"')
    when.add_argument("--interval", metavar="SECONDS", type=float, help="the time between runs")
    serve.add_argument("--timezone", metavar="ZONE", default="UTC", help="of --cron and {date} (default: UTC)")
    serve.add_argument("--output", metavar="DIR", help="the output folder, instead of the spec's")
    _add_set(serve)

    diff = command("diff", "show which columns came and went, and what else changed")
    diff.add_argument("before", metavar="MANIFEST_A")
    diff.add_argument("after", metavar="MANIFEST_B")
    diff.add_argument("--json", action="store_true", help="print all of it as JSON")

    command("verify", "check a manifest and its files' hashes", manifest="MANIFEST")

    history = command("history", "list an output's runs, and who published which", output="DIR")
    history.add_argument("--json", action="store_true", help="print the runs as JSON")

    publish = command("publish", "accept a run that a gate held back, or roll back to an older one", manifest="RUN")
    publish.add_argument("--reason", metavar="TEXT", help="why, for the log that history shows")

    pin = command("pin", "mark a run so that prune spares it", manifest="RUN")
    pin.add_argument("--remove", action="store_true", help="take the mark away")

    prune = command("prune", "remove old and abandoned runs")
    prune.add_argument("output", metavar="DIR", help="the output folder")
    prune.add_argument("--keep", metavar="N", type=int, required=True, help="how many of the newest runs to keep")
    prune.add_argument(
        "--abandoned-after",
        metavar="HOURS",
        type=float,
        default=24,
        help="in S3, leave an unfinished run alone until it has written nothing for this long (default: 24)",
    )
    return parser


def _add_set(parser: ArgumentParser, summary: str = "change a spec key: steps.lasso.alpha=0.3") -> None:
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help=summary)
