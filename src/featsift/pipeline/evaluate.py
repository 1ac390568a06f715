"""The evaluate stage: score the selection on held-out rows, and write what was found."""

from dataclasses import replace
from functools import reduce

from featsift.evaluation.evaluate import evaluate_selection
from featsift.methods.selection import Selection
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.run import Run
from featsift.pipeline.validate import Validated


def evaluate(run: Run, validated: Validated, builder: ManifestBuilder) -> ManifestBuilder:
    data, spec = validated.data, builder.spec
    selection = reduce(Selection.then, builder.steps, Selection(data))
    found = evaluate_selection(spec, data, selection, builder.strongest_first(selection.replay().inputs))
    set_aside = [name for name in builder.types if name in builder.unusable and name not in data.dates]
    record = found.record.model_copy(update={"set_aside": set_aside or None})
    task = f"{len(spec.steps) + 2:02d}-evaluate"
    artifacts = {name: run.folder.write_table(f"{task}/{name}.parquet", table) for name, table in found.tables.items()}
    builder = replace(builder, evaluation=record).plus(found.findings, artifacts)
    run.folder.write_manifest(builder.manifest(), task)
    return builder
