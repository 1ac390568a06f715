"""Forward and backward search: each round makes the one change that scores best across the folds."""

from typing import ClassVar, Literal, Self, TypedDict, cast

import numpy as np
from pydantic import Field, JsonValue, model_validator

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.errors import counted
from featsift.execution.progress import working
from featsift.lazy import lazy
from featsift.methods.fit import Fit
from featsift.methods.wrappers.base import Wrapper, fixed_candidates, to_drop
from featsift.methods.wrappers.history import SearchHistory
from featsift.methods.wrappers.scorers import FoldScorers, SubsetJudge, flipped
from featsift.statistics.ties import at_least, best_first

# Forward search gives up after this many more columns bring nothing. Linear rounds cost little.
LINEAR_PATIENCE, REFIT_PATIENCE = 20, 4
# For the one-standard-error rule, gains that add up to less than this share of a standard error are nothing.
NEGLIGIBLE = 0.1


class StepwiseRound(TypedDict):
    columns: list[int]
    worth: list[float]  # of each of them: the inner score with it, less the score without
    scores: list[float]


class _Walk:
    """A search under way. All that it knows follows from its rounds, so the journal can restore it."""

    def __init__(self, data: Dataset, judge: SubsetJudge, pool: Mask, history: SearchHistory) -> None:
        self.data, self.judge, self.pool, self.history = data, judge, pool, history
        self.worth: list[dict[int, float]] = []
        for entry in data.journal.recall():
            self._apply(cast("StepwiseRound", entry))
        if not self.history.sets:
            self.take(StepwiseRound(columns=[], worth=[], scores=self.scorers.scores(history.inside).tolist()))

    @lazy
    def scorers(self) -> FoldScorers:
        return FoldScorers(self.data, self.judge, self.pool)

    def take(self, found: StepwiseRound) -> None:
        self._apply(found)
        self.data.journal.record(cast("JsonValue", found))

    def _apply(self, found: StepwiseRound) -> None:
        self.history.add(found["columns"], found["scores"])
        self.worth.append(dict(zip(found["columns"], found["worth"], strict=True)))
        if len(found["columns"]) > 1:
            self._narrow(self.history.inside)

    def _narrow(self, pool: Mask) -> None:
        """Columns that left in bulk do not float back, so their statistics can go."""
        self.pool = pool
        self.__dict__.pop("scorers", None)

    def candidates(self, adding: bool) -> Ints:
        inside = self.history.inside
        return np.flatnonzero(self.pool & ~inside if adding else inside & ~fixed_candidates(self.data))

    def best(self, adding: bool, count: int = 1) -> StepwiseRound:
        inside, columns = self.history.inside, self.candidates(adding)
        # Of equals, the first by name enters and the last leaves.
        columns = columns if adding else columns[::-1]
        trials = self.scorers.trials(inside, columns)
        best = best_first(trials.mean(axis=0))[:count]
        moved: list[int] = columns[best].tolist()
        worth = (trials.mean(axis=0)[best] - self.history.scores[-1].mean()) * (1 if adding else -1)
        scores = trials[:, best[0]] if count == 1 else self.scorers.scores(flipped(inside, moved))
        return StepwiseRound(columns=moved, worth=worth.tolist(), scores=scores.tolist())

    def floats(self, adding: bool) -> bool:
        """Take a step against the search's direction, if that gives the best set yet of its size."""
        size = self.history.size + (1 if adding else -1)
        # Next to the start, the first round has already tried every set.
        if abs(size - int(self.history.sets[0].sum())) < 2 or not self.candidates(adding).size:
            return False
        found = self.best(adding)
        better = self.history.beats(float(np.mean(found["scores"])), size)
        if better:
            self.take(found)
        return better

    def worths(self, chosen: int, columns: Ints) -> Floats:
        """What each column is worth to the set of that round."""
        inside = self.history.sets[chosen]
        if not (self.pool[inside].all() and self.pool[columns].all()):
            self._narrow(inside | np.isin(np.arange(len(inside)), columns))
        change = self.scorers.trials(inside, columns).mean(axis=0) - self.history.scores[chosen].mean()
        return np.asarray(np.where(inside[columns], -change, change))


