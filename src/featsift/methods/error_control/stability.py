"""Keep the columns that a method picks again and again, on random halves of the rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.targets.base import EstimatorType
from featsift.errors import InputError
from featsift.execution.parallel import each
from featsift.findings import Finding
from featsift.methods.base import Method
from featsift.methods.embedded.lasso import Lasso
from featsift.methods.embedded.logistic import Logistic
from featsift.methods.embedded.penalised import Penalised
from featsift.methods.error_control.halves import halves
from featsift.methods.fit import Fit, with_remarks
from featsift.methods.nesting import Nest, Nested, fit_member, passed_on
from featsift.methods.ranking import Evidence, Ranker
from featsift.statistics.ties import ROUNDING, at_least, best_first

USUAL_THRESHOLD = 0.75
USUAL_BASES: dict[EstimatorType, Callable[[], Method]] = {"classifier": Logistic, "regressor": Lasso}


class Stability(Nest, Ranker):
    """Runs a sparse method on random halves of the rows, and scores each column by how often it is picked.

    It reports Meinshausen and Buhlmann's bound on the expected number of false columns, which assumes that all
    irrelevant columns are equally likely to be picked. A penalty left out is chosen once, on all rows, and each
    subsample then gives only its best picks.
    """

    uncut = "all"
    example = {"subsamples": 6}

    method: Literal["stability"] = "stability"
    base: Nested | None = Field(
        None, description="The method to repeat: a name, or a mapping like a step. By default `lasso` or `logistic`."
    )
    subsamples: int = Field(
        50, ge=2, le=10_000, multiple_of=2, description="How many halves. Each two of them make up all the rows."
    )
    threshold: float | None = Field(
        None, gt=0, le=1, description="Keep the columns picked in at least this share. With no cut-off, 0.75."
    )
    false_picks: float | None = Field(
        None, gt=0, description="Hold the bound on expected false columns to this, by limiting each half's picks."
    )

    @model_validator(mode="after")
    def _bound_can_be_held(self) -> Self:
        if self.false_picks is not None and (self._share() or 0) <= 0.5:
            raise ValueError("false_picks can be held only at a threshold above 0.5. Give one.")
        return self

    def members(self) -> Sequence[Method]:
        return () if self.base is None else (self.base,)

    def _share(self) -> float | None:
        return USUAL_THRESHOLD if self.k is None and self.fraction is None and not self.threshold else self.threshold

    def evidence(self, data: Dataset) -> Evidence:
        rng = np.random.default_rng(data.seed)
        # Seeds travel to the workers, not lists of rows.
        draws = [(seed, side) for seed in rng.integers(2**32, size=self.subsamples // 2).tolist() for side in (0, 1)]
        given = self.base or USUAL_BASES.get(data.target.estimator_type, Lasso)()
        most = self._most_picks(data)
        base, warnings = _settled(given, data)
        found = each(partial(_picks, base, data), draws, "fitting subsamples")
        turns = np.array([turn for turn, _ in found])
        if base != given:
            most = _without_strays(turns[:, _rivals(data)], most, self._share() or USUAL_THRESHOLD)
        frequency = (turns <= most).mean(axis=0)
        mean_rank = np.mean([rank for _, rank in found], axis=0)
        return Evidence(
            frequency,
            "selection frequency",
            order=best_first(frequency, -mean_rank),
            ruled_out=dict.fromkeys(
                np.flatnonzero(frequency == 0).tolist(),
                f"{base.method} picks it in none of the {len(draws)} subsamples",
            ),
            extra={"frequency": frequency},
            chosen={
                "base": base.model_dump(mode="json", exclude={"materialize"}),
                "threshold": self._share(),
                "most_picks": most,
            },
            warnings=warnings,
        )

    def _fit(self, data: Dataset) -> Fit:
        evidence = self.evidence(data)
        fit = self.model_copy(update={"threshold": self._share()}).cut(data, evidence)
        kept = fit.scores["kept"].to_numpy() & ~data.must_keep
        share = self._share() or float(evidence.score[kept].min(initial=1.0))
        bound = None
        remark = f"the step also keeps columns down to a frequency of {share:.2g}, so it has no bound on false picks"
        if share > 0.5:
            rivals = evidence.score[_rivals(data)]
            bound = float(rivals.sum() ** 2 / ((2 * share - 1) * max(len(rivals), 1)))
            remark = f"among all the columns kept, the bound on expected false picks is {bound:.3g}"
        fit = with_remarks(fit, [remark if stays else None for stays in kept])
        return fit.plus(chosen={"expected_false_picks": bound})

    def guarantee(self, fit: Fit) -> str | None:
        return None if fit.chosen["expected_false_picks"] is None else "the bound on expected false picks"

    @property
    def _asked_rate(self) -> str | None:
        return None if self.false_picks is None else "false_picks"

    def check_memory(self, rows: int, encoded_columns: int) -> None:
        super().check_memory(rows // 2, encoded_columns)

    def _most_picks(self, data: Dataset) -> int:
        rivals = len(_rivals(data))
        if self.false_picks is None or not rivals:
            return rivals
        room = (2 * (self._share() or 1.0) - 1) * rivals
        if self.false_picks * room < 1 - ROUNDING:
            raise InputError(
                f"false_picks is {self.false_picks:g}, but among {rivals:,} columns even one pick a subsample has a "
                f"bound of {1 / room:.3g}. Raise false_picks, or the threshold."
            )
        return math.floor(math.sqrt(self.false_picks * room) + ROUNDING)


def _rivals(data: Dataset) -> Ints:
    """One column for each set that competes. The bound counts a set as one pick."""
    first = np.unique(data.set_ids, return_index=True)[1]
    return first[~data.must_keep[first]]


def _settled(base: Method, data: Dataset) -> tuple[Method, list[Finding]]:
    """With the penalty that cross-validation gives it on all rows, so that no subsample has to search."""
    if not isinstance(base, Penalised):
        return base, []
    fit = fit_member(base, data)
    found = {key: value for key, value in fit.chosen.items() if getattr(base, key, False) is None}
    if isinstance(strength := found.get("C"), float):
        # C weighs the sum of the rows' losses, and a subsample has half of them.
        found["C"] = 2 * strength
    return base.model_copy(update=found), passed_on(fit)


def _without_strays(turns: Floats, most: int, share: float) -> int:
    """The most picks a subsample may make, so that few of them fall on columns that are not stable.

    A penalty chosen for prediction lets in so much noise that some of it is picked every time. So picks of
    unstable columns are limited to a tenth of those columns, and to as many as keep the bound at one false column.
    Room is left for every column that was stable without a limit, or equally good ones would crowd each other out.
    """
    most = min(most, int(turns[np.isfinite(turns)].max(initial=0)))
    fewest = min(most, max(int(at_least((turns <= most).mean(axis=0), share).sum()), 1))
    for size in range(most, fewest, -1):
        frequency = (turns <= size).mean(axis=0)
        strays = frequency[~at_least(frequency, share)]
        if strays.sum() <= min(len(strays) / 10, math.sqrt(len(strays) / 2)):
            return size
    return fewest


def _picks(base: Method, data: Dataset, draw: tuple[int, int]) -> tuple[Floats, Ints]:
    """Each column's turn among the picks (from 1; infinite if not picked, and 0 in `columns.keep`), and its rank."""
    seed, side = draw
    half = data.subset(halves(data.rows, np.random.default_rng(seed))[side])
    # A randomised method must not repeat the same luck in every subsample.
    scores = fit_member(base, replace(half, seed=(seed + side) % 2**31)).scores
    rank = scores["rank"].to_numpy()
    order = np.argsort(rank)
    picks = order[(scores["kept"].to_numpy() & ~data.must_keep)[order]]
    turn = np.where(data.must_keep, 0.0, np.inf)
    # The columns of a set rank side by side, and share one turn.
    turn[picks] = np.cumsum(np.diff(data.set_ids[picks], prepend=-1) != 0)
    return turn, rank
