"""Figures of a step's scores for each column, and of its coefficients or loadings."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from featsift.report.figures import (
    CHOSEN,
    DROPPED,
    KEPT,
    Figure,
    Trace,
    axis,
    beside_rows,
    fate_bars,
    hover,
    named_axis,
    number,
    row_axis,
    row_height,
)

MOST_BARS = 15
MOST_RANKS = 400
MOST_HEAT_ROWS, MOST_HEAT_COLUMNS = 15, 12
FEWEST_FOR_RANKS = 3 * MOST_BARS
COMMON = ("feature", "kept", "score", "rank", "reason", "related")


def best_columns(scores: pl.DataFrame, measure: str) -> Figure:
    shown = scores.sort("rank").head(MOST_BARS)
    caption = f"The best {MOST_BARS} of {scores.height:,} columns." if shown.height < scores.height else "Every column."
    return _bars("Ranking", caption, shown, measure)


def around_the_cut(scores: pl.DataFrame, measure: str) -> Figure | None:
    """Drawn only where the ranking ends too soon to show the cut."""
    kept, dropped = (scores.filter(pl.col("kept") == fate).sort("rank") for fate in (True, False))
    if kept.height <= MOST_BARS - 3 or not dropped.height:
        return None
    shown = pl.concat([kept.tail(MOST_BARS // 2), dropped.head(MOST_BARS // 2)])
    return _bars("Where the cut fell", "The weakest kept columns, and the best dropped ones.", shown, measure)


def _bars(title: str, caption: str, shown: pl.DataFrame, measure: str) -> Figure:
    signed = "coefficient" in shown.columns and ((shown["coefficient"].abs() - shown["score"]).abs() < 1e-12).all()
    values = shown["coefficient" if signed else "score"].fill_nan(None).to_list()
    longest = max((abs(value) for value in values if value is not None and math.isfinite(value)), default=0) or 1
    lengths = [max(-1.1 * longest, min(value or 0, 1.1 * longest)) for value in values]
    traces = fate_bars(lengths, shown["kept"].to_list(), list(map(_evidence, shown.iter_rows(named=True))))
    layout = {
        "xaxis": axis("coefficient" if signed else measure),
        **beside_rows(list(map(number, values))),
        "yaxis": row_axis(shown["feature"].to_list()),
    }
    if "low" in shown.columns:
        caption += " Lines are 95% intervals."
        reach = ((shown["high"] - shown["low"]) / 2).to_list()
        for trace in traces:
            trace["error_x"] = {
                "array": [reach[row] for row in trace["y"]],
                "color": CHOSEN,
                "thickness": 1,
                "width": 0,
            }
    return Figure(title, caption, traces, layout, row_height(shown.height))


def _evidence(row: dict[str, Any]) -> str:
    extras = [
        f"{key.replace('_', ' ')}: {number(value, 4)}"
        for key, value in row.items()
        if key not in COMMON and isinstance(value, float) and not math.isnan(value)
    ]
    return hover(row["feature"], *textwrap.wrap(row["reason"], 60), *extras)


def ranks(scores: pl.DataFrame, measure: str) -> Figure | None:
    """Every score against its rank, where the bars show only a small part."""
    finite = scores.filter(pl.col("score").is_finite()).sort("rank")
    if finite.height < FEWEST_FOR_RANKS:
        return None
    traces = []
    for fate, name, colour in (False, "dropped", DROPPED), (True, "kept", KEPT):
        part = finite.filter(pl.col("kept") == fate)
        part = part.gather_every(math.ceil(part.height / MOST_RANKS) or 1)
        traces.append(
            {
                "x": part["rank"].to_list(),
                "y": part["score"].to_list(),
                "mode": "markers",
                "name": name,
                "marker": {"color": colour, "size": 4 if fate else 8},
                "hovertext": [hover(name, number(score, 4)) for name, score in part[["feature", "score"]].iter_rows()],
            }
        )
    thinned = sum(len(trace["x"]) for trace in traces) < finite.height
    caption = f"{'An even sample of the' if thinned else 'All'} {finite.height:,} scores."
    return Figure("Score against rank", caption, traces, {"xaxis": axis("rank"), "yaxis": axis(measure)})


def coefficients(table: pl.DataFrame) -> Figure | None:
    """Drawn only if they differ by level or by class. Otherwise the ranking already shows them."""
    if table["class"].n_unique() == 1 and table["level"].is_null().all():
        return None
    rows = table.group_by("feature", "level", maintain_order=True).agg("class", "coefficient")
    classes = table["class"].unique().sort().to_list()
    by_class = [dict(zip(names, values, strict=True)) for names, values in rows[["class", "coefficient"]].iter_rows()]
    values = [[row.get(name, 0.0) for name in classes] for row in by_class]
    sizes = [math.hypot(*row) for row in values]
    headings = ["coefficient" if name is None else f"class {name}" for name in classes]
    return _weights("Coefficients", "On the scale that the model was fitted on.", rows, headings, values, sizes)


def loadings(table: pl.DataFrame, shares: Sequence[float] | None) -> Figure:
    """`shares` are the components' shares of the variance, so that the first components decide which rows are shown."""
    headings = table.columns[2:][:MOST_HEAT_COLUMNS]
    values = table[headings].to_numpy()
    sizes = values**2 @ (np.ones(len(headings)) if shares is None else np.square(shares[: len(headings)]))
    caption = (
        "The weight that each column is given."
        + " Components with more variance count for more in picking rows." * bool(shares)
    )
    return _weights("Loadings", caption, table, headings, values.tolist(), sizes.tolist())


def _weights(
    title: str, caption: str, encoded: pl.DataFrame, headings: list[str], values: list[list[float]], sizes: list[float]
) -> Figure:
    """A heat map, or bars where it would have one column. `encoded` has the feature and level of each row."""
    order = sorted(range(len(values)), key=lambda row: -sizes[row])[:MOST_HEAT_ROWS]
    pairs = encoded[["feature", "level"]][order].rows()
    names = [feature if level is None else f"{feature} = {level}" for feature, level in pairs]
    shown, columns = [values[row][:MOST_HEAT_COLUMNS] for row in order], headings[:MOST_HEAT_COLUMNS]
    hovers = [
        [hover(name, f"{column}: {number(value)}") for column, value in zip(columns, row, strict=True)]
        for name, row in zip(names, shown, strict=True)
    ]
    trace: Trace
    if len(columns) == 1:
        lengths, x_axis = [row[0] for row in shown], axis(columns[0], fixedrange=True)
        marker = {"color": [KEPT if length > 0 else CHOSEN for length in lengths], "cornerradius": 3}
        trace = {"type": "bar", "orientation": "h", "x": lengths, "marker": marker}
        trace["hovertext"] = [row[0] for row in hovers]
    else:
        scale = [[0, CHOSEN], [0.5, "rgba(174,183,194,0.15)"], [1, KEPT]]
        trace = {"type": "heatmap", "z": shown, "zmid": 0, "colorscale": scale, "xgap": 2, "ygap": 2}
        trace |= {"colorbar": {"thickness": 9, "outlinewidth": 0}, "hovertext": hovers}
        x_axis = named_axis(columns)
    caption += f" The largest {len(order)} of {len(values):,} rows." if len(order) < len(values) else ""
    caption += f" The first {len(columns)} of {len(headings):,} classes." if len(columns) < len(headings) else ""
    layout = {"xaxis": x_axis, "yaxis": row_axis(names)}
    return Figure(title, caption, [trace], layout, row_height(len(order)))
