"""What a run has decided so far, from which each stage writes its manifest."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Self

from featsift.errors import InputError, listed, quoted
from featsift.findings import Finding
from featsift.inspection.explain import by_last_ranking
from featsift.methods.selection import FittedStep
from featsift.replay.chain import Replay, input_ranks, origins
from featsift.replay.conversion.record import as_stored
from featsift.replay.encoding import ColumnType
from featsift.replay.ops import Derive, Op, Project, Select
from featsift.schemas import manifest as stored
from featsift.schemas.evaluation import Evaluation
from featsift.schemas.spec import Spec

LIBRARIES = ("featsift", "polars", "numpy", "scipy", "scikit-learn", "lightgbm", "pandera", "prefect")


@dataclass(frozen=True)
class ManifestBuilder:
    spec: Spec  # with the default steps filled in
    run_id: str
    source: stored.Input  # with every column; each manifest lists only those that it reads
    types: Mapping[str, ColumnType]  # of every column, in the input's order
    target: stored.TargetRecord | None
    started: datetime
    flow_run_id: str | None = None
    unusable: Mapping[str, stored.Dropped] = field(default_factory=dict)  # dropped before the first step
    steps: Sequence[FittedStep] = ()
    warnings: Sequence[Finding] = ()
    artifacts: Mapping[str, stored.Artifact] = field(default_factory=dict)  # paths start at the run folder
    evaluation: Evaluation | None = None

    @property
    def candidates(self) -> list[str]:
        """The columns that the first step may choose from, in the input's order."""
        roles = {*self.spec.columns.carried, *self.spec.target_columns}
        return [name for name in self.types if name not in roles and name not in self.unusable]

    def plus(self, warnings: Sequence[Finding] = (), artifacts: Mapping[str, stored.Artifact] | None = None) -> Self:
        return replace(self, warnings=[*self.warnings, *warnings], artifacts={**self.artifacts, **(artifacts or {})})

    def without(self, stage: str, reasons: Mapping[str, str]) -> Self:
        """With these columns dropped before the steps begin."""
        dropped = {name: stored.Dropped(step=stage, reason=reason) for name, reason in reasons.items()}
        return replace(self, unusable={**self.unusable, **dropped})

    def with_steps(self, steps: Sequence[FittedStep]) -> Self:
        warnings = [
            warning.model_copy(update={"step": fitted.step.name}) for fitted in steps for warning in fitted.fit.warnings
        ]
        return replace(self, steps=steps).plus(warnings)

    def with_missing_codes(self, codes: Mapping[str, Sequence[float]]) -> Self:
        """Record numbers that mean missing, by column, so that every replay reads them as the run does."""
        conversions = dict(self.source.conversions)
        for name, found in codes.items():
            known = conversions.get(name) or as_stored(self.types[name])
            conversions[name] = known.model_copy(update={"codes": tuple(sorted({*known.codes, *map(float, found)}))})
        return replace(self, source=self.source.model_copy(update={"conversions": conversions}))

    def strongest_first(self, selected: list[str]) -> list[str]:
        parts = origins(one.fit.op for one in self.steps)
        tables = (one.fit.scores for one in reversed(self.steps) if stored.ranks_by_target(one.step.method, one.fit.op))
        rankings = (input_ranks(dict(table[["feature", "rank"]].iter_rows()), parts) for table in tables)
        return by_last_ranking(selected, rankings)

    def manifest(self) -> stored.Manifest:
        """With paths that start at the run folder."""
        roles = {*self.spec.columns.carried, *self.spec.target_columns}
        carried = [name for name in self.types if name in roles and name not in self.spec.target_columns]
        selected = outputs = self.candidates
        dropped, ops = dict(self.unusable), list[Op]()
        for fitted in self.steps:
            op, kept = fitted.fit.op, set(fitted.fit.op.produces)
            outputs = [name for name in outputs if name in kept]
            if isinstance(op, Project):
                _refuse_taken_names(fitted, {*selected, *roles, *origins(ops)})
            outputs += [] if isinstance(op, Select) else op.outputs
            ops.append(Select(columns=outputs) if isinstance(op, Select) else op)
            needed = set(Replay(ops, outputs).inputs)
            dropped |= fitted.dropped
            dropped |= {name: _why_unused(name, fitted, ops) for name in selected if name not in needed}
            selected = [name for name in self.types if name in needed]
        if not Replay(ops, outputs).derivations:
            # No part of a date is left to compute, so a release that lacks `derive` can still replay the manifest.
            ops = [Select(columns=op.produces) if isinstance(op, Derive) else op for op in ops]
        read = {*selected, *carried}
        columns = [column for column in self.source.columns if column.name in read]
        converted = read.union(self.spec.target_columns)
        conversions = {name: one for name, one in self.source.conversions.items() if name in converted}
        converts_in_new_ways = any(one.codes or one.bounds for name, one in conversions.items() if name in read)
        return stored.Manifest(
            format_version=2 if converts_in_new_ways or any(isinstance(op, Derive) for op in ops) else 1,
            name=self.spec.name,
            run_id=self.run_id,
            input=self.source.model_copy(update={"columns": columns, "conversions": conversions}),
            target=self.target,
            selected=selected,
            outputs=outputs,
            carried=carried,
            dropped={name: dropped[name] for name in self.types if name in dropped and name not in read},
            steps=list(map(_record, self.steps, ops)),
            artifacts=dict(self.artifacts),
            warnings=list(self.warnings),
            evaluation=self.evaluation,
            provenance=stored.Provenance(
                spec=self.spec.model_dump(mode="json", by_alias=True),
                seed=self.spec.seed,
                versions=versions(),
                started=self.started.astimezone(UTC).isoformat(),
                flow_run_id=self.flow_run_id,
            ),
        )


def _why_unused(name: str, fitted: FittedStep, ops: Sequence[Op]) -> stored.Dropped:
    """For an input column that this step, the last of `ops`, left with no output to go into."""
    if name in fitted.dropped:
        return fitted.dropped[name]
    parts = [part for part, inputs in origins(ops).items() if name in inputs and part in fitted.dropped]
    if not parts:
        return stored.Dropped(step=fitted.step.name, reason="every component that it went into was dropped")
    best = min(parts, key=dict(fitted.fit.scores[["feature", "rank"]].iter_rows()).__getitem__)
    reason = f"no part of this date was kept; {quoted(best)}: {fitted.dropped[best].reason}"
    return fitted.dropped[best].model_copy(update={"reason": reason})


def _record(fitted: FittedStep, op: Op) -> stored.Step:
    step = fitted.step
    return stored.Step(
        id=step.name,
        method=step.method,
        params={**step.model_dump(mode="json", exclude={"method", "id"}), **fitted.fit.chosen},
        op=op,
        seconds=round(fitted.seconds, 3),
        cached=fitted.cached,
        artifacts=dict(fitted.artifacts),
    )


def _refuse_taken_names(fitted: FittedStep, names: set[str]) -> None:
    assert isinstance(fitted.fit.op, Project)
    if taken := names.intersection(fitted.fit.op.outputs):
        raise InputError(
            f"step {quoted(fitted.step.name)}: the table already has a column {listed(taken)}. "
            "Give the step another `id`."
        )


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
