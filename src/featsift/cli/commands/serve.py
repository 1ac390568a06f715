"""`serve`: run specs on a schedule, until Ctrl-C or SIGTERM pauses it. Each run reads its spec file afresh."""

import hashlib
import re
import sys
from argparse import Namespace
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from itertools import zip_longest
from typing import Any
from zoneinfo import available_timezones

from prefect import serve
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType

from featsift.cli.parameters import flow_parameters, overrides_from
from featsift.cli.terminal import say
from featsift.errors import InputError, counted, quoted, suggestion
from featsift.flows.connection import connected, fits_prefect
from featsift.flows.selection import select
from featsift.passwords import without_passwords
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
    if options.name and len(options.name) != len(options.specs):
        given = f"{counted(len(options.name), 'name')} for {counted(len(options.specs), 'spec')}"
        raise InputError(f"--name gives {given}. Give it once for each spec, in their order.")
    overrides = overrides_from(options)
    served = [_served(spec, name, overrides) for spec, name in zip_longest(options.specs, options.name)]
    for what, values in ("output", [one.output for one in served]), ("name", [one.name for one in served]):
        if twice := [value for value, count in Counter(values).items() if count > 1]:
            raise InputError(f"two of the specs have the {what} {quoted(twice[0])}. Give each its own.")
    with connected(scheduling=True):
        deployments = [
            RunnerDeployment.from_flow(
                select,
                one.name,
                schedule=schedule,
                parameters=one.parameters,
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            for one in served
        ]
        for one in served:
            say(f"deployment  {select.name}/{one.name}")
            say(f"output      {one.output}")
        settings = get_current_settings()
        say(f"UI          {settings.ui_url}")
        say(f"API         {settings.api.url}")
        sys.stdout.flush()
        serve(*deployments, limit=1, print_starting_message=False)


@dataclass(frozen=True)
class _Served:
    name: str
    output: str
    parameters: dict[str, Any]


def _served(spec: str, name: str | None, overrides: dict[str, Any]) -> _Served:
    parameters = flow_parameters(spec, overrides)
    if not fits_prefect(parameters):
        raise InputError(
            f"spec {quoted(spec)} and its overrides are more than Prefect stores for a deployment. "
            "Save them in a file, and serve that."
        )
    checked = read_spec(parameters["spec"], parameters["overrides"])
    if without_passwords(parameters) != parameters:
        raise InputError(
            "Prefect would store the database's password with the deployment. Write ${NAME} in its place, and set "
            "that variable."
        )
    output = str(checked.output)
    if name is None:
        # The hash of the output keeps two specs with the same name from replacing each other's deployment.
        digest = hashlib.sha256(output.encode(errors="surrogateescape")).hexdigest()
        name = "-".join([*re.findall(r"\w+", checked.name[:100]), digest[:6]])
    elif not re.fullmatch(r"\w[\w -]{0,99}", name):
        raise InputError(f"--name {quoted(name)} should be at most 100 letters, digits, spaces, _ and -.")
    return _Served(name, output, parameters)
