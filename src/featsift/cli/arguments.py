"""Every command and its arguments. Nothing slow is imported here, so that `--help` answers at once.

To add a command, declare it below and write `commands/NAME.py`, which is imported only when that command runs.
"""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib.metadata import version
from typing import NoReturn

from featsift.flags import FLAGS, typed
from featsift.passwords import without_passwords

# In the order in which they work, from the root of a checkout. The tests run them.
EXAMPLES = {
    "select": "select data/diabetes.csv -t progression --max-k 5",
    "explain": "explain runs/diabetes bmi",
    "compare": "compare data/diabetes.csv -t progression --add bmi",
    "apply": "apply runs/diabetes data/diabetes.csv -o features.csv",
    "export": "export runs/diabetes --to sql --table patients",
    "init": "init data/diabetes.csv -t progression --ignore 's[1-3]'",
    "run": "run runs/diabetes/spec.yaml --direct",
}
EPILOG = """
Exit status: 0 done; 2 bad spec, data or manifest; 3 held by a question or a gate; 1 anything else.
Shell completion: eval "$(register-python-argcomplete featsift)"
"""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """The message may quote an argument that is a database's URL."""
        super().error(without_passwords(message))


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="featsift",
        description="Select a table's columns, with a reason for each, and replay the selection on new data.",
        epilog=_examples(*EXAMPLES) + EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"featsift {version('featsift')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command", required=True)

    def command(name: str, summary: str, **positional: str) -> ArgumentParser:
        """Each keyword is a positional argument, and its value is the name that the help shows for it."""
        added = commands.add_parser(
            name, help=summary, description=summary, epilog=_examples(name), formatter_class=RawDescriptionHelpFormatter
        )
        for key, shown in positional.items():
            added.add_argument(key, metavar=shown)
        return added

    select = command("select", "select a table's columns by the recommended steps; start here", source="DATA")
    _add_shared(select, needs_target=True)
    _add_results(select)

    run = command("run", "run a spec, or `select`, as a Prefect flow", source="SPEC|DATA")
    _add_shared(run)
    _add_results(run)
    run.add_argument("--direct", action="store_true", help="run the same steps without Prefect")

    init = command("init", "print a commented spec for a table", source="DATA")
    _add_shared(init, needs_target=True)

    compare = command("compare", "say what adding or dropping columns does to the held-out score", source="DATA|SPEC")
    compare.add_argument("--base", metavar="MANIFEST|LIST.txt", help="the columns to start from (default: all others)")
    for flag in "add", "drop":
        summary = f"a column, pattern or family to {flag}; can be repeated"
        compare.add_argument(f"--{flag}", metavar="COLUMN", action="append", default=[], help=summary)
    compare.add_argument("--json", action="store_true", help="print the result as JSON")
    _add_shared(compare)

    apply = command("apply", "replay a manifest on new data", manifest="MANIFEST", data="DATA")
    apply.add_argument("-o", "--output", metavar="FILE", required=True, help="ends in .parquet or .csv")
    apply.add_argument("--checks", metavar="FILE.json", help="write the warnings about the new data here")
    gate = apply.add_mutually_exclusive_group()
    gate.add_argument("--strict", action="store_true", help="on any warning, write no features and exit 3")
    gate.add_argument("--force", action="store_true", help="write the features even if the data is broken")
    apply.add_argument("--dask", metavar="WORKERS", help="a count of local Dask workers, or a scheduler's address")
    _add_set(apply, "a reading option: input.encoding=latin-1")

    export = command("export", "print the selection as a list, as SQL or as a dbt model", manifest="MANIFEST")
    export.add_argument("--to", choices=["list", "sql", "dbt"], required=True, help="what to print")
    export.add_argument("--table", metavar="NAME", help="the table to select from, or for dbt the model")
    export.add_argument("--dialect", metavar="NAME", default="duckdb", help="duckdb (default), postgres, sqlite, ...")

    explain = command("explain", "say why each column, or one, was kept or dropped", manifest="MANIFEST")
    explain.add_argument("column", metavar="COLUMN", nargs="?")
    explain.add_argument("--by", choices=["family"], help="each family's kept count, and the loss without it")

    report = command("report", "write a run's report as one HTML file that works offline", manifest="MANIFEST")
    report.add_argument("-o", "--output", metavar="FILE.html", default="report.html", help="by default report.html")

    serve = command("serve", "run specs on a schedule, until stopped")
    serve.add_argument("specs", metavar="SPEC", nargs="+")
    serve.add_argument("--name", action="append", default=[], help="the deployment's name; give one for each spec")
    when = serve.add_mutually_exclusive_group(required=True)
    when.add_argument("--cron", metavar="EXPR", help='when to run: "0 2 * * *"')
    when.add_argument("--interval", metavar="SECONDS", type=float, help="the time between runs")
    serve.add_argument("--timezone", metavar="ZONE", default="UTC", help="of --cron and {date} (default: UTC)")
    serve.add_argument("-o", "--output", metavar="DIR", help="the output folder, instead of the spec's")
    _add_shared(serve)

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


def _examples(*commands: str) -> str:
    lines = "".join(f"  featsift {EXAMPLES[name]}\n" for name in commands if name in EXAMPLES)
    return lines and f"for example:\n{lines}"


def _add_shared(parser: ArgumentParser, needs_target: bool = False) -> None:
    parser.add_argument("-t", "--target", metavar="COLUMN", required=needs_target, help="the column to predict")
    shared = parser.add_argument_group("short for spec keys", "Those for lists take a name or a pattern, and repeat.")
    for name, flag in FLAGS.items():
        action = "append" if flag.adds else "store"
        shared.add_argument(typed(name), metavar=flag.value, type=flag.parse, action=action, help=flag.help)
    _add_set(parser)


def _add_results(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", help="the output folder (default: runs/NAME)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--quiet", action="store_true", help="print only errors, and why a run is held")


def _add_set(parser: ArgumentParser, summary: str = "change a spec key: cv.folds=10") -> None:
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help=summary)
