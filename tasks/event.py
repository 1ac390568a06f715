"""The events that downstream deployments and alerts trigger on. Each `manifest` is the run's own."""

from collections.abc import Sequence

from prefect.events import emit_event

from featsift.errors import printable
from featsift.schemas.manifest import Manifest, location_of
from featsift.store.publish_log import LogEntry
from featsift.store.published import home_of


def emit_published(manifest: Manifest, entry: LogEntry) -> None:
    _emit("featsift.published", manifest, entry.model_dump(include={"kind", "user", "reason", "replaced"}))


def emit_held(manifest: Manifest, reasons: Sequence[str]) -> None:
    _emit("featsift.held", manifest, {"reasons": list(reasons)})


def _emit(event: str, manifest: Manifest, details: dict[str, object]) -> None:
    name = printable(manifest.name)
    emit_event(
        event,
        resource={
            "prefect.resource.id": f"featsift.selection.{name}",
            "prefect.resource.name": name,
            # Two projects on one server may give their selections the same name.
            "featsift.output": printable(home_of(manifest).location),
        },
        payload={"manifest": location_of(manifest), "run_id": manifest.run_id, "name": name, **details},
    )
