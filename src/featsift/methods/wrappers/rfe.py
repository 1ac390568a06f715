"""Recursive elimination. Each fold eliminates by itself, so no held-out row picks the sets that it scores."""

from typing import Literal, TypedDict, cast

import numpy as np
from pydantic import Field, JsonValue

from featsift.arrays import Floats, Mask
from featsift.dataset.dataset import Dataset
from featsift.errors import counted
from featsift.execution.progress import working
from featsift.methods.fit import Fit
from featsift.methods.wrappers.base import ONE_BY_ONE, Wrapper, fixed_candidates, to_drop
from featsift.methods.wrappers.scorers import SubsetScorer, ask, flipped, subset_scorer
from featsift.statistics.ties import best_first

REFIT_ONE_BY_ONE = 20
# Copies of a column share one coefficient equally, but only to this share of the largest coefficient.
COEFFICIENT_NOISE = 3e-8
STRENGTHS = {"linear": "coefficient size", "forest": "importance", "gbdt": "importance", "knn": "loss when shuffled"}


class EliminationRound(TypedDict):
    scores: list[float]  # of each fold's set as the round began
    dropped: list[list[int]]  # from the set for all rows, then from each fold's
    strengths: list[float]  # of the columns dropped from the set for all rows


class Rfe(Wrapper):
    """Fits a model, drops the column that it leans on least, and repeats. Far fewer fits than `backward`.

    Goes by standardised coefficients, by the trees' importances, or else by the loss when a column is shuffled.
    Copies of a column share these, so drop them first.
    """

    method: Literal["rfe"] = "rfe"
    step: int | None = Field(
        None,
        ge=1,
        description="Columns to drop each round. By default one, but a tenth while over 500 are left "
        "(over 20, for a model other than least squares).",
    )

    def _search(self, data: Dataset, pool: Mask, goal: int | None) -> Fit:
        rounds = self._eliminate(data, pool, goal)
        history, score = self._history(data, pool), np.zeros(len(pool))
        moved: list[int] = []
        for found in rounds:
            history.add(moved, found["scores"])
            moved = found["dropped"][0]
            score[moved] = found["strengths"]
        chosen, warnings = self._choose(history, goal)
        kept, left = history.sets[chosen], history.last_moves(len(rounds))
        score[kept] = subset_scorer(data, self.judge, None, kept).weigh(kept)[1][kept]
        seniority = np.array([0.0 if kept[column] else left.get(column, 0) for column in range(len(pool))])

        def explain(column: int) -> str:
            strength = f"{STRENGTHS.get(str(self.model), 'importance')} {score[column]:.4g}"
            if kept[column]:
                return f"{strength} in the {self.model} model of the last {counted(int(kept.sum()), 'column')}"
            among = counted(int(history.sets[left[column] - 1].sum()), "column")
            least = "the least" if len(history.moved[left[column]]) == 1 else "among the least"
            return f"dropped in round {left[column]}: {strength} was {least} of {among}"

        warnings += self._crowding(data, pool)
        return self._report(data, pool, history, chosen, score, seniority, explain, warnings)

    def _eliminate(self, data: Dataset, pool: Mask, goal: int | None) -> list[EliminationRound]:
        """The last round drops nothing, and only scores what is left."""
        linear, fixed = self.judge.from_statistics(data), fixed_candidates(data)
        # With the size given, folds only add scores to the path. That is worth it where they cost next to nothing.
        cheap = linear and data.full_form and len(data.folds.splits) > 1
        splits = [None, *(data.splits if goal is None or cheap else ())]
        floor = int(fixed.sum()) if goal is None else goal
        rounds = [cast("EliminationRound", entry) for entry in data.journal.recall()]
        sets = [
            flipped(pool, [column for found in rounds for column in found["dropped"][side]])
            for side in range(len(splits))
        ]
        scorers: list[SubsetScorer] = []
        scored_size = 0
        with working("eliminating", int(sets[0].sum()) - floor) as advance:
            while not rounds or rounds[-1]["dropped"][0]:
                size = int(sets[0].sum())
                # Narrower statistics make the later rounds cheaper.
                if not scorers or scored_size > max(2 * size, 100):
                    scorers = [subset_scorer(data, self.judge, *side) for side in zip(splits, sets, strict=True)]
                    scored_size = size
                count = to_drop(size, floor, self.step, ONE_BY_ONE if linear else REFIT_ONE_BY_ONE)
                weighed = ask(data, self.judge, _weigh, list(zip(scorers, sets, strict=True)))
                scores, strengths = zip(*weighed, strict=True)
                dropped = [
                    _weakest(strength, inside & ~fixed, count) for strength, inside in zip(strengths, sets, strict=True)
                ]
                rounds.append(
                    EliminationRound(
                        scores=list(scores[1:]), dropped=dropped, strengths=strengths[0][dropped[0]].tolist()
                    )
                )
                data.journal.record(cast("JsonValue", rounds[-1]))
                sets = [flipped(inside, columns) for inside, columns in zip(sets, dropped, strict=True)]
                advance(count)
        return rounds


def _weigh(job: tuple[SubsetScorer, Mask]) -> tuple[float, Floats]:
    return job[0].weigh(job[1])


def _weakest(strengths: Floats, candidates: Mask, count: int) -> list[int]:
    """Weakest first. Of equals, the last by name goes."""
    columns = np.flatnonzero(candidates)
    order = best_first(strengths[columns], noise=COEFFICIENT_NOISE)
    return [int(column) for column in columns[order[::-1][:count]]]
