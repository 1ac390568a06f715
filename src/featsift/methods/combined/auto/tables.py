"""What `auto` found, as tables: a score and a reason for each column, the leaderboard and the curve."""

import numpy as np
import polars as pl

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.errors import quoted
from featsift.methods.combined.auto.narrowing import Elimination
from featsift.methods.combined.auto.procedure import Outcome
from featsift.methods.fit import Fit, selection
from featsift.statistics.ties import best_first


def scores(data: Dataset, outcome: Outcome, k: int | None) -> Fit:
    """A column's score is how far the inner score falls when it is shuffled, or 0 if it was never on the shortlist."""
    columns = np.arange(len(data.columns))
    kept, rank = np.isin(columns, outcome.kept), np.argsort(outcome.elimination.order)
    related = [data.columns[outcome.originals[one]] if one in outcome.originals else None for one in columns.tolist()]
    score = np.zeros(len(columns))
    for column, found in outcome.shuffles.items():
        score[column] = _share_of_constant(outcome.elimination, found.rise)[0]
    reasons = [
        _evidence(data, outcome, column, rank[column]) + _verdict(outcome, column, bool(kept[column]), k)
        for column in columns.tolist()
    ]
    order = best_first(kept * 1.0, score * kept, -rank * 1.0)
    return selection(data, score, kept, reasons, related=related, order=order)


def _evidence(data: Dataset, outcome: Outcome, column: int, rank: int) -> str:
    if finding := outcome.recovered.get(column):
        others = [quoted(data.columns[other]) for other in finding.columns if other != column]
        subject = "its few unusual rows explain" if finding.rare else "it explains"
        subject = f"together with {others[0]}, {subject}" if others else subject
        return f"{subject} what the model otherwise gets wrong (corrected p-value {finding.p_value:.1g})"
    if (found := outcome.shuffles.get(column)) is None:
        if not outcome.elimination.has_signal:
            return "no model clearly beats a constant on held-out rows, and it explains nothing by itself"
        return f"ranks {rank + 1} of {len(data.columns)} in the elimination, too low for the shortlist"
    among = "" if found.partner is None else f" among rows that are alike in {quoted(data.columns[found.partner])}"
    fall, error = _share_of_constant(outcome.elimination, found.rise)
    score = "the held-out score" + " (on the target's ranks)" * outcome.by_ranks
    if found.z <= 0:
        return f"shuffling it{among} does not lower {score}"
    return f"shuffling it{among} lowers {score} by {fall:.2g} ± {error:.1g}"


def _verdict(outcome: Outcome, column: int, kept: bool, k: int | None) -> str:
    passed, found = column in outcome.passed, outcome.shuffles.get(column)
    if kept and not passed and k is None:
        return "; it is one of several weak columns that help together"
    if kept != passed:
        return f"; it is kept to make up the {k} asked for" if kept else f", but only {k} are kept"
    return ", which could be chance" if not kept and found and found.z > 0 else ""


def leaderboard(outcome: Outcome) -> pl.DataFrame:
    """The blend of the kept columns, beside each half of it, the first stage of the elimination and a constant."""
    elimination, blend, size = outcome.elimination, outcome.blend, len(outcome.kept)
    widest = max(elimination.losses)
    candidates = {
        "constant": (0, elimination.constant),
        "blend, before elimination": (widest, elimination.losses[widest]),
    }
    if blend:
        weights = {"linear model": (1, 0), "boosted trees": (0, 1), "blend": None}
        candidates |= {name: (size, blend.losses(one)) for name, one in weights.items()}
    chosen = "blend" if blend else "constant"
    rows = [
        {
            "candidate": name,
            "size": count,
            **_figures(elimination, losses),
            "rounds": elimination.folds,
            "chosen": name == chosen,
        }
        for name, (count, losses) in candidates.items()
    ]
    return pl.DataFrame(rows).sort("inner_score", descending=True, maintain_order=True)


def curve(outcome: Outcome) -> pl.DataFrame:
    """The stages of the elimination, and the kept columns."""
    elimination, chosen = outcome.elimination, len(outcome.kept)
    losses = elimination.losses | {chosen: outcome.blend.losses() if outcome.blend else elimination.constant}
    rows = [{"size": size, **_figures(elimination, losses[size]), "chosen": size == chosen} for size in sorted(losses)]
    return pl.DataFrame(rows)


def _figures(elimination: Elimination, losses: Floats) -> dict[str, float]:
    score, error = _share_of_constant(elimination, elimination.constant - losses)
    return {"inner_score": score, "standard_error": error}


def _share_of_constant(elimination: Elimination, amounts: Floats) -> tuple[float, float]:
    """The mean and its standard error, as shares of a constant's loss. For squared error, that is R squared."""
    whole = abs(elimination.held_out.mean(elimination.constant)) or 1.0
    return elimination.held_out.mean(amounts) / whole, elimination.held_out.standard_error(amounts) / whole
