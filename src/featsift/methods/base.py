"""What every method is: frozen parameters, and `fit(dataset)`, which gives an operation and a score table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, JsonValue

from featsift.dataset.dataset import Dataset
from featsift.errors import InputError, quoted
from featsift.methods.preference import with_published_back
from featsift.models.quiet import quiet_solvers
from featsift.replay.encoding import Floats, Ints, Mask
from featsift.replay.ops import Project, Select
from featsift.schemas.manifest import RunWarning, TargetRecord, Task
from featsift.settings import Settings
from featsift.statistics.ties import best_first

Family = Literal["filter", "search", "embed", "reduce"]
LISTED_IN_KEEP = "listed in columns.keep"


@dataclass(frozen=True)
class Fit:
    op: Select | Project
    scores: pl.DataFrame  # a row for each column seen, in the dataset's order
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # further artifacts, by name
    chosen: Mapping[str, JsonValue] = field(default_factory=dict)  # parameters that were left out, as resolved
    warnings: Sequence[RunWarning] = ()

    def plus(
        self,
        tables: Mapping[str, pl.DataFrame] | None = None,
        chosen: Mapping[str, JsonValue] | None = None,
        warnings: Sequence[RunWarning] = (),
    ) -> "Fit":
        return replace(
            self,
            tables={**self.tables, **(tables or {})},
            chosen={**self.chosen, **(chosen or {})},
            warnings=[*self.warnings, *warnings],
        )


class Method(Settings):
    family: ClassVar[Family]
    # The tasks that it can serve; None stands for a table with no target.
    serves: ClassVar[tuple[Task | None, ...]] = ("classification", "regression")
    # Parameters that make a working step. The docs show them and the contract tests run them.
    example: ClassVar[Mapping[str, JsonValue]] = {}

    method: str
    id: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$",
        description="The step's name; by default the method's, numbered where it repeats.",
    )
    materialize: bool = Field(False, description="Also write the data as it stands after this step.")

    @property
    def name(self) -> str:
        return self.id or self.method

    def check(self, target: TargetRecord | None) -> None:
        """Refuse a target that these parameters cannot serve. Called before any feature is read."""
        if target is None and None not in self.serves:
            raise InputError(f"{self.method} needs a target. Name one with `target`.")
        if target is not None and target.task not in self.serves:
            raise InputError(
                f"{self.method} does not serve {target.task}, which is the task of target {quoted(target.name)}. "
                "Choose another method, or set `task`."
            )

    def fit(self, data: Dataset) -> Fit:
        self.check(data.target)
        with quiet_solvers():
            fit = self._fit(data)
        return with_published_back(data, fit) if data.published and self._takes_stand_ins else fit

    @property
    def _takes_stand_ins(self) -> bool:
        """A method that needs no target drops columns for faults of their own, which no preference overrules."""
        return None not in self.serves

    def _fit(self, data: Dataset) -> Fit:
        raise NotImplementedError


def selection(
    data: Dataset,
    score: Floats,
    kept: Mask,
    reasons: Sequence[str],
    *,
    related: Sequence[str | None] | None = None,
    order: Ints | None = None,
    extra: Mapping[str, NDArray[Any]] | None = None,
) -> Fit:
    """The fit of a selecting method, from one entry per column. `columns.keep` is honoured here, for all methods.

    `order` lists the columns best first, where that is not simply by score.
    """
    rescued = data.must_keep & ~kept
    kept = kept | rescued
    rank = np.argsort(best_first(score) if order is None else order) + 1
    scores = pl.DataFrame(
        {
            "feature": pl.Series(data.columns, dtype=pl.String),
            "kept": kept,
            "score": pl.Series(score, dtype=pl.Float64),
            "rank": rank,
            "reason": [
                f"{LISTED_IN_KEEP}; otherwise: {why}" if spared else why
                for why, spared in zip(reasons, rescued, strict=True)
            ],
            "related": pl.Series(related or [None] * len(kept), dtype=pl.String),
            **(extra or {}),
        }
    )
    return Fit(Select(columns=[name for name, stays in zip(data.columns, kept, strict=True) if stays]), scores)
