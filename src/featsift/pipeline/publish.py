"""The publish stage: write the features and the run's manifest, and publish it if the gates allow."""

from dataclasses import dataclass

from featsift.deferred import deferred
from featsift.errors import GateError, quoted
from featsift.execution.progress import working
from featsift.pipeline.gates import change_faults, own_faults
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.run import Run
from featsift.pipeline.validate import Validated
from featsift.schemas.manifest import Manifest, located, location_of, read_manifest
from featsift.store.output import MANIFEST, RUNS
from featsift.store.published import overtakes, parse_published, successor

page = deferred("featsift.report.page")


@dataclass(frozen=True)
class Finished:
    manifest: Manifest  # the run's own
    is_published: bool  # False where a newer run overtook it


def publish(run: Run, validated: Validated, builder: ManifestBuilder) -> Finished:
    """Raises `GateError` where a gate holds the run back. After a failure it can safely be called again."""
    written = run.output.read(f"{RUNS}/{run.run_id}/{MANIFEST}") is not None
    manifest = read_manifest(run.folder.at(MANIFEST)) if written else _finish(run, validated, builder)
    run.worth_keeping.set()
    gates, overtaken = run.spec.gates, False

    def decide(current: bytes | None) -> bytes | None:
        nonlocal overtaken
        published = parse_published(run.output, current)
        if published is not None and published.run_id == run.run_id:
            return None  # An earlier attempt published it, and failed afterwards.
        overtaken = published is not None and overtakes(published, manifest, run.published)
        faults = list(own_faults(gates, manifest))
        if current is not None and not overtaken:
            faults += change_faults(gates, manifest, published)
        if faults:
            raise GateError(
                "\n".join(faults) + f" Nothing was published. The run is kept at {quoted(location_of(manifest))}; "
                "`featsift publish` accepts it anyway.",
                manifest,
                faults,
            )
        return None if overtaken else successor(run.output, current, manifest)

    run.output.swap(decide)
    return Finished(manifest, not overtaken)


def _finish(run: Run, validated: Validated, builder: ManifestBuilder) -> Manifest:
    manifest, folder = builder.manifest(), run.folder
    with working("writing features", 0), validated.watch.blaming_changes():
        manifest.artifacts["features"] = folder.write_table("features.parquet", validated.features(manifest))
    validated.watch.check()
    if run.spec.report:
        html = page.render(located(manifest, folder.at(MANIFEST)))
        manifest.artifacts["report"] = folder.write_bytes("report.html", html.encode())
    return folder.write_manifest(manifest)
