"""Several methods, one consensus."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from featsift.dataset.dataset import Dataset
from featsift.execution.progress import working
from featsift.methods.base import Method
from featsift.methods.fit import Fit, with_remarks
from featsift.methods.nesting import KNOWN_METHODS, Nest, Nested, as_mapping, as_resolved, fit_member, passed_on
from featsift.methods.ranking import Evidence, Ranker
from featsift.statistics.ties import best_first

CUT_OFFS = ("k", "fraction", "threshold", "fdr")


class Vote(Nest, Ranker):
    """Runs each method on the same columns, and keeps those that more than half of them keep.

    The score is the number of votes, and mean rank breaks ties. A method that needs a cut-off takes the vote's
    `k` or `fraction`.
    """

    uncut = "all"
    example = {"methods": ["anova", "mutual_info", "lasso"], "k": 3}

    method: Literal["vote"] = "vote"
    methods: tuple[Nested, ...] = Field(description="Two or more selecting methods, each a name or a mapping.")
    threshold: float | None = Field(
        None, gt=0, description="The fewest votes that keep a column. With no cut-off, more than half."
    )

    @model_validator(mode="before")
    @classmethod
    def _share_the_size(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or not isinstance(given.get("methods"), list | tuple):
            return given
        size = {key: given[key] for key in ("k", "fraction") if given.get(key) is not None}
        members = [{**one, **size} if _needs_cut_off(one) else one for one in map(as_mapping, given["methods"])]
        return {**given, "methods": members}

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if len(self.methods) < 2:
            raise ValueError("a vote needs at least two methods. List more.")
        if (self.threshold or 0) > len(self.methods):
            raise ValueError(f"threshold is {self.threshold:g} votes, but only {len(self.methods)} methods vote.")
        return self

    def members(self) -> Sequence[Method]:
        return self.methods

    def evidence(self, data: Dataset) -> Evidence:
        fits = []
        # One after another: each spreads its own work, and finds the statistics of those before it.
        with working("voting", len(self.methods)) as advance:
            for member in self.methods:
                fits.append(fit_member(member, data))
                advance(1)
        pairs = list(zip(self.methods, fits, strict=True))
        votes = np.sum([fit.scores["kept"].to_numpy() * 1.0 for fit in fits], axis=0)
        mean_rank = np.mean([fit.scores["rank"].to_numpy() for fit in fits], axis=0)
        uncut = all(value is None for value in self._cut_offs().values())
        fewest = len(fits) // 2 + 1 if uncut else 1
        ballots = [
            fit.scores.select("feature", pl.lit(name).alias("method"), "kept", "score", "rank", "reason")
            for name, fit in zip(self._names(), fits, strict=True)
        ]
        return Evidence(
            votes,
            "vote count",
            order=best_first(votes, -mean_rank),
            ruled_out={
                column: f"{votes[column]:.0f} of {len(fits)} methods keep it, and it takes {fewest}"
                for column in np.flatnonzero(votes < fewest).tolist()
            },
            extra={"mean_rank": mean_rank},
            tables={"votes": pl.concat(ballots)},
            chosen={"methods": [as_resolved(*pair) for pair in pairs], **({"threshold": fewest} if uncut else {})},
            warnings=[warning for fit in fits for warning in passed_on(fit)],
        )

    def _fit(self, data: Dataset) -> Fit:
        fit = super()._fit(data)
        backers: dict[str, list[str]] = {}
        for column, name in fit.tables["votes"].filter("kept").select("feature", "method").iter_rows():
            backers.setdefault(column, []).append(name)
        return with_remarks(
            fit, [f"kept by {', '.join(backers[one])}" if one in backers else None for one in data.columns]
        )

    def _names(self) -> list[str]:
        """Numbered where they repeat."""
        names = [member.name for member in self.methods]
        return [name if names.count(name) == 1 else f"{name} ({index})" for index, name in enumerate(names, 1)]


def _needs_cut_off(given: Any) -> bool:
    if not isinstance(given, Mapping) or any(given.get(key) is not None for key in CUT_OFFS):
        return False
    kind = KNOWN_METHODS.get(str(given.get("method")))
    return kind is not None and issubclass(kind, Ranker) and kind.uncut == "ask"
