"""Drop the columns that repeat a better one."""

import math
from functools import partial
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.association import with_target
from featsift.dataset.measures.bins import binned, bins_of, usual_count
from featsift.dataset.measures.correlations import Correlations
from featsift.dataset.measures.ranks import RankCorrelations, rank_association
from featsift.dataset.measures.screen import Screen, all_may_pass
from featsift.errors import quoted
from featsift.execution.parallel import stream
from featsift.execution.progress import working
from featsift.methods.base import EVERY_TARGET, Method
from featsift.methods.fit import Fit, selection
from featsift.methods.preference import PREFERRED, chance_lead, published
from featsift.statistics.ties import ROUNDING, above, best_first, tiers

BLOCK = 1024
# Keeping the luckiest of several near copies raises a later test's false discoveries. Up to this factor is let pass.
HARMLESS_INFLATION = 1.5
# About the z-score that a column needs to pass a test among many.
PASSING_Z = 3.0
MEASURES = {"pearson": "correlation", "spearman": "rank correlation", "cramers_v": "Cramer's V"}
Pairs = Correlations | RankCorrelations


class Correlation(Method):
    """Goes through the columns, best first, and keeps each that no kept column repeats.

    Columns of one set are not compared, and a set goes only if kept columns repeat all of it.
    Two text columns are compared by Cramer's V. A number and a text column are compared only under `cramers_v`.
    """

    family = "filter"
    serves = (*EVERY_TARGET, None)

    method: Literal["correlation"] = "correlation"
    threshold: float = Field(0.95, gt=0, le=1, description="No two kept columns correlate above this.")
    measure: Literal["pearson", "spearman", "cramers_v"] = Field(
        "pearson", description="Compare numbers by their values, by their ranks, or as categories of equally full bins."
    )

    def check_size(self, data: Dataset, encoded_columns: int) -> None:
        # Only Pearson's correlation can skip the zeros of a sparse table.
        if self.measure != "pearson":
            super().check_size(data, encoded_columns)

    def _fit(self, data: Dataset) -> Fit:
        complete = data.profile.count[data.layout.starts] / len(data.rows)
        if self.measure == "cramers_v":
            data = binned(data, bins_of(data, usual_count(data, ways=3), sample=None))
        by_rank = self.measure == "spearman"
        pairs = RankCorrelations(data) if by_rank else Correlations(data)
        if not data.target:
            score = _novelty(data, pairs)
            merits = {"has fewer missing values": complete, "repeats the other columns less": score}
        else:
            # A column says nothing about the rows where it is missing.
            score = (rank_association if by_rank else with_target)(data).strength * np.sqrt(complete)
            merits = {"says more about the target": score, "has fewer missing values": complete}
        # Without a target, nothing but missing values speaks against a published column.
        bonus = published(data) * (chance_lead(score, self.threshold, len(data.rows)) if data.target else 1.0)
        order = best_first(data.must_keep * 1.0, *(merit + bonus * (merit is score) for merit in merits.values()))
        order = data.column_sets.together(order)
        merits = {"is listed in columns.keep": data.must_keep * 1.0, **merits}
        partner, closest = self._partners(data, pairs, order)
        standing = {words: tiers(merit) for words, merit in merits.items()}
        unrepeated = f"no better column that is kept correlates with it above {self.threshold:g}"
        reasons = []
        for column, other in enumerate(partner.tolist()):
            if other < 0:
                reasons.append(unrepeated)
                continue
            edges = (words for words, tier in standing.items() if tier[other] < tier[column])
            measure = MEASURES["cramers_v" if data.layout.categorical[column] else self.measure]
            preferred = bonus[other] > bonus[column] and score[other] <= score[column] and not data.must_keep[other]
            edge = PREFERRED if preferred else next(edges, "is as good and comes first by name")
            if score[other] < score[column] and data.column_sets.has_company[other]:
                edge = "is kept with its set"
            reasons.append(f"{measure} {closest[column]:.3f} with {quoted(data.columns[other])}, which {edge}")
        related = [None if other < 0 else data.columns[other] for other in partner.tolist()]
        extra = {"correlation": np.where(partner < 0, np.nan, closest)}
        return selection(data, score, partner < 0, reasons, related=related, order=order, extra=extra)

    def chose_by_target(self, fit: Fit) -> bool:
        """Each dropped column gave its partner a second try at a later test, worth less the closer the two are."""
        alike = fit.scores.filter(~pl.col("kept"))["correlation"].to_numpy()
        tries = sum(math.erf(z) for z in (PASSING_Z * np.sqrt((1 - alike) / (1 + alike) / 2)).tolist())
        return 1 + tries / (fit.scores.height - len(alike)) > HARMLESS_INFLATION

    def _partners(self, data: Dataset, pairs: Pairs, order: Ints) -> tuple[Ints, Floats]:
        """For each column, the kept one that it repeats (or -1), and how closely."""
        partner, closest = np.full(len(order), -1), np.zeros(len(order))
        # At a threshold of 1, exact copies are still meant.
        limit = min(self.threshold, 1 - 10 * ROUNDING)
        sets = data.column_sets
        may_pass = Screen(data, limit).may_pass if isinstance(pairs, Correlations) else all_may_pass
        kept: list[Ints] = []

        def staying(columns: Ints) -> Mask:
            unrepeated = partner[columns] < 0
            return np.isin(sets.ids[columns], sets.ids[columns[unrepeated]]) if data.sets else unrepeated

        def note(block: Ints, others: Ints, found: Floats) -> None:
            top = found.max(axis=1)
            closer = np.flatnonzero(above(top, limit) & (top > closest[block] + ROUNDING) & ~data.must_keep[block])
            first = (found[closer] >= top[closer, None] - ROUNDING).argmax(axis=1)
            partner[block[closer]], closest[block[closer]] = others[first], top[closer]

        with working("comparing columns", len(order)) as advance:
            for block in _blocks(order, sets.ids):
                *passing, (suspect, _) = stream(partial(may_pass, block), [*kept, block], len(kept) + 1)
                for earlier, (near, partners) in zip(kept, passing, strict=True):
                    if near.any():
                        note(block[near], earlier[partners], pairs.between(block[near], earlier[partners]))
                # Of a pair within the block, both columns are suspects.
                suspects = block[suspect]
                if suspects.size:
                    ids, within = sets.ids[suspects], pairs.between(suspects, suspects)
                    within *= np.tri(len(suspects), k=-1, dtype=bool) & (ids[:, None] != ids)
                    for index in np.flatnonzero(above(within.max(axis=1), limit)):
                        stays = np.flatnonzero(staying(block)[suspect][:index])
                        if stays.size:
                            note(suspects[index : index + 1], suspects[stays], within[index : index + 1, stays])
                if staying(block).any():
                    kept.append(block[staying(block)])
                advance(len(block))
        return partner, closest


def _blocks(order: Ints, set_ids: Ints) -> list[Ints]:
    """About BLOCK columns each. No set is divided."""
    starts = np.flatnonzero(np.diff(set_ids[order], prepend=-1))
    return np.split(order, starts[np.unique(starts // BLOCK, return_index=True)[1]][1:])


def _novelty(data: Dataset, pairs: Pairs) -> Floats:
    """1 less a column's mean correlation with all columns."""
    blocks = np.split(np.arange(len(data.columns)), range(BLOCK, len(data.columns), BLOCK))
    totals = [sum(pairs.between(block, others).sum(axis=1) for others in blocks) for block in blocks]
    return 1 - np.concatenate(totals) / len(data.columns)
