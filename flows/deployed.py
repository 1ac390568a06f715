"""What a flow run takes from the deployment that started it."""

from datetime import date
from typing import Any
from zoneinfo import ZoneInfo

from prefect.client.schemas.responses import DeploymentResponse
from prefect.context import FlowRunContext


def scheduled_date() -> date:
    """The day that the run was due, however late it is: in its schedule's time zone, or else the machine's."""
    context = FlowRunContext.get()
    assert context and context.flow_run and context.flow_run.expected_start_time
    due, creator, deployment = context.flow_run.expected_start_time, context.flow_run.created_by, _deployment()
    if deployment is None or not deployment.schedules:
        return due.astimezone().date()
    schedules = deployment.schedules
    own = next((one for one in schedules if creator and one.id == creator.id), schedules[0])
    return due.astimezone(ZoneInfo(getattr(own.schedule, "timezone", None) or "UTC")).date()


def standing_overrides() -> Any:
    """The deployment's own `overrides`. Prefect replaces them with a run's, but we want to merge the two."""
    deployment = _deployment()
    return deployment and deployment.parameters.get("overrides")


def _deployment() -> DeploymentResponse | None:
    context = FlowRunContext.get()
    assert context and context.flow_run
    identity = context.flow_run.deployment_id
    return context.client.read_deployment(identity) if identity else None  # type: ignore[return-value]