class _Stepwise(Wrapper):
    adding: ClassVar[bool]

    floating: bool = Field(False, description="After each round, undo earlier ones while that gives a better set.")

    def _moves(self, data: Dataset, history: SearchHistory, end: int, goal: int | None) -> int:
        """How many columns the next round moves; 0 to stop."""
        raise NotImplementedError

    def _search(self, data: Dataset, pool: Mask, goal: int | None) -> Fit:
        fixed = fixed_candidates(data)
        start, far = (fixed, pool) if self.adding else (pool, fixed)
        end = int(far.sum()) if goal is None else goal
        walk = _Walk(data, self.judge, pool, self._history(data, start))
        history = walk.history
        with working("searching", abs(end - history.size)) as advance:
            while True:
                size = history.size
                if not (self.floating and walk.floats(not self.adding)):
                    if not (count := self._moves(data, history, end, goal)):
                        break
                    walk.take(walk.best(self.adding, count))
                advance(abs(end - size) - abs(end - history.size))
        chosen, warnings = self._choose(history, goal)
        kept, score, seniority = history.sets[chosen], np.zeros(len(pool)), np.zeros(len(pool))
        # A column that the search moved is scored by that move, and any other against the chosen set.
        rounds = {column: at for column, at in history.last_moves(chosen).items() if kept[column] == self.adding}
        for column, number in rounds.items():
            score[column], seniority[column] = walk.worth[number][column], -number if self.adding else number
        others = np.setdiff1d(np.flatnonzero(pool), list(rounds)).astype(np.intp)
        score[others] = walk.worths(chosen, others)
        # A copy is worth 0, whatever the rounding.
        score = score.round(12) + 0.0
        final = f"the search settled on {counted(int(kept.sum()), 'column')}"

        def explain(column: int) -> str:
            change = f"the inner score by {(score[column] if self.adding else 0.0 - score[column]):+.4g}"
            if column in rounds:
                return f"{'added' if self.adding else 'dropped'} in round {rounds[column]}, which changed {change}"
            return f"{final}; {'adding' if self.adding else 'dropping'} this one would change {change}"

        warnings += [] if self.adding else self._crowding(data, pool)
        return self._report(data, pool, history, chosen, score, seniority, explain, warnings)


class Forward(_Stepwise):
    """Starts from no column, and keeps adding the one that most improves a model's cross-validated score.

    Misses columns that help only in pairs.
    """

    adding = True

    method: Literal["forward"] = "forward"

    def _moves(self, data: Dataset, history: SearchHistory, end: int, goal: int | None) -> int:
        return int(history.size < end and (goal is not None or self._promising(data, history)))

    def _promising(self, data: Dataset, history: SearchHistory) -> bool:
        curve = history.curve()[1]
        if self.target_score is not None and at_least(1 - curve.mean, self.target_score).any():
            return False
        patience = LINEAR_PATIENCE if self.judge.from_statistics(data) else REFIT_PATIENCE
        if curve.best < len(curve.mean) - patience:
            return False
        if self.target_score is not None or self.rule == "best" or len(curve.mean) <= patience:
            return True
        gain = curve.mean[:-patience].min() - curve.mean[curve.best]
        return bool(gain > NEGLIGIBLE * curve.standard_error[curve.best])


class Backward(_Stepwise):
    """Starts from all columns, and keeps dropping the one that a model's cross-validated score misses least.

    Keeps columns that help only together. Wants more rows than columns.
    """

    adding = False

    method: Literal["backward"] = "backward"
    step: int | None = Field(
        None, ge=1, description="Columns to drop each round. By default one, but a tenth while over 500 are left."
    )

    @model_validator(mode="after")
    def _floats_by_ones(self) -> Self:
        if self.floating and (self.step or 1) > 1:
            raise ValueError("floating takes columns back one at a time, so it needs a step of 1. Leave one out.")
        return self

    def _moves(self, data: Dataset, history: SearchHistory, end: int, goal: int | None) -> int:
        return to_drop(history.size, end, self.step)
