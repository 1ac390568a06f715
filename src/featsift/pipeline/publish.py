"""The publish stage: write the features and the run's manifest, and publish it if the gates allow."""

import shlex
from dataclasses import dataclass
from functools import reduce

from featsift.errors import GateError, printable, quoted
from featsift.evaluation.effects import effect_tables
from featsift.execution.progress import working
from featsift.findings import questions
from featsift.methods.selection import Selection
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.publishing.features import write_features
from featsift.pipeline.publishing.gates import change_faults, own_faults
from featsift.pipeline.publishing.review import against_published, is_other_selection
from featsift.pipeline.run import Run
from featsift.pipeline.validate import Validated
from featsift.report import page
from featsift.schemas.manifest import Manifest, located, location_of, read_manifest
from featsift.store.output import MANIFEST, RUNS
from featsift.store.publish_log import LogEntry, append, published_itself
from featsift.store.published import overtakes, parse_published, successor
from featsift.store.status import RunStatus, record_status
from featsift.validation.findings.proxies import find_proxies


@dataclass(frozen=True)
class Finished:
    manifest: Manifest  # the run's own
    entry: LogEntry | None  # None where a newer run overtook it

    @property
    def is_published(self) -> bool:
        return self.entry is not None


def publish(run: Run, validated: Validated, builder: ManifestBuilder) -> Finished:
    """Raises `GateError` where a gate holds the run back. After a failure it can safely be called again."""
    written = run.output.read(f"{RUNS}/{run.run_id}/{MANIFEST}") is not None
    manifest = read_manifest(run.folder.at(MANIFEST)) if written else _finish(run, validated, builder)
    run.worth_keeping.set()
    status = RunStatus(status="published")
    entry = LogEntry(kind="publish", run_id=run.run_id, replaced=run.published.run_id if run.published else None)

    def decide(current: bytes | None) -> bytes | None:
        nonlocal status, entry
        published = parse_published(run.output, current)
        if published is not None and published.run_id == run.run_id:
            status = RunStatus(status="published")
            return None  # An earlier attempt published it, and failed afterwards.
        status = _status(run, manifest, current)
        entry = LogEntry(kind="publish", run_id=run.run_id, replaced=published.run_id if published else None)
        return successor(run.output, current, manifest) if status.status == "published" else None

    if written and published_itself(run.output, run.run_id):
        return Finished(manifest, entry)
    run.output.swap(decide)
    if status.status == "published":
        append(run.output, entry)
        return Finished(manifest, entry)
    record_status(run.output, run.run_id, status)
    if status.status == "held":
        raise GateError("\n".join([*status.reasons, _advice(manifest)]), manifest, status.reasons)
    return Finished(manifest, None)


def _status(run: Run, manifest: Manifest, current: bytes | None) -> RunStatus:
    """What becomes of the run, if `current` is what is published."""
    published = parse_published(run.output, current)
    overtaken = published is not None and overtakes(published, manifest, run.published)
    faults = list(own_faults(run.spec.gates, manifest))
    if current is not None and not overtaken and not questions(manifest.warnings):
        faults += change_faults(run.spec.gates, manifest, published)
    if faults:
        return RunStatus(status="held", reasons=tuple(faults))
    if published is not None and overtaken:
        how = "rolled back to" if published.rolled_back else "published first, and is newer"
        return RunStatus(status="overtaken", reasons=(f"run {published.run_id} was {how}.",))
    return RunStatus(status="published")


def _advice(manifest: Manifest) -> str:
    kept = f"Nothing was published. The run is kept at {quoted(location_of(manifest))}."
    folder = printable(shlex.quote(location_of(manifest).removesuffix(f"/{MANIFEST}")))
    if questions(manifest.warnings):
        return f"{kept}\nRun it again with one answer to each question."
    if not manifest.outputs:
        return f"{kept}\nTo see why each column was dropped: featsift explain {folder}"
    return f"{kept}\nTo accept it anyway: featsift publish {folder}"


def _with_features(run: Run, validated: Validated, builder: ManifestBuilder, published: Manifest | None) -> Manifest:
    manifest = builder.manifest()
    proxies = find_proxies(validated.data, builder.spec, manifest.selected)
    # Another selection's data says nothing about how this one's has changed.
    comparable = published if published is not None and not is_other_selection(manifest, published) else None
    with working("writing features", 0):
        manifest = write_features(run, validated, manifest, comparable)
    if run.spec.report or run.spec.evaluate:
        selection = reduce(Selection.then, builder.steps, Selection(validated.data))
        for name, table in effect_tables(validated.data, selection, builder.strongest_first(manifest.selected)).items():
            manifest.artifacts[name] = run.folder.write_table(f"{name}.parquet", table)
    replaces = published is not None and not overtakes(published, manifest, run.published)
    changes = against_published(manifest, published, run.output.location) if published and replaces else []
    return manifest.model_copy(update={"warnings": [*manifest.warnings, *proxies, *changes]})


def _finish(run: Run, validated: Validated, builder: ManifestBuilder) -> Manifest:
    current, folder = run.output.read(MANIFEST), run.folder
    published = parse_published(run.output, current)
    if questions(builder.warnings):
        # No step has run, so nothing is selected, and the manifest must not replay as if all columns were.
        manifest = builder.manifest().model_copy(update={"selected": [], "outputs": []})
    else:
        with validated.watch.blaming_changes():
            manifest = _with_features(run, validated, builder, published)
    validated.watch.check()
    if run.spec.report:
        html = page.render(located(manifest, folder.at(MANIFEST)), _status(run, manifest, current))
        manifest.artifacts["report"] = folder.write_bytes("report.html", html.encode())
    return folder.write_manifest(manifest)
