"""What a run has decided so far, from which each stage writes its manifest."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Self

from featsift.errors import InputError, listed, quoted
from featsift.inspection.explain import by_last_ranking
from featsift.methods.selection import FittedStep
from featsift.replay.chain import Replay
from featsift.replay.encoding import ColumnType
from featsift.replay.ops import Project, Select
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
    warnings: Sequence[stored.Finding] = ()
    artifacts: Mapping[str, stored.Artifact] = field(default_factory=dict)  # paths start at the run folder
    evaluation: Evaluation | None = None

    @property
    def candidates(self) -> list[str]:
        """The columns that the first step may choose from, in the input's order."""
        roles = {*self.spec.columns.carried, *self.spec.target_columns}
        return [name for name in self.types if name not in roles and name not in self.unusable]

    def plus(
        self, warnings: Sequence[stored.Finding] = (), artifacts: Mapping[str, stored.Artifact] | None = None
    ) -> Self:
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

    def strongest_first(self, selected: list[str]) -> list[str]:
        tables = (one.fit.scores for one in reversed(self.steps) if stored.ranks_by_target(one.step.method, one.fit.op))
        return by_last_ranking(selected, (dict(table[["feature", "rank"]].iter_rows()) for table in tables))

    def manifest(self) -> stored.Manifest:
        """With paths that start at the run folder."""
        roles = {*self.spec.columns.carried, *self.spec.target_columns}
        carried = [name for name in self.types if name in roles and name not in self.spec.target_columns]
        selected = outputs = self.candidates
        dropped, steps = dict(self.unusable), list[stored.Step]()
        for fitted in self.steps:
            op, kept = fitted.fit.op, set(fitted.fit.op.produces)
            outputs = [name for name in outputs if name in kept]
            if isinstance(op, Project):
                _refuse_taken_names(fitted, {*selected, *roles})
                outputs += op.outputs
            steps.append(_record(fitted, op if isinstance(op, Project) else Select(columns=outputs)))
            needed = set(Replay([step.op for step in steps], outputs).inputs)
            unused = stored.Dropped(step=fitted.step.name, reason="every component that it went into was dropped")
            dropped |= {name: fitted.dropped.get(name, unused) for name in selected if name not in needed}
            selected = [name for name in selected if name in needed]
        read = {*selected, *carried}
        columns = [column for column in self.source.columns if column.name in read]
        return stored.Manifest(
            format_version=1,
            name=self.spec.name,
            run_id=self.run_id,
            input=self.source.model_copy(update={"columns": columns}),
            target=self.target,
            selected=selected,
            outputs=outputs,
            carried=carried,
            dropped={name: dropped[name] for name in self.types if name in dropped},
            steps=steps,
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


def _record(fitted: FittedStep, op: Select | Project) -> stored.Step:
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
