"""The publish task: write the features and the run's manifest, and publish it if the gates allow."""

from featsift.errors import GateError, quoted
from featsift.execution.progress import working
from featsift.pipeline.gates import change_faults, own_faults
from featsift.pipeline.run import Run
from featsift.schemas.manifest import Manifest, located, location_of
from featsift.store.output import MANIFEST
from featsift.store.published import overtakes, parse_published, successor


def publish(run: Run) -> Manifest:
    """Returns the run's own manifest; `run.was_published` is False if a newer run overtook it. It may be retried."""
    manifest = run.finished = run.finished or _finish(run)
    run.worth_keeping = True
    gates = run.spec.gates

    def decide(current: bytes | None) -> bytes | None:
        published = parse_published(run.output, current)
        if published is not None and published.run_id == run.run_id:
            run.was_published = True  # by an attempt that failed afterwards
            return None
        run.was_published = False
        overtaken = published is not None and overtakes(published, manifest, run.published)
        faults = list(own_faults(gates, manifest))
        if current is not None and not overtaken:
            faults += change_faults(gates, manifest, published)
        if faults:
            raise GateError(
                "\n".join(faults) + f" Nothing was published. The run is kept at {quoted(location_of(manifest))}; "
                "`featsift publish` accepts it anyway."
            )
        run.was_published = not overtaken
        return None if overtaken else successor(run.output, current, manifest)

    run.output.swap(decide)
    return manifest


def _finish(run: Run) -> Manifest:
    builder, folder = run.builder, run.folder
    with working("writing features", 0):
        builder.artifacts["features"] = folder.write_table("features.parquet", run.features())
    run.watch.check()
    if run.spec.report:
        from featsift.report.page import render

        builder.artifacts.pop("report", None)
        page = render(located(builder.manifest(), folder.at(MANIFEST)))
        builder.artifacts["report"] = folder.write_bytes("report.html", page.encode())
    return folder.write_manifest(builder.manifest())
