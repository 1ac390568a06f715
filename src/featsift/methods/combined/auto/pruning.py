"""The second step: keep a shortlisted column only if shuffling it raises the held-out loss."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.execution.parallel import stream
from featsift.methods.combined.auto.blend import Blend
from featsift.methods.combined.auto.held_out import critical_z
from featsift.methods.combined.auto.narrowing import AS_GOOD, CLEARLY_WORSE, Elimination
from featsift.methods.combined.auto.score_tests import ScoreTests

# How many useless columns of the whole table may pass each test by luck, on average. The test of the target alone
# is the stricter, because a column that passes it need only do no harm.
LUCKY_SHUFFLES, LUCKY_RELATIONS = 0.2, 0.05
# However few the columns are, none passes the shuffling by luck more often than this.
LARGEST_RISK = 0.01
# The p-value, uncorrected, that a column needs with the target if it is to be kept only for its company.
SOME_RELATION = 0.05
# A column that has helped by this many standard errors is not tested again.
CERTAIN_Z = 5.0
# Columns are taken into the shortlist by their own relation to the target from this far down the order.
FURTHEST_RANK = 300


@dataclass(frozen=True)
class Shuffle:
    """What shuffling one column did to the held-out loss."""

    rise: Floats  # for each held-out row
    z: float
    partner: int | None  # it was shuffled among rows that agree on this stronger column


def shuffle(blend: Blend, column: int, partner: int | None, seed: list[int]) -> Floats:
    """Each held-out row's rise in loss.

    With a partner, a row takes the value of another row in the same bin of that column. A mere copy of the partner,
    exact or noisy, then loses nothing, however much the model has used it.
    """
    rng, codes = np.random.default_rng([*seed, column]), blend.table.codes
    key = np.zeros(len(codes), dtype=np.intp) if partner is None else codes[:, partner].astype(np.intp)
    order, counts = np.lexsort((rng.random(len(key)), key)), np.bincount(key)
    # In a random order within each bin, every row takes from the next, and the last from the first.
    following, ends = np.arange(1, len(key) + 1), np.cumsum(counts)[counts > 0]
    following[ends - 1] = ends - counts[counts > 0]
    shuffled = np.empty(len(key), dtype=np.intp)
    shuffled[order] = codes[order[following], column]
    return blend.losses_with(column, shuffled) - blend.own_losses


def measure(blend: Blend, tests: ScoreTests, columns: Ints, seed: list[int], skip: set[int]) -> dict[int, Shuffle]:
    """Shuffles each of the columns, which come strongest first."""

    def of_column(pair: tuple[int, int | None]) -> Shuffle:
        rise = shuffle(blend, *pair, [*seed, 0])
        if rise.any() and blend.held_out.z(rise) < CERTAIN_Z:
            rise = (rise + shuffle(blend, *pair, [*seed, 1])) / 2
        return Shuffle(rise, blend.held_out.z(rise), pair[1])

    pairs = [pair for pair in zip(columns.tolist(), tests.partners(columns), strict=True) if pair[0] not in skip]
    return {column: found for (column, _), found in zip(pairs, stream(of_column, pairs), strict=True)}


def prune(
    elimination: Elimination,
    tests: ScoreTests,
    fit: Callable[[Ints, int], Blend],
    rounds: int,
    seed: int,
    k: int | None,
) -> tuple[Ints, dict[int, Shuffle]]:
    """The columns that pass, in the elimination's order, and the evidence on all that were tested.

    `fit` gives a blend of some columns on the folds of a round. The bar rises from round to round, because a weak
    column shows more clearly once the noise around it has gone.
    """
    table, held_out = tests.table, elimination.held_out
    size = 2 * min(elimination.fewest_within(AS_GOOD), k or table.width) if elimination.has_signal else 0
    size += int(table.must_keep.sum())
    reach = size if k else max(size, FURTHEST_RANK)
    related = _related(tests, elimination.order[:reach], elimination.is_linear) if elimination.has_signal else set()
    columns = np.array(
        [one for rank, one in enumerate(elimination.order) if rank < size or one in related], dtype=np.intp
    )
    # Two-sided, because a chance effect in either direction is learnt by some folds and found again in the others.
    full_bar = critical_z(min(LUCKY_SHUFFLES / table.width, LARGEST_RISK) / 2)
    rises: dict[int, list[Floats]] = {}
    evidence: dict[int, Shuffle] = {}
    for turn in range(1, rounds + 1):
        certain = {column for column, found in evidence.items() if found.z >= CERTAIN_Z}
        if all(column in certain or table.must_keep[column] for column in columns):
            break
        # Of two columns that resemble each other, the one with more to show for itself is shuffled freely.
        doubtful = [not (column in related or column in certain or table.must_keep[column]) for column in columns]
        by_standing = columns[np.argsort(doubtful, kind="stable")]
        for column, found in measure(fit(columns, turn), tests, by_standing, [seed, turn], certain).items():
            rises.setdefault(column, []).append(found.rise)
            rise = np.mean(rises[column], axis=0)
            evidence[column] = Shuffle(rise, held_out.z(rise), found.partner)
        z = np.array([np.inf if table.must_keep[column] else evidence[column].z for column in columns])
        bars = np.array([0.0 if column in related else full_bar for column in columns])
        passing = z > bars * (0.1 + 0.9 * turn / rounds)
        if k is None and elimination.is_linear and (z > bars).sum() < elimination.too_few:
            # The elimination showed that so few columns lose accuracy: there are many effects, each too small to prove.
            passing |= (np.argsort(np.argsort(-z, kind="stable")) < elimination.fewest_within(CLEARLY_WORSE)) & (z > 0)
        columns = columns[passing]
    return columns, evidence


def missed_together(
    elimination: Elimination, tests: ScoreTests, blend: Blend | None, shuffles: dict[int, Shuffle], passed: Ints
) -> list[int]:
    """Columns that failed one by one, to be kept where the blend of the rest does worse than the elimination's best.

    Of many columns that say much the same, no single one is missed, and yet a model is better for having several.
    """
    if not elimination.has_signal or (blend and elimination.held_out.mean(blend.own_losses - elimination.best) <= 0):
        return []
    return [
        column
        for column in elimination.order[: elimination.fewest_within(AS_GOOD)].tolist()
        if column not in passed
        and shuffles[column].z > 0
        and tests.p_value(tests.given(None, tests.terms(column)), tests.given(None, tests.target)) < SOME_RELATION
    ]


def _related(tests: ScoreTests, columns: Ints, is_linear: bool) -> set[int]:
    """Those that clearly go with the target, beyond the column that they resemble most.

    Where the target is linear, the trends of the stronger ones are taken out too. Otherwise all columns that merely
    share a factor with the true ones would count.
    """
    related, left, risk = set(), tests.given(None, tests.target), LUCKY_RELATIONS / tests.table.width
    weights, trends = tests.held_out.weights, np.empty((0, len(tests.held_out.index)))
    # Any column may be the partner here, because the elimination can rank a noisy copy above its weak original.
    partners = tests.partners(columns, ~np.eye(len(columns), dtype=bool))
    for column, partner in zip(columns.tolist(), partners, strict=True):
        terms = tests.terms(column)
        if tests.p_value(tests.given(partner, terms), tests.given(partner, left)) < risk:
            related.add(column)
        if is_linear and tests.p_value(tests.given(None, terms), left) < risk:
            # Gram-Schmidt: what is left of the target loses the part of this trend that is new.
            trend = tests.as_numbers(np.array([column]))[0, 1]
            trend = trend - (trends @ (trend * weights)) @ trends
            trend /= np.sqrt(trend**2 @ weights) + 1e-9
            trends, left = np.vstack([trends, trend]), left - np.outer(left @ (trend * weights), trend)
    return related
