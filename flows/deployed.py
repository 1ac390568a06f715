"""What a flow run takes from the deployment that started it."""

from datetime import date
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.context import FlowRunContext
from prefect.runtime import flow_run


def scheduled_date() -> date:
    """The day that the run was due, however late it is: in its schedule's time zone, or else the machine's.

    A subflow is due whenever it is called, so it takes the day of the run at the root of its calls.
    """
    context = FlowRunContext.get()
    assert context
    root = context.client.read_flow_run(UUID(flow_run.root_flow_run_id))
    assert isinstance(root, FlowRun) and root.expected_start_time
    due, creator, deployment = root.expected_start_time, root.created_by, _deployment(root.deployment_id)
    if deployment is None or not deployment.schedules:
        return due.astimezone().date()
    schedules = deployment.schedules
    own = next((one for one in schedules if creator and one.id == creator.id), schedules[0])
    return due.astimezone(ZoneInfo(getattr(own.schedule, "timezone", None) or "UTC")).date()


def standing_overrides() -> Any:
    """The deployment's own `overrides`. Prefect replaces them with a run's, but we want to merge the two."""
    context = FlowRunContext.get()
    assert context and context.flow_run
    deployment = _deployment(context.flow_run.deployment_id)
    return deployment and deployment.parameters.get("overrides")


def _deployment(identity: UUID | None) -> DeploymentResponse | None:
    context = FlowRunContext.get()
    assert context
    return context.client.read_deployment(identity) if identity else None  # type: ignore[return-value]
