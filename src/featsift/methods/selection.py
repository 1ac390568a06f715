"""The one loop that fits a list of steps. A run, each fold of `evaluate` and `Selector` all come through it."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.projected import after
from featsift.errors import InputError, quoted
from featsift.lazy import lazy
from featsift.methods.base import Method
from featsift.methods.filters.calendar import Calendar
from featsift.methods.fit import Fit
from featsift.replay.chain import Replay
from featsift.schemas.manifest import Artifact, Dropped


@dataclass(frozen=True)
class FittedStep:
    step: Method
    fit: Fit
    seconds: float
    artifacts: Mapping[str, Artifact] = field(default_factory=dict)
    cached: bool = False

    @lazy
    def dropped(self) -> dict[str, Dropped]:
        rows = self.fit.scores.filter(~pl.col("kept")).select("feature", "reason", "score", "related").iter_rows()
        return {
            name: Dropped(step=self.step.name, reason=reason, score=_finite(score), related=related)
            for name, reason, score, related in rows
        }


def _finite(score: float | None) -> float | None:
    return score if score is not None and math.isfinite(score) else None


@dataclass(frozen=True)
class Selection:
    data: Dataset  # as the next step will see it
    steps: tuple[FittedStep, ...] = ()

    def then(self, fitted: FittedStep) -> "Selection":
        data = after(self.data, fitted.fit.op)
        if data.target and fitted.step.chose_by_target(fitted.fit):
            chosen_from = data.chosen_from or self.data.columns
            data = replace(data, chosen_by_target=(*data.chosen_by_target, fitted.step.name), chosen_from=chosen_from)
        return Selection(data, (*self.steps, fitted))

    def replay(self) -> Replay:
        return Replay([fitted.fit.op for fitted in self.steps], self.data.columns)


@contextmanager
def naming(step: Method) -> Iterator[None]:
    """Put the step's id before any error message from within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"step {quoted(step.name)}: {error}") from None


def check_memory(steps: Sequence[Method], data: Dataset) -> None:
    """Refuse a step that is certain to need more rows in memory than fit. It needs no statistics, so it is quick."""
    encoded_columns, columns = data.layout.width, len(data.column_sets)
    for step in steps:
        with naming(step):
            step.check_size(data, encoded_columns)
        encoded_columns = columns = step.fewest_kept(columns)


def fit_step(so_far: Selection, step: Method) -> FittedStep:
    started = time.perf_counter()
    with naming(step):
        fit = step.fit(so_far.data)
    return FittedStep(step, fit, time.perf_counter() - started)


def fit_steps(
    steps: Sequence[Method], data: Dataset, fit: Callable[[Selection, Method], FittedStep] = fit_step
) -> Selection:
    """Skips the steps for which no column is left. A run passes a `fit` that also writes each step's files."""
    selection = Selection(data)
    for index, step in enumerate(steps):
        if selection.data.columns or (selection.data.dates and isinstance(step, Calendar)):
            check_memory(steps[index:], selection.data)
            selection = selection.then(fit(selection, step))
    return selection
