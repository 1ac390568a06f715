"""`serve`."""

import argparse
import sys

from featsift.cli.run import add_set_option
from featsift.cli.terminal import Commands, say


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("serve", help="run a spec on a schedule, until stopped")
    parser.add_argument("spec", metavar="SPEC")
    when = parser.add_mutually_exclusive_group(required=True)
    when.add_argument("--cron", metavar="EXPR", help='when to run: "0 2 * * *"')
    when.add_argument("--interval", metavar="SECONDS", type=float, help="the time between runs")
    parser.add_argument("--timezone", metavar="ZONE", default="UTC", help="of --cron and {date} (default: UTC)")
    parser.add_argument("--output", metavar="DIR", help="the output folder, in place of the spec's")
    add_set_option(parser)
    parser.set_defaults(handle=_serve)


def _serve(options: argparse.Namespace) -> None:
    from featsift.flows.serve import schedule_of, serve_spec
    from featsift.spec.read import absolute, as_mapping

    overrides = as_mapping(options.set)
    if options.output is not None:
        overrides["output"] = absolute(options.output)
    serve_spec(options.spec, overrides, schedule_of(options.cron, options.interval, options.timezone), _say_now)


def _say_now(text: str) -> None:
    say(text)
    sys.stdout.flush()
