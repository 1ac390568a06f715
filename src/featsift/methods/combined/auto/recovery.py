"""Bring back dropped columns that explain what the model of the kept ones gets wrong.

Greedy trees and shuffling both miss a flag that is set on a handful of rows, and two columns that matter only
together. The residuals show them plainly.
"""

from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.methods.combined.auto.score_tests import ScoreTests, screen, standardised
from featsift.statistics.ties import best_first

# The chance that each of the three searches (columns, rare flags, pairs) brings back anything by luck.
RISK = 0.01
# Only the most promising are tested properly.
MOST_COLUMNS, MOST_PAIRS = 200, 30
# The search for pairs covers as many columns as these limits allow.
MOST_PRODUCTS, MOST_PAIRED_COLUMNS = 5e9, 2000


@dataclass(frozen=True)
class Recovery:
    p_value: float  # corrected for all that were searched
    columns: tuple[int, ...]  # one, or a pair
    rare: bool = False  # whether the evidence is a rare flag


def recover(tests: ScoreTests, residuals: Floats, kept: Ints, order: Ints) -> dict[int, Recovery]:
    """The columns to bring back. `order` has all that may be, the best first."""
    table, have = tests.table, kept.tolist()
    promising = best_first(screen(table, np.arange(len(table.rows)), residuals * tests.pairing.weights))
    candidates = [
        (column,) for column in promising[np.isin(promising, np.setdiff1d(order, kept))][:MOST_COLUMNS].tolist()
    ]
    pairs, searched = _promising_pairs(tests, residuals, kept, order)

    def tested(columns: tuple[int, ...], partners: list[int | None]) -> Recovery:
        if len(columns) == 1:
            return _test_column(tests, residuals, columns[0], partners[0])
        first, second = (
            tests.given(partner, _halves(tests, [one])) for one, partner in zip(columns, partners, strict=True)
        )
        p_value = tests.p_value(tests.given(None, first * second), tests.given(None, residuals))
        return Recovery(p_value * searched, columns)

    def partners_among_kept(columns: tuple[int, ...]) -> list[int | None]:
        allowed = np.arange(len(have) + 1)[None] < len(have)
        return [None if one in have else tests.partners(np.array([*have, one]), allowed)[0] for one in columns]

    # Partners cost more to find, and mostly weaken the evidence, so they are sought only where there is some.
    leads = [tested(columns, [None] * len(columns)) for columns in [*candidates, *pairs]]
    recovered: dict[int, Recovery] = {}
    for lead in sorted((one for one in leads if one.p_value < RISK), key=lambda one: one.p_value):
        new = [column for column in lead.columns if column not in have]
        if new and (found := tested(lead.columns, partners_among_kept(lead.columns))).p_value < RISK:
            recovered |= dict.fromkeys(new, found)
            have += new
    return recovered


def _test_column(tests: ScoreTests, residuals: Floats, column: int, partner: int | None) -> Recovery:
    left, flags, width = tests.given(partner, residuals), tests.rare_flags(column), tests.table.width
    found = [Recovery(tests.relation(column, partner, residuals) * width, (column,))]
    found += [Recovery(tests.rare_p_value(one, left) * len(flags) * width, (column,), True) for one in flags]
    return min(found, key=lambda one: one.p_value)


def _promising_pairs(
    tests: ScoreTests, residuals: Floats, kept: Ints, order: Ints
) -> tuple[list[tuple[int, ...]], int]:
    """The pairs whose product goes most with the residuals, and how many pairs were searched."""
    count = min(int(np.sqrt(MOST_PRODUCTS / residuals.size)), MOST_PAIRED_COLUMNS)
    columns = np.concatenate([kept, order[~np.isin(order, kept)]])[:count]
    halves = _halves(tests, columns.tolist())
    strength = np.zeros((len(columns), len(columns)))
    for one in standardised(residuals * tests.pairing.weights):
        strength = np.maximum(strength, ((halves * one) @ halves.T) ** 2)
    # Two rare flags that coincide once would otherwise look strongest of all.
    strength /= np.maximum(halves**2 @ (halves**2).T, residuals.shape[1])
    strength = np.tril(strength, -1)
    strength[: len(kept)] = 0.0
    flat = np.round(strength, 6).ravel()
    most = min(MOST_PAIRS, len(flat))
    best = np.flatnonzero((flat >= np.partition(flat, -most)[-most]) & (flat > 0))
    first, second = np.unravel_index(best[best_first(flat[best])[:most]], strength.shape)
    pairs = list(zip(columns[first].tolist(), columns[second].tolist(), strict=True))
    return [*pairs], len(columns) * (len(columns) - 1) // 2


def _halves(tests: ScoreTests, columns: list[int]) -> Floats:
    """For each column, whether a row is in its lower or its upper half, standardised."""
    halves = np.empty((len(columns), len(tests.table.rows)))
    for index, column in enumerate(columns):
        codes = tests.codes(column)
        halves[index] = codes > np.abs(np.cumsum(np.bincount(codes)) - len(codes) / 2).argmin()
    return standardised(halves)
