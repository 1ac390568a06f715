"""Figures of the held-out score in each fold, and of how often the folds chose each column."""

from featsift.errors import counted
from featsift.report.figures import (
    DROPPED,
    KEPT,
    Figure,
    axis,
    fate_bars,
    hover,
    named_axis,
    number,
    row_axis,
    row_height,
)
from featsift.schemas.manifest import Evaluation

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
                        f"{name}: {number(score, 4)}",
                        counted(fold.rows, "row"),
                        f"the fold selected {counted(fold.columns, 'column')}",
                    )
                    for fold, score in zip(folds, scores, strict=True)
                ],
            }
        )
        if mean is not None:
            line = {"color": colour, "width": 1.5, "dash": "dash"}
            means.append({"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": mean, "y1": mean, "line": line})
    layout = {
        "xaxis": named_axis([f"fold {index + 1}" for index in range(len(folds))]),
        "yaxis": axis(evaluation.metric.replace("_", " ")),
        "shapes": means,
    }
    caption = f"Every step was fitted again, and a {evaluation.model} model scored on held-out rows."
    return Figure("Score in each fold", caption, traces, layout)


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
        [f"{shares[name]:.0%}" for name in shown],
        [hover(name, f"chosen in {shares[name]:.0%} of the folds") for name in shown],
    )
    layout = {
        "xaxis": axis("share of folds", range=[0, 1.12], tickformat=".0%", fixedrange=True),
        "yaxis": row_axis(shown),
    }
    always = sum(share == 1 for share in shares.values())
    caption = f"{counted(len(evaluation.frequency), 'column')} chosen in some fold, {always:,} in every fold."
    caption += " The table of columns has the rest." if len(shown) < len(ranked) else ""
    return Figure("Stability", caption, traces, layout, row_height(len(shown)))
