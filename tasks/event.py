"""The event that downstream deployments trigger on."""

from prefect.events import emit_event

from featsift.errors import printable
from featsift.schemas.manifest import Manifest, location_of


def emit_published(manifest: Manifest) -> None:
    """`manifest` is the run's own, which no later run replaces."""
    name = printable(manifest.name)
    emit_event(
        "featsift.published",
        resource={"prefect.resource.id": f"featsift.selection.{name}", "prefect.resource.name": name},
        payload={"manifest": location_of(manifest), "run_id": manifest.run_id, "name": name},
    )
