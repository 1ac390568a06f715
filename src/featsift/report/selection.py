"""What a step thought of each column: its scores, and its coefficients or loadings."""

import math
import textwrap
from typing import Any

import polars as pl

from featsift.report.figures import (
    CHOSEN,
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

MOST_BARS = 15
MOST_RANKS = 400
MOST_HEAT_ROWS, MOST_HEAT_COLUMNS = 15, 12
FEWEST_FOR_RANKS = 3 * MOST_BARS
COMMON = ("feature", "kept", "score", "rank", "reason", "related")


def importances(scores: pl.DataFrame) -> Figure:
    ranked = scores.sort("rank")
    shown, which = ranked.head(MOST_BARS), f"The best {MOST_BARS} of {ranked.height:,} columns."
    signed = "coefficient" in shown.columns and ((shown["coefficient"].abs() - shown["score"]).abs() < 1e-12).all()
    measure = "coefficient" if signed else "score"
    values = shown[measure].fill_nan(None).to_list()
    longest = max((abs(value) for value in values if value is not None and math.isfinite(value)), default=0) or 1
    lengths = [max(-1.1 * longest, min(value or 0, 1.1 * longest)) for value in values]
    low, high = min(0, *lengths), max(0, *lengths)
    room = 0.16 * (high - low or 1)
    traces = fate_bars(
        lengths, shown["kept"].to_list(), list(map(number, values)), list(map(_evidence, shown.iter_rows(named=True)))
    )
    layout = {
        "xaxis": axis(measure, range=[low - room * (low < 0), high + room], fixedrange=True),
        "yaxis": row_axis(shown["feature"].to_list()),
    }
    caption = f"{which if shown.height < ranked.height else 'Every column, best first.'} Point at a bar for the reason."
    return Figure("Importances", caption, traces, layout, row_height(shown.height))


def _evidence(row: dict[str, Any]) -> str:
    extras = [
        f"{key.replace('_', ' ')}: {number(value, 4)}"
        for key, value in row.items()
        if key not in COMMON and isinstance(value, float) and not math.isnan(value)
    ]
    return hover(row["feature"], *textwrap.wrap(row["reason"], 60), *extras)


def ranks(scores: pl.DataFrame) -> Figure | None:
    """Every score against its rank, where the bars show only a small part."""
    finite = scores.filter(pl.col("score").is_finite()).sort("rank")
    if finite.height < FEWEST_FOR_RANKS:
        return None
    traces = []
    for fate, name, colour in (True, "kept", KEPT), (False, "dropped", DROPPED):
        part = finite.filter(pl.col("kept") == fate)
        part = part.gather_every(math.ceil(part.height / MOST_RANKS) or 1)
        traces.append(
            {
                "x": part["rank"].to_list(),
                "y": part["score"].to_list(),
                "mode": "markers",
                "name": name,
                "marker": {"color": colour, "size": 5},
                "hovertext": [hover(name, number(score, 4)) for name, score in part[["feature", "score"]].iter_rows()],
                "hoverinfo": "text",
            }
        )
    thinned = sum(len(trace["x"]) for trace in traces) < finite.height
    caption = f"{'An even sample of the' if thinned else 'All'} {finite.height:,} scores."
    return Figure("Score against rank", caption, traces, {"xaxis": axis("rank"), "yaxis": axis("score")})


def coefficients(table: pl.DataFrame) -> Figure | None:
    """Only where they differ by level or by class: otherwise the importances show them."""
    if table["class"].n_unique() == 1 and table["level"].is_null().all():
        return None
    rows = table.group_by("feature", "level", maintain_order=True).agg("class", "coefficient")
    classes = table["class"].unique().sort().to_list()
    by_class = [dict(zip(names, values, strict=True)) for names, values in rows[["class", "coefficient"]].iter_rows()]
    values = [[row.get(name, 0.0) for name in classes] for row in by_class]
    headings = ["coefficient" if name is None else name for name in classes]
    return _heat_map("Coefficients", "On the scale that the model was fitted on.", rows, headings, values)


def loadings(table: pl.DataFrame) -> Figure:
    headings = table.columns[2:][:MOST_HEAT_COLUMNS]
    caption = "How much of each column goes into each component."
    return _heat_map("Loadings", caption, table, headings, table[headings].to_numpy().tolist())


def _heat_map(title: str, caption: str, slots: pl.DataFrame, headings: list[str], values: list[list[float]]) -> Figure:
    """`slots` gives the feature and level of each row of `values`."""
    order = sorted(range(len(values)), key=lambda row: -math.hypot(*values[row]))[:MOST_HEAT_ROWS]
    pairs = slots[["feature", "level"]][order].rows()
    names = [feature if level is None else f"{feature} = {level}" for feature, level in pairs]
    shown, columns = [values[row][:MOST_HEAT_COLUMNS] for row in order], headings[:MOST_HEAT_COLUMNS]
    trace = {
        "type": "heatmap",
        "z": shown,
        "zmid": 0,
        "colorscale": [[0, CHOSEN], [0.5, "#f4f5f7"], [1, KEPT]],
        "colorbar": {"thickness": 9, "outlinewidth": 0},
        "xgap": 2,
        "ygap": 2,
        "hovertext": [
            [hover(name, f"{column}: {number(value)}") for column, value in zip(columns, row, strict=True)]
            for name, row in zip(names, shown, strict=True)
        ],
        "hoverinfo": "text",
    }
    caption += f" The largest {len(order)} of {len(values):,} rows." if len(order) < len(values) else ""
    caption += f" The first {len(columns)} of {len(headings):,} classes." if len(columns) < len(headings) else ""
    layout = {"xaxis": named_axis(columns), "yaxis": row_axis(names)}
    return Figure(title, caption, [trace], layout, row_height(len(order)))
