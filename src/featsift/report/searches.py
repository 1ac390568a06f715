"""How a step chose: its path over penalties or sizes."""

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
    level_line,
    log_axis,
    number,
    score_axis,
    size_axis,
)
from featsift.schemas.manifest import Step

INNER = "Inner scores only guide the search; they are no estimate of performance."


def path(table: pl.DataFrame, step: Step) -> Figure:
    return _penalty_path(table, step) if "error" in table.columns else _by_size(table, "Search path", step)


def curve(table: pl.DataFrame, step: Step) -> Figure:
    return _by_size(table.sort("size"), "Score against size", step)


def _penalty_path(table: pl.DataFrame, step: Step) -> Figure:
    penalty = table.columns[0]
    hovers = [
        hover(f"{penalty} {number(value, 4)}", f"inner error {number(error, 4)} ± {number(spread, 2)}")
        for value, error, spread in table[[penalty, "error", "standard_error"]].iter_rows()
    ]
    layout = {"xaxis": log_axis(penalty, table[penalty].to_list()), "yaxis": axis("inner error (lower is better)")}
    rule, marks = _choice(table, penalty, "error", step)
    return Figure(
        "Regularisation path", f"{rule} {INNER}", band_and_line(table, penalty, "error", hovers) + marks, layout
    )


def _by_size(table: pl.DataFrame, title: str, step: Step) -> Figure:
    hovers = [hover(counted(row["size"], "column"), *_move(row), _inner(row)) for row in table.iter_rows(named=True)]
    scores = table["inner_score"].to_list()
    layout = {
        "xaxis": size_axis(table["size"].to_list()),
        "yaxis": score_axis("inner score (higher is better)", scores),
    }
    rule, marks = _choice(table, "size", "inner_score", step)
    return Figure(title, f"{rule} {INNER}", band_and_line(table, "size", "inner_score", hovers) + marks, layout)


def _choice(table: pl.DataFrame, x: str, y: str, step: Step) -> tuple[str, list[Trace]]:
    """The rule in words, and marks for the best point, the rule's threshold and the chosen point."""
    sign, params = 1 if y == "error" else -1, step.params
    best, chosen = table.drop_nulls(y).sort(sign * pl.col(y), maintain_order=True).head(1), table.filter("chosen")
    marker = {"color": KEPT, "size": 12, "symbol": "star"}
    marks = [
        {
            "x": list(best[x]),
            "y": list(best[y]),
            "mode": "markers",
            "name": "best",
            "marker": marker,
            "hoverinfo": "skip",
        }
    ]
    threshold = None
    if x == "size" and (params.get("k") or params.get("fraction")):
        rule = "The size was given in the spec."
    elif isinstance(wanted := params.get("target_score"), float):
        rule, threshold = "The rule takes the smallest set that reaches `target_score`.", wanted
    elif step.method == "auto":
        rule = "The shortlist was then tested column by column, so the chosen size need not be the best one here."
    elif params.get("rule") == "best":
        rule = "The rule takes the best point."
    elif params.get("relax"):
        rule = (
            "The rule takes the simplest model that trails the best by at most one standard error of their difference."
        )
    else:
        rule = "The rule takes the simplest model within one standard error of the best."
        threshold = best[y][0] + sign * (best["standard_error"][0] or 0) if best.height else None
    if threshold is not None:
        marks.append(level_line("threshold", table[x].to_list(), threshold))
    names = [f"chosen: {x} {number(value, 4)}" for value in chosen[x]]
    return rule, [*marks, chosen_marker(chosen[x].to_list(), chosen[y].to_list(), names)]


def _move(row: dict[str, Any]) -> list[str]:
    return [" ".join(filter(None, [row["action"], row.get("feature")]))] if row.get("action") else []


def _inner(row: dict[str, Any]) -> str:
    return f"inner score {number(row['inner_score'], 4)} ± {number(row['standard_error'], 2)}"


def band_and_line(
    table: pl.DataFrame, x: str, y: str, hovers: list[str], reach: str = "standard_error", band: str = "standard error"
) -> list[Trace]:
    """A line, within a band that extends by the column `reach` to either side."""
    spread = table[reach].cast(pl.Float64).fill_nan(0).fill_null(0)
    positions = table[x].to_list()
    edge = {"x": positions, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    return [
        {**edge, "y": (table[y] - spread).to_list(), "showlegend": False},
        {**edge, "y": (table[y] + spread).to_list(), "fill": "tonexty", "fillcolor": BAND, "name": band},
        {
            "x": positions,
            "y": table[y].to_list(),
            "mode": "lines+markers",
            "line": {"color": KEPT, "width": 2},
            "marker": {"size": 5},
            "hovertext": hovers,
            "showlegend": False,
        },
    ]
