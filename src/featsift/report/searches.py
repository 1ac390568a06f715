"""How a step chose: its path over penalties or sizes, and its comparison of candidates."""

from typing import Any

import polars as pl

from featsift.errors import counted
from featsift.report.figures import (
    BAND,
    KEPT,
    Figure,
    Trace,
    axis,
    chosen_marker,
    hover,
    number,
    row_axis,
    row_height,
)

INNER = "Inner scores only guide the search; they are no estimate of performance."


def path(table: pl.DataFrame) -> Figure:
    return _penalty_path(table) if "error" in table.columns else _by_size(table, "Search path")


def curve(table: pl.DataFrame) -> Figure:
    return _by_size(table.sort("size"), "Score against size")


def _penalty_path(table: pl.DataFrame) -> Figure:
    penalty = table.columns[0]
    hovers = [
        hover(f"{penalty} {number(value, 4)}", f"inner error {number(error, 4)} ± {number(spread, 2)}")
        for value, error, spread in table[[penalty, "error", "standard_error"]].iter_rows()
    ]
    layout = {"xaxis": axis(penalty, type="log", dtick="D2"), "yaxis": axis("inner error (lower is better)")}
    return Figure("Regularisation path", INNER, _line(table, penalty, "error", hovers), layout)


def _by_size(table: pl.DataFrame, title: str) -> Figure:
    hovers = [hover(counted(row["size"], "column"), *_move(row), _inner(row)) for row in table.iter_rows(named=True)]
    sizes = table["size"].to_list()
    wide = min(sizes, default=0) > 0 and max(sizes) > 100 * min(sizes)
    ticks = {"type": "log", "dtick": "D2"} if wide else {"dtick": 1} if max(sizes, default=0) <= 12 else {}
    layout = {"xaxis": axis("columns", **ticks), "yaxis": axis("inner score (higher is better)")}
    return Figure(title, INNER, _line(table, "size", "inner_score", hovers), layout)


def _move(row: dict[str, Any]) -> list[str]:
    return [" ".join(filter(None, [row["action"], row.get("feature")]))] if row.get("action") else []


def _inner(row: dict[str, Any]) -> str:
    return f"inner score {number(row['inner_score'], 4)} ± {number(row['standard_error'], 2)}"


def _line(table: pl.DataFrame, x: str, y: str, hovers: list[str]) -> list[Trace]:
    """A line, with a band of one standard error and a ring around the chosen point."""
    spread = table["standard_error"].cast(pl.Float64).fill_nan(0).fill_null(0)
    positions, chosen = table[x].to_list(), table.filter("chosen")
    edge = {"x": positions, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    return [
        {**edge, "y": (table[y] - spread).to_list(), "showlegend": False},
        {**edge, "y": (table[y] + spread).to_list(), "fill": "tonexty", "fillcolor": BAND, "name": "standard error"},
        {
            "x": positions,
            "y": table[y].to_list(),
            "mode": "lines+markers",
            "line": {"color": KEPT, "width": 2},
            "marker": {"size": 5},
            "hovertext": hovers,
            "showlegend": False,
        },
        chosen_marker(chosen[x].to_list(), chosen[y].to_list()),
    ]


def leaderboard(table: pl.DataFrame) -> Figure:
    # A candidate that was dropped early was scored on fewer folds, so it does not outrank those that lasted.
    ranked = table.sort("rounds", "inner_score", descending=True, nulls_last=True, maintain_order=True)
    scores, chosen = ranked["inner_score"].to_list(), ranked["chosen"].arg_true().to_list()
    dots = {
        "x": scores,
        "y": list(range(ranked.height)),
        "mode": "markers",
        "marker": {"color": KEPT, "size": 7},
        "error_x": {"array": ranked["standard_error"].to_list(), "color": KEPT, "thickness": 1, "width": 0},
        "hovertext": [
            hover(row["candidate"], _inner(row), counted(row["size"], "column"), counted(row["rounds"], "round"))
            for row in ranked.iter_rows(named=True)
        ],
        "showlegend": False,
    }
    layout = {"xaxis": axis("inner score (higher is better)"), "yaxis": row_axis(ranked["candidate"].to_list())}
    traces = [dots, chosen_marker([scores[index] for index in chosen], chosen)]
    return Figure("Leaderboard", INNER, traces, layout, row_height(ranked.height))
