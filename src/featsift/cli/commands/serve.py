"""Run a spec on a schedule, from one process."""

import hashlib
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any
from zoneinfo import available_timezones

from prefect import serve
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType

from featsift.errors import InputError, quoted, suggestion
from featsift.flows.connection import connected
from featsift.flows.launch import select_parameters, stopping_on_sigterm
from featsift.flows.selection import select
from featsift.spec.read import read_spec

LONGEST_INTERVAL = timedelta(days=366).total_seconds()


def schedule_of(cron: str | None, interval: float | None, timezone: str) -> Schedule:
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


def serve_spec(spec: str, overrides: dict[str, Any], schedule: Schedule, tell: Callable[[str], None]) -> None:
    """Until Ctrl-C or SIGTERM, which pause the schedule. Each run reads the spec file afresh."""
    parameters = select_parameters(spec, overrides)
    checked = read_spec(parameters["spec"], parameters.get("overrides"))
    # Two specs of one name must not take over each other's deployment.
    digest = hashlib.sha256(str(checked.output).encode(errors="surrogateescape")).hexdigest()
    name = "-".join([*re.findall(r"\w+", checked.name[:100]), digest[:6]])
    with stopping_on_sigterm(), connected(scheduling=True):
        deployment = RunnerDeployment.from_flow(
            select, name, schedule=schedule, parameters=parameters, entrypoint_type=EntrypointType.MODULE_PATH
        )
        settings = get_current_settings()
        tell(f"deployment  {select.name}/{name}")
        tell(f"UI          {settings.ui_url}")
        tell(f"API         {settings.api.url}")
        tell(f"output      {checked.output}")
        serve(deployment, limit=1, print_starting_message=False)
