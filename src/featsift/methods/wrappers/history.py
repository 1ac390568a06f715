"""The sets that a search has passed through."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import scipy.stats

from featsift.arrays import Floats, Ints, Mask
from featsift.methods.wrappers.scorers import flipped
from featsift.models.curve import Curve
from featsift.statistics.ties import ROUNDING


class SearchHistory:
    """Round 0 is the starting set. Each later round flips some candidates, all in or all out."""

    def __init__(self, start: Mask, relative_error: float = 0.0) -> None:
        """`relative_error` is the least standard error of a score, as a share of what it lacks of 1."""
        self.inside, self._relative_error = start, relative_error
        self.sets: list[Mask] = []
        self.moved: list[Sequence[int]] = []
        self.scores: list[Floats] = []  # for each fold; empty where nothing was cross-validated
        self.leaders: dict[int, int] = {}  # for each size, its best round

    @property
    def size(self) -> int:
        return int(self.inside.sum())

    def add(self, moved: Sequence[int], scores: Sequence[float]) -> None:
        self.inside = flipped(self.inside, moved)
        if self.size not in self.leaders or self.beats(float(np.mean(scores)), self.size):
            self.leaders[self.size] = len(self.sets)
        self.sets.append(self.inside)
        self.moved.append(moved)
        self.scores.append(np.array(scores))

    def beats(self, score: float, size: int) -> bool:
        """Whether the score is better than that of every set of this size so far."""
        record = float(self.scores[self.leaders[size]].mean())
        return score > record + ROUNDING * max(abs(record), 1.0)

    def curve(self) -> tuple[list[int], Curve]:
        """The best round of each size, smallest first, and their scores as errors."""
        rounds = [self.leaders[size] for size in sorted(self.leaders)]
        errors = 1 - np.column_stack([self.scores[number] for number in rounds])
        return rounds, Curve(errors, least_standard_error=self._relative_error * errors.mean(axis=0))

    def last_moves(self, until: int) -> dict[int, int]:
        """For each candidate that has moved by that round, the last round in which it did."""
        return {candidate: number for number, moved in enumerate(self.moved[: until + 1]) for candidate in moved}

    def table(self, names: Sequence[str], set_ids: Ints, chosen: int) -> pl.DataFrame:
        """A row for each column moved. Size and scores are those at the end of its round."""
        rows: list[tuple[object, ...]] = []
        members: dict[int, list[str]] = {}
        for name, candidate in zip(names, set_ids.tolist(), strict=True):
            members.setdefault(candidate, []).append(name)
        for number, (inside, moved, scores) in enumerate(zip(self.sets, self.moved, self.scores, strict=True)):
            summary = scores.mean() if scores.size else None, scipy.stats.sem(scores) if scores.size > 1 else None
            moves: list[tuple[str, str | None]] = [
                ("add" if inside[one] else "drop", name) for one in moved for name in members[one]
            ]
            outcome = (int(inside.sum()), *summary, number == chosen)
            rows += [(number, *move, *outcome) for move in moves or [("start", None)]]
        schema = {
            "round": pl.Int64,
            "action": pl.String,
            "feature": pl.String,
            "size": pl.Int64,
            "inner_score": pl.Float64,
            "standard_error": pl.Float64,
            "chosen": pl.Boolean,
        }
        return pl.DataFrame(rows, schema=schema, orient="row")
