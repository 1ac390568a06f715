"""What speaks for each column: its own relation to the target, and the loss that shuffling it adds."""

from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.methods.combined.auto.binned import BinnedTable
from featsift.methods.combined.auto.blend import Blend, Shuffling
from featsift.methods.combined.auto.inner_folds import InnerFolds
from featsift.methods.combined.auto.score_tests import ScoreTests
from featsift.models.boosted_trees import Boosting
from featsift.scoring.paired import Difference
from featsift.statistics.ties import best_first

# A column is shuffled often enough to change about this many held-out rows, and at most this often.
SHUFFLED_ROWS, MOST_SHUFFLES = 4000, 4


@dataclass(frozen=True)
class Relation:
    p_value: float  # among rows that agree on the column that it resembles most, of those with a stronger relation
    alone: float  # the p-value with no regard to any other column


@dataclass(frozen=True)
class Shuffle:
    rise: Difference  # in held-out loss
    partner: int | None  # it was shuffled among rows that agree on this stronger column


def relations(tests: ScoreTests, modelled: BinnedTable, columns: Ints, strength: Floats) -> dict[int, Relation]:
    """In the order of `columns`. The `modelled` rows are enough to see what each of them resembles."""
    strongest = columns[best_first(modelled.must_keep[columns] * 1.0, strength[columns])]
    partners = dict(zip(strongest.tolist(), ScoreTests(modelled).partners(strongest), strict=True))
    found = {}
    for column in columns.tolist():
        alone, partner = tests.relation(column, None, tests.target), partners[column]
        found[column] = Relation(alone if partner is None else tests.relation(column, partner, tests.target), alone)
    return found


def shuffle(inner: InnerFolds, columns: Ints, boosting: Boosting, weights: Floats) -> tuple[Floats, dict[int, Shuffle]]:
    """Fits the columns, which come strongest first, and shuffles each. Also gives the model's held-out residuals."""
    partners = dict(zip(columns.tolist(), ScoreTests(inner.table).partners(columns), strict=True))
    turns = range(int(np.clip(SHUFFLED_ROWS // len(inner.held_out), 1, MOST_SHUFFLES)))
    donors = {column: [_donors(inner, column, partner, turn) for turn in turns] for column, partner in partners.items()}
    blend = Blend.of(inner, [np.sort(columns)] * len(inner.folds), boosting, Shuffling(donors, weights))
    return blend.residuals, {one: Shuffle(inner.pairing.difference(blend.rise(one)), partners[one]) for one in partners}


def _donors(inner: InnerFolds, column: int, partner: int | None, turn: int) -> Ints:
    """For each row, another in the same bin of the partner.

    A mere copy of the partner, exact or noisy, then loses nothing by the shuffle, however much the model has used it.
    """
    codes = inner.table.codes
    key = np.zeros(len(codes), dtype=np.uint8) if partner is None else codes[:, partner]
    order = np.random.default_rng([inner.folds[0].seed, column, turn]).permutation(len(key))
    order, counts = order[np.argsort(key[order], kind="stable")], np.bincount(key)
    # In a random order within each bin, every row takes from the next, and the last from the first.
    following, ends = np.arange(1, len(key) + 1), np.cumsum(counts)[counts > 0]
    following[ends - 1] = ends - counts[counts > 0]
    donors = np.empty(len(key), dtype=np.intp)
    donors[order] = order[following]
    return donors
