"""`serve`: run a spec on a schedule, until Ctrl-C or SIGTERM pauses it. Each run reads the spec file afresh."""

import hashlib
import re
import sys
from argparse import Namespace
from datetime import timedelta
from zoneinfo import available_timezones

from prefect import serve
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType

from featsift.cli.parameters import flow_parameters, overrides_of
from featsift.cli.terminal import say
from featsift.errors import InputError, quoted, suggestion
from featsift.flows.connection import connected
from featsift.flows.selection import select
from featsift.spec.read import read_spec

LONGEST_INTERVAL = timedelta(days=366).total_seconds()


def _schedule(cron: str | None, interval: float | None, timezone: str) -> Schedule:
    if timezone not in available_timezones():
        raise InputError(f"--timezone {quoted(timezone)} is unknown. {suggestion(timezone, available_timezones())}")
    if cron is not None:
        try:
            return Cron(cron, timezone=timezone)
        except ValueError:
            raise InputError(f'--cron {quoted(cron)} is not a cron expression, such as "0 2 * * *".') from None
    if interval is None or not 1 <= interval <= LONGEST_INTERVAL:
        raise InputError(f"--interval should be from 1 to {LONGEST_INTERVAL:.0f} seconds, not {interval:g}.")
    return Interval(timedelta(seconds=interval), timezone=timezone)


def handle(options: Namespace) -> None:
    schedule = _schedule(options.cron, options.interval, options.timezone)
    parameters = flow_parameters(options.spec, overrides_of(options))
    checked = read_spec(parameters["spec"], parameters.get("overrides"))
    # The hash of the output keeps two specs with the same name from replacing each other's deployment.
    digest = hashlib.sha256(str(checked.output).encode(errors="surrogateescape")).hexdigest()
    name = "-".join([*re.findall(r"\w+", checked.name[:100]), digest[:6]])
    with connected(scheduling=True):
        deployment = RunnerDeployment.from_flow(
            select, name, schedule=schedule, parameters=parameters, entrypoint_type=EntrypointType.MODULE_PATH
        )
        settings = get_current_settings()
        say(f"deployment  {select.name}/{name}")
        say(f"UI          {settings.ui_url}")
        say(f"API         {settings.api.url}")
        say(f"output      {checked.output}")
        sys.stdout.flush()
        serve(deployment, limit=1, print_starting_message=False)
