"""Plotly figures as plain data, so that Plotly's slow Python layer is never imported."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from featsift.errors import printable

Trace = dict[str, Any]

KEPT, DROPPED, CHOSEN, BAND = "#0f8b8d", "#aeb7c2", "#e4572e", "rgba(15,139,141,0.14)"
CLASS_COLOURS = (KEPT, CHOSEN, "#5b5bd6", "#e3a008", "#c2418c", "#4c9f38", "#2f8fe0", "#8c5a3c", "#7a8594", "#9d5bd2")
LONGEST_LABEL = 30


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    traces: list[Trace]
    layout: dict[str, Any] = field(default_factory=dict)
    height: int = 300

    def __post_init__(self) -> None:
        for trace in self.traces:
            if "hovertext" in trace:
                trace["hoverinfo"] = "text"  # Show our text alone, without the coordinates that Plotly would add.


def as_text(value: object) -> str:
    """Plotly reads tags and entities in every label, so each word that comes from a table goes through here."""
    return html.escape(printable(str(value)), quote=False)


def label(value: object) -> str:
    """Shortened in the middle, since long names tend to differ at their ends."""
    text, half = str(value), LONGEST_LABEL // 2
    return as_text(text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}")


def hover(heading: object, *lines: object) -> str:
    return "<br>".join([f"<b>{as_text(heading)}</b>", *(as_text(line) for line in lines)])


def number(value: float | None, digits: int = 3) -> str:
    if value is None or math.isnan(value):
        return "n/a"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def axis(title: str, **settings: Any) -> dict[str, Any]:
    return {"title": {"text": as_text(title)}, **settings}


def named_axis(names: Sequence[object], **settings: Any) -> dict[str, Any]:
    """Label the positions 0, 1, 2, ... If names were the positions, Plotly would merge equal ones and parse `2024`."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(name) for name in names]}
    return {**ticks, "showgrid": False, "zeroline": False, "fixedrange": True, **settings}


def row_axis(names: Sequence[object]) -> dict[str, Any]:
    """A vertical axis of names, with the first on top."""
    return named_axis(names, range=[len(names) - 0.5, -0.5], ticklabelstandoff=6)


def row_height(rows: int) -> int:
    return max(150, 80 + 19 * rows)


def fate_bars(
    values: Sequence[float], kept: Sequence[bool], texts: Sequence[str], hovers: Sequence[str]
) -> list[Trace]:
    """One bar for each row of a `row_axis`, in a colour for the kept and another for the dropped."""
    traces = []
    for fate, name, colour in (True, "kept", KEPT), (False, "dropped", DROPPED):
        if indices := [index for index, stays in enumerate(kept) if stays == fate]:
            traces.append(
                {
                    "type": "bar",
                    "orientation": "h",
                    "name": name,
                    "x": [values[index] for index in indices],
                    "y": indices,
                    "width": 0.7,
                    "text": [texts[index] for index in indices],
                    "textposition": "outside",
                    "constraintext": "none",
                    "cliponaxis": False,
                    "hovertext": [hovers[index] for index in indices],
                    "marker": {"color": colour, "cornerradius": 3},
                    "showlegend": True,
                }
            )
    return traces


def chosen_marker(x: Sequence[float], y: Sequence[float]) -> Trace:
    marker = {"color": CHOSEN, "size": 14, "symbol": "circle-open", "line": {"width": 3}}
    return {"x": x, "y": y, "mode": "markers", "name": "chosen", "marker": marker, "hoverinfo": "skip"}
