"""What a run has decided so far. Each task's manifest is a snapshot of it."""

import platform
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version

import polars as pl
from pydantic import JsonValue

from featsift.errors import InputError, listed, quoted
from featsift.methods.base import Fit, Method
from featsift.replay.chain import Replay
from featsift.replay.encoding import ColumnType
from featsift.replay.ops import Project, Select
from featsift.schemas import manifest as stored
from featsift.schemas.spec import Spec

LIBRARIES = ("featsift", "polars", "numpy", "scipy", "scikit-learn", "lightgbm", "pandera", "prefect")


@dataclass
class ManifestBuilder:
    spec: Spec
    run_id: str
    source: stored.Input  # its `columns` are filled in for each snapshot
    types: dict[str, ColumnType]  # of every column, in the input's order
    target: stored.TargetRecord | None
    started: datetime
    flow_run_id: str | None = None
    dropped: dict[str, stored.Dropped] = field(default_factory=dict)
    steps: list[stored.Step] = field(default_factory=list)
    warnings: list[stored.RunWarning] = field(default_factory=list)
    artifacts: dict[str, stored.Artifact] = field(default_factory=dict)  # paths start at the run folder
    evaluation: stored.Evaluation | None = None

    def __post_init__(self) -> None:
        roles = {*self.spec.columns.carried, self.spec.target}
        self.carried = [name for name in self.types if name in roles and name != self.spec.target]
        self.selected = [name for name in self.types if name not in roles]
        self.outputs = self.selected
        self.drop("load", dict.fromkeys(self.spec.columns.ignore, "listed in columns.ignore"))

    def drop(self, task: str, reasons: dict[str, str]) -> None:
        """Take columns out before the steps begin."""
        self.dropped |= {name: stored.Dropped(step=task, reason=reason) for name, reason in reasons.items()}
        self.selected = self.outputs = [name for name in self.selected if name not in reasons]

    def record(
        self, step: Method, fit: Fit, seconds: float, artifacts: dict[str, stored.Artifact], cached: bool = False
    ) -> None:
        op, kept = fit.op, set(fit.op.produces)
        self.outputs = [name for name in self.outputs if name in kept]
        if isinstance(op, Project):
            if taken := {*self.selected, *self.carried, self.spec.target}.intersection(op.outputs):
                raise InputError(
                    f"step {quoted(step.name)}: the table already has a column {listed(taken)}. "
                    "Give the step another `id`."
                )
            self.outputs += op.outputs
        else:
            op = Select(columns=self.outputs)
        params: dict[str, JsonValue] = {**step.model_dump(mode="json", exclude={"method", "id"}), **fit.chosen}
        self.steps.append(
            stored.Step(
                id=step.name,
                method=step.method,
                params=params,
                op=op,
                seconds=round(seconds, 3),
                cached=cached,
                artifacts=artifacts,
            )
        )
        self.warnings += [
            warning.model_copy(update={"message": f"step {quoted(step.name)}: {warning.message}"})
            for warning in fit.warnings
        ]
        self._note_losses(step.name, fit.scores)

    def _note_losses(self, step: str, scores: pl.DataFrame) -> None:
        needed = set(self.replay().inputs)
        lost = scores.filter(~pl.col("kept")).select("feature", "reason", "score", "related")
        why = {name: rest for name, *rest in lost.iter_rows()}
        for name in self.selected:
            if name not in needed:
                reason, score, related = why.get(name, ("every component that it went into was dropped", None, None))
                finite = score if score is not None and abs(score) < float("inf") else None
                self.dropped[name] = stored.Dropped(step=step, reason=reason, score=finite, related=related)
        self.selected = [name for name in self.selected if name in needed]

    def replay(self) -> Replay:
        return Replay([step.op for step in self.steps], self.outputs)

    def manifest(self) -> stored.Manifest:
        """With paths that start at the run folder."""
        needed = {*self.selected, *self.carried}
        columns = [stored.InputColumn(name=name, type=kind) for name, kind in self.types.items() if name in needed]
        return stored.Manifest(
            format_version=1,
            name=self.spec.name,
            run_id=self.run_id,
            input=self.source.model_copy(update={"columns": columns}),
            target=self.target,
            selected=self.selected,
            outputs=self.outputs,
            carried=self.carried,
            dropped={name: self.dropped[name] for name in self.types if name in self.dropped},
            steps=self.steps,
            artifacts=self.artifacts,
            warnings=self.warnings,
            evaluation=self.evaluation,
            provenance=stored.Provenance(
                spec=self.spec.model_dump(mode="json", by_alias=True),
                seed=self.spec.seed,
                versions=versions(),
                started=self.started.astimezone(UTC).isoformat(),
                flow_run_id=self.flow_run_id,
            ),
        )


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
