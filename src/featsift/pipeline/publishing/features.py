"""Write a run's features, and summarise the selected columns in the same pass."""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from featsift.dataset.gather import Batch, for_each_batch
from featsift.errors import quoted
from featsift.findings import Finding
from featsift.pipeline.publishing.review import has_same_spec
from featsift.pipeline.run import Run
from featsift.pipeline.validate import Validated
from featsift.replay.chain import Replay
from featsift.replay.drift import compare
from featsift.replay.encoding import pick
from featsift.replay.reference import Sample
from featsift.schemas.manifest import Manifest, replay_of, sampled_columns, with_reference


def write_features(run: Run, validated: Validated, manifest: Manifest, published: Manifest | None) -> Manifest:
    """The manifest with its features, its reference, and a warning for each column that changed since `published`."""
    earlier = None if published is None else published.reference
    own = Sample(sampled_columns(manifest), len(validated.accepted))
    # A column that was ruined is unlikely to be selected again, so these are read whether they were or not.
    watched = [name for name in (earlier.columns if earlier else ()) if name in validated.table.schema]
    again = Sample(watched, len(validated.accepted))
    artifact = run.folder.write_table("features.parquet", features(validated, manifest, [own, again]))
    warnings = list(manifest.warnings)
    if published is not None and earlier is not None:
        changes = compare(earlier, again.frame(), f"the data of published run {quoted(published.run_id)}")
        same_spec = has_same_spec(manifest, published)
        warnings += [_as_information(change, same_spec) for change in changes]
    update = {"artifacts": {**manifest.artifacts, "features": artifact}, "warnings": warnings}
    return with_reference(manifest.model_copy(update=update), own.frame())


def _as_information(change: Finding, same_spec: bool) -> Finding:
    """A run selects afresh, so a changed column does not make it wrong. One that was lost has a gate of its own."""
    if same_spec and (change.code, change.kind) == ("more_missing", "question"):
        return Finding(code="column_lost", kind="information", column=change.column, message=change.message)
    return change.model_copy(update={"kind": "information"})


def features(validated: Validated, manifest: Manifest, samples: Sequence[Sample] = ()) -> Iterator[pl.DataFrame]:
    """The carried columns, the manifest's outputs and the target, in the input's row order.

    Each of the samples is filled on the way.
    """
    replay, carried = replay_of(manifest), manifest.carried
    target = [] if manifest.target is None else manifest.target.columns
    needed = [*carried, *replay.inputs, *target]
    columns = list(dict.fromkeys([*needed, *(name for sample in samples for name in sample.columns)]))
    if not columns:
        yield pl.DataFrame()
        return
    make = partial(_features_of, replay, [*carried, *target], [*carried, *manifest.outputs, *target], samples)
    for made, drawn in for_each_batch(validated.table, columns, validated.accepted, make):
        for sample, rows in zip(samples, drawn, strict=True):
            sample.keep(rows)
        yield made


def _features_of(
    replay: Replay, passed: Sequence[str], order: Sequence[str], samples: Sequence[Sample], batch: Batch
) -> tuple[pl.DataFrame, list[pl.DataFrame | None]]:
    drawn = [sample.drawn_from(batch.frame, batch.indices.start) for sample in samples]
    return pick(replay.bind(batch.frame, passed), order), drawn
