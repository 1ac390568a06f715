"""What `auto` found, as tables: a score and a reason for each column, the curve, and the sets worth considering."""

from dataclasses import replace

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.errors import quoted
from featsift.methods.combined.auto.procedure import Decision
from featsift.methods.combined.auto.score_tests import ScoreTests
from featsift.methods.combined.auto.trials import Trials
from featsift.methods.fit import Fit, selection
from featsift.scoring.paired import Difference

# The correlation from which a dropped column is reported as a repeat of a kept one.
NEAR_COPY = 0.8
# Up to this many of the strongest columns, every count is offered to the frontier. Beyond it, counts grow by a fifth.
EVERY_COUNT = 20


def scores(data: Dataset, decision: Decision) -> Fit:
    """A column's score is the rise in held-out loss without it, as a share of a constant's. Null if not measured."""
    choice, columns = decision.choice, range(len(data.columns))
    rises = {column: _share(decision.study.trials, found.rise) for column, found in choice.shuffles.items()}
    if decision.judge is not decision.study.trials:
        rises = {column: _share(decision.judge, rise) for column, rise in choice.refits.items()}
    figures = np.full((3, len(columns)), np.nan)
    for column, rise in rises.items():
        figures[:, column] = rise.value, rise.low, rise.high
    nearest = sorted(rises, key=lambda column: -round(rises[column].value, 12))
    order = np.array(list(dict.fromkeys([*decision.kept, *nearest, *decision.study.elimination.order.tolist()])))
    rank, kept = np.argsort(decision.study.elimination.order), np.isin(columns, decision.kept)
    reasons = [_evidence(data, decision, one, rank[one]) + _verdict(decision, one, kept[one]) for one in columns]
    related = [None if kept[column] else _original(data, decision, column) for column in columns]
    fit = selection(
        data, figures[0], kept, reasons, related=related, order=order, extra={"low": figures[1], "high": figures[2]}
    )
    return replace(fit, scores=fit.scores.with_columns(pl.col("score", "low", "high").fill_nan(None)))


def _evidence(data: Dataset, decision: Decision, column: int, rank: int) -> str:
    choice = decision.choice
    if (refit := choice.refits.get(column)) is not None:
        return _in_words("refitting the model without it", _share(decision.judge, refit))
    if recovery := choice.recovered.get(column):
        others = [quoted(data.columns[other]) for other in recovery.columns if other != column]
        subject = "its few unusual rows explain" if recovery.rare else "it explains"
        subject = f"together with {others[0]}, {subject}" if others else subject
        return f"{subject} what the model otherwise gets wrong (corrected p-value {recovery.p_value:.1g})"
    if (found := choice.shuffles.get(column)) is None:
        if not decision.study.elimination.has_signal:
            return "no model clearly beats a constant on held-out rows, and it explains nothing by itself"
        return f"ranks {rank + 1} of {len(data.columns)} in the elimination, too low for the shortlist"
    among = "" if found.partner is None else f" among rows that are alike in {quoted(data.columns[found.partner])}"
    on_ranks = " (on the target's ranks)" * decision.study.inner.table.by_ranks
    return _in_words(f"shuffling it{among}{on_ranks}", _share(decision.study.trials, found.rise))


def _in_words(action: str, rise: Difference) -> str:
    if rise.z <= 0:
        return f"{action} does not raise the inner loss"
    return f"{action} raises the inner loss by {100 * rise.value:.3g}% ± {100 * rise.noise:.2g}% of a constant's"


def _verdict(decision: Decision, column: int, kept: bool) -> str:
    choice = decision.choice
    if column in decision.overruled:
        return f"; {decision.overruled[column]}"
    if column in choice.refits or column in choice.recovered or column not in choice.shuffles:
        return ""
    if column in choice.grounds:
        return f"; {choice.grounds[column]}"
    return ", which could be chance" if not kept and choice.shuffles[column].rise.z > 0 else ""


def _original(data: Dataset, decision: Decision, column: int) -> str | None:
    """The kept column that this one nearly repeats."""
    found = decision.choice.shuffles.get(column)
    if found is None or found.partner not in decision.kept:
        return None
    likeness = ScoreTests(decision.study.inner.table).likeness(np.array([column]), np.array([found.partner]))
    return data.columns[found.partner] if likeness >= NEAR_COPY else None


def curve(decision: Decision) -> pl.DataFrame:
    """The blend's score at each stage of the elimination, and with the kept columns."""
    trials, chosen = decision.study.trials, len(decision.kept)
    losses = decision.study.elimination.losses | {chosen: trials.losses(decision.kept)}
    explained = {size: _share(trials, trials.pairing.difference(trials.constant - losses[size])) for size in losses}
    rows = [(size, one.value, one.standard_error, size == chosen) for size, one in sorted(explained.items())]
    return pl.DataFrame(rows, ["size", "inner_score", "standard_error", "chosen"], orient="row")


def candidates(data: Dataset, decision: Decision) -> pl.DataFrame:
    """The sets that the frontier scores: those that a search found best for their price, and the strongest few."""
    counts = {*range(1, EVERY_COUNT), *(EVERY_COUNT * 1.2 ** np.arange(50)).astype(int).tolist()}
    strongest = [decision.kept[:count] for count in sorted(counts) if count < len(decision.kept) and not data.costs]
    by_size = {}
    for columns in filter(None, [*strongest, *decision.candidates, decision.kept]):
        whole = data.column_sets.whole(np.isin(np.arange(len(data.columns)), list(columns))) | data.must_keep
        names = [data.columns[column] for column in np.flatnonzero(whole)]
        inputs = {source for name in names for source in data.inputs_of(name)}
        by_size[data.cost_of(inputs), len(inputs)] = names
    rows = [(count, cost, names) for (cost, count), names in sorted(by_size.items())]
    return pl.DataFrame(rows, {"count": pl.Int64, "cost": pl.Float64, "columns": pl.List(pl.String)}, orient="row")


def _share(trials: Trials, amount: Difference) -> Difference:
    """Of a constant's loss. For squared error, that is in units of R squared."""
    return amount.scaled(1 / (abs(trials.pairing.mean(trials.constant)) or 1.0))
