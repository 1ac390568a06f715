"""The three steps in turn: narrow, prune, recover. The columns that are left are then fitted and measured."""

from dataclasses import dataclass, replace

import numpy as np

from featsift.arrays import Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds, make_folds
from featsift.methods.combined.auto.binned import BinnedTable
from featsift.methods.combined.auto.blend import Blend, Effort
from featsift.methods.combined.auto.narrowing import Elimination, narrow
from featsift.methods.combined.auto.pruning import CERTAIN_Z, Shuffle, measure, missed_together, prune
from featsift.methods.combined.auto.recovery import Finding, recover
from featsift.methods.combined.auto.score_tests import ScoreTests

# The correlation from which a dropped column is reported as a repeat of a kept one.
NEAR_COPY = 0.8
# To fill k, a column that only repeats a useful one must rank above noise. It does if splits must often do without
# the other, so each is offered this share of the columns.
SHARE_WITH_K = 0.4


@dataclass(frozen=True)
class Outcome:
    elimination: Elimination
    passed: Ints  # the columns with evidence of their own
    kept: Ints  # those, and any that help only together; or exactly as many as `k` asks for
    shuffles: dict[int, Shuffle]  # for the kept columns under their own model, and for others when last tested
    recovered: dict[int, Finding]
    blend: Blend | None  # of the kept columns, if there are any
    by_ranks: bool
    originals: dict[int, int]  # for a dropped column that nearly repeats a kept one, that one


def select(data: Dataset, effort: Effort, k: int | None) -> Outcome:
    table, seed = BinnedTable.of(data), data.seed
    folds = Folds(data.folds.part, data.splits, data.folds.count)

    def fit(columns: Ints, turn: int = 0) -> Blend:
        # Each round of tests has fresh folds. With time order there is only one way to divide the rows.
        fresh = (
            make_folds(table.rows, folds.count, (seed + turn) % 2**32) if turn and table.rows.time is None else folds
        )
        return Blend.of(table, fresh, [np.sort(columns)] * len(fresh.splits), effort, seed + turn)

    elimination = narrow(
        table, folds, effort if k is None else replace(effort, share_for_a_split=SHARE_WITH_K), seed, k
    )
    tests = ScoreTests(table, elimination.held_out, elimination.residuals)
    tested, shuffles = prune(elimination, tests, fit, effort.test_rounds, seed, k)
    blend = fit(tested) if tested.size else None
    recovered = recover(tests, blend.residuals() if blend else tests.target, tested, elimination.order)
    passed = np.array([*tested, *recovered], dtype=np.intp)
    together = missed_together(elimination, tests, blend, shuffles, passed) if k is None else []
    kept = np.array([*passed, *together], dtype=np.intp) if k is None else _best(k, data, passed, elimination.order)
    if not np.array_equal(kept, tested):
        blend = fit(kept)
    if blend:
        # A close call keeps the evidence of all its rounds. The others are measured now that their rivals have gone.
        close = {column for column, found in shuffles.items() if 0 < found.z < CERTAIN_Z and column not in recovered}
        shuffles = shuffles | measure(blend, tests, kept, [seed, 0], close)
    return Outcome(
        elimination, passed, kept, shuffles, recovered, blend, table.by_ranks, _originals(tests, shuffles, kept)
    )


def _best(k: int, data: Dataset, passed: Ints, order: Ints) -> Ints:
    """The columns of k sets: those that must be kept, then those that passed, then the rest in their order."""
    sets, order = data.column_sets, np.concatenate([passed, order[~np.isin(order, passed)]])
    order = order[np.argsort(~data.must_keep[order], kind="stable")]
    return order[sets.ranks(order)[sets.ids[order]] < max(k, sets.count(data.must_keep))]


def _originals(tests: ScoreTests, shuffles: dict[int, Shuffle], kept: Ints) -> dict[int, int]:
    pairs = {column: found.partner for column, found in shuffles.items() if column not in kept}
    return {
        column: partner
        for column, partner in pairs.items()
        if partner is not None
        and partner in kept
        and tests.likeness(np.array([column]), np.array([partner])) >= NEAR_COPY
    }
