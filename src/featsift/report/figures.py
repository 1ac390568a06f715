"""Plotly figures as plain data, which the page hands to plotly.js."""

import html
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from featsift.errors import printable

Trace = dict[str, Any]

KEPT, DROPPED, CHOSEN, BAND = "#0f8b8d", "#aeb7c2", "#e4572e", "rgba(15,139,141,0.14)"
CLASS_COLOURS = (KEPT, CHOSEN, "#5b5bd6", "#e3a008", "#c2418c", "#4c9f38", "#2f8fe0", "#8c5a3c", "#7a8594", "#9d5bd2")
LONGEST_LABEL = 28
# An axis of scores spans at least this, so that differences in the last digits do not look like wins.
SHORTEST_SCORE_AXIS = 0.02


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


def labels(values: Sequence[object]) -> list[str]:
    """As `label`, but names that it would make alike show the part in which they differ."""
    texts = [str(value) for value in values]
    alike = defaultdict(list)
    for text in dict.fromkeys(texts):
        alike[label(text)].append(text)
    found = []
    for text in texts:
        others = [other for other in alike[label(text)] if other != text]
        start = max((_common_length(text, other) for other in others), default=0)
        found.append(as_text(f"{text[:8]}…{text[start - 5 : start + 7]}…{text[-6:]}") if others else label(text))
    return found


def _common_length(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (first, second) in pairs if first != second), min(len(one), len(other)))


def hover(heading: object, *lines: object) -> str:
    return "<br>".join([f"<b>{as_text(heading)}</b>", *(as_text(line) for line in lines)])


def number(value: float | None, digits: int = 3) -> str:
    if value is None or math.isnan(value):
        return "not measured"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


def axis(title: str, **settings: Any) -> dict[str, Any]:
    return {"title": {"text": as_text(title)}, **settings}


def log_axis(title: str, values: Sequence[float]) -> dict[str, Any]:
    """With every tick written out. Plotly's own would read "5 0.01 2 5 0.1"."""
    low, high = math.log10(min(values)), math.log10(max(values))
    powers = range(math.floor(low), math.ceil(high) + 1, max(round((high - low) / 5), 1))
    ticks = [factor * 10.0**power for power in powers for factor in ((1,) if high - low > 2 else (1, 2, 5))]
    return axis(title, type="log", tickvals=ticks, ticktext=[f"{tick:g}" for tick in ticks])


def size_axis(sizes: Sequence[int]) -> dict[str, Any]:
    if min(sizes) > 0 and max(sizes) > 25 * min(sizes):
        return log_axis("columns", sizes)
    return axis("columns", **({"dtick": 1} if max(sizes) <= 12 else {}))


def score_axis(title: str, scores: Sequence[float | None]) -> dict[str, Any]:
    known = [score for score in scores if score is not None and math.isfinite(score)] or [0.0]
    middle, shortest = (min(known) + max(known)) / 2, SHORTEST_SCORE_AXIS * min(max(map(abs, known)), 1.0)
    tight = max(known) - min(known) < shortest
    return axis(title, **({"range": [middle - 0.6 * shortest, middle + 0.6 * shortest]} if tight else {}))


def level_line(name: str, x: Sequence[float], y: float, colour: str = DROPPED) -> Trace:
    """A dashed line at one height, which the legend explains."""
    line = {"color": colour, "width": 1.5, "dash": "dash"}
    return {"x": [min(x), max(x)], "y": [y, y], "mode": "lines", "name": name, "line": line, "hoverinfo": "skip"}


def beside_rows(texts: Sequence[str]) -> dict[str, Any]:
    """Layout that prints one value to the right of each row, where it cannot run into a name or a bar."""
    notes = [
        {"text": text, "xref": "paper", "x": 1, "xanchor": "left", "y": row, "showarrow": False}
        for row, text in enumerate(texts)
    ]
    return {"annotations": notes, "margin": {"r": 12 + 7 * max(map(len, texts), default=0)}}


def named_axis(names: Sequence[object], **settings: Any) -> dict[str, Any]:
    """Label the positions 0, 1, 2, ... If names were the positions, Plotly would merge equal ones and parse `2024`."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": labels(names)}
    return {**ticks, "showgrid": False, "zeroline": False, "fixedrange": True, **settings}


def row_axis(names: Sequence[object]) -> dict[str, Any]:
    """A vertical axis of names, with the first on top."""
    return named_axis(names, range=[len(names) - 0.5, -0.5], ticklabelstandoff=6)


def row_height(rows: int) -> int:
    return max(150, 80 + 19 * rows)


def fate_bars(values: Sequence[float], kept: Sequence[bool], hovers: Sequence[str]) -> list[Trace]:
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
                    "hovertext": [hovers[index] for index in indices],
                    "marker": {"color": colour, "cornerradius": 3},
                    "showlegend": True,
                }
            )
    return traces


def chosen_marker(x: Sequence[float], y: Sequence[float], texts: Sequence[str]) -> Trace:
    marker = {"color": CHOSEN, "size": 14, "symbol": "circle-open", "line": {"width": 3}}
    return {"x": x, "y": y, "mode": "markers", "name": "chosen", "marker": marker, "hovertext": list(map(hover, texts))}
