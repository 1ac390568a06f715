"""Figures of the held-out score in each fold, and of how often the folds chose each column."""

import textwrap

import polars as pl

from featsift.errors import counted, listed
from featsift.evaluation.verdict import JUDGES, as_words
from featsift.report.figures import (
    DROPPED,
    KEPT,
    Figure,
    axis,
    beside_rows,
    chosen_marker,
    fate_bars,
    hover,
    level_line,
    named_axis,
    number,
    row_axis,
    row_height,
    score_axis,
    size_axis,
)
from featsift.report.searches import band_and_line
from featsift.schemas.evaluation import Evaluation

MOST_BARS = 15


def fold_scores(evaluation: Evaluation) -> Figure:
    folds = evaluation.folds
    series = [
        ("all columns", DROPPED, "diamond", -0.08, [fold.baseline_score for fold in folds], evaluation.baseline_score),
        ("this selection", KEPT, "circle", 0.08, [fold.score for fold in folds], evaluation.score),
    ]
    traces, means = [], []
    for name, colour, symbol, shift, scores, mean in series:
        traces.append(
            {
                "x": [index + shift for index in range(len(folds))],
                "y": scores,
                "mode": "markers",
                "name": name,
                "marker": {"color": colour, "size": 11, "symbol": symbol},
                "hovertext": [
                    hover(
                        f"fold {fold.fold}, {name}: {number(score, 4)}",
                        counted(fold.rows, "row"),
                        f"the fold selected {counted(fold.columns, 'column')}",
                    )
                    for fold, score in zip(folds, scores, strict=True)
                ],
            }
        )
        if mean is not None:
            means.append(level_line("mean", [-0.3, len(folds) - 0.7], mean, colour) | {"showlegend": False})
    layout = {
        "xaxis": named_axis(range(1, len(folds) + 1), title={"text": "fold"}),
        "yaxis": score_axis(as_words(evaluation.metric), [score for one in series for score in one[4]]),
    }
    judge = JUDGES.get(evaluation.model, evaluation.model)
    caption = f"The steps were fitted again in each fold, and scored with {judge}. Dashed lines are for all folds."
    return Figure("Score in each fold", caption, traces + means, layout)


def frontier(table: pl.DataFrame, evaluation: Evaluation, selected: list[str]) -> Figure:
    by = "cost" if any(table["cost"]) else "count"
    points = table.to_dicts()
    hovers = [
        hover(
            counted(point["count"], "column") + f", cost {number(point['cost'])}" * (by == "cost"),
            f"{number(point['score'])} ± {number(point['noise'], 2)}",
            *textwrap.wrap(listed(point["columns"], 12), 60),
        )
        for point in points
    ]
    traces = band_and_line(table, by, "score", hovers, "noise", "95% interval")
    for point in points:
        if set(point["columns"]) == set(selected):
            traces.append(
                chosen_marker([point[by]], [point["score"]], [f"chosen: {counted(point['count'], 'column')}"])
            )
    layout = {
        "xaxis": axis("cost") if by == "cost" else size_axis(table["count"].to_list()),
        "yaxis": score_axis(as_words(evaluation.metric), table["score"].to_list()),
    }
    caption = (
        f"The held-out score of the best set at each {by}, before any projection. Each fold chose its own set, so the "
        f"scores are honest. To move along it, set `{'budget' if by == 'cost' else 'max_k'}` or `tolerance`."
    )
    return Figure("Frontier", caption, traces, layout)


def frequencies(evaluation: Evaluation, selected: list[str]) -> Figure | None:
    kept = set(selected)
    # A column that the run kept, though no fold did, is the least stable of all.
    shares = dict.fromkeys(selected, 0.0) | evaluation.frequency
    ranked = sorted(shares, key=lambda name: (-shares[name], name not in kept, name))
    if not ranked:
        return None
    shown = ranked[:MOST_BARS]
    traces = fate_bars(
        [shares[name] for name in shown],
        [name in kept for name in shown],
        [hover(name, f"chosen in {shares[name]:.0%} of the folds") for name in shown],
    )
    layout = {
        "xaxis": axis("share of folds", range=[0, 1], tickformat=".0%"),
        **beside_rows([f"{shares[name]:.0%}" for name in shown]),
        "yaxis": row_axis(shown),
    }
    always = sum(share == 1 for share in shares.values())
    caption = f"{counted(len(evaluation.frequency), 'column')} chosen in some fold, {always:,} in every fold."
    caption += " The table of columns has the rest." if len(shown) < len(ranked) else ""
    return Figure("Stability", caption, traces, layout, row_height(len(shown)))
