"""What a reducing step made: its scree plot, and the rows in the plane of its first components."""

import numpy as np
import polars as pl

from featsift.replay.encoding import as_floats
from featsift.report.figures import (
    CHOSEN,
    CLASS_COLOURS,
    DROPPED,
    KEPT,
    Figure,
    Trace,
    as_text,
    axis,
    hover,
    label,
    level_line,
    number,
)
from featsift.schemas.manifest import Step, TargetRecord

MOST_SCREE_BARS = 200
MOST_IN_LEGEND = len(CLASS_COLOURS)


def scree(table: pl.DataFrame, step: Step) -> Figure:
    whole = "variance between the classes" if step.method == "lda" else "variance"
    kept = table.filter("kept")
    table = table.with_columns(index=pl.int_range(1, pl.len() + 1), total=pl.col("share").cum_sum())
    shown = table.head(min(max(2 * kept.height, 20), MOST_SCREE_BARS))
    traces: list[Trace] = []
    for fate, name, colour in (True, "kept", KEPT), (False, "cut", DROPPED):
        part = shown.filter(pl.col("kept") == fate)
        traces.append(
            {
                "type": "bar",
                "name": name,
                "x": part["index"].to_list(),
                "y": part["share"].to_list(),
                "width": 0.75,
                "marker": {"color": colour},
                "hovertext": [hover(name, f"{share:.1%}") for name, share in part[["component", "share"]].iter_rows()],
            }
        )
    traces.append(
        {
            "x": shown["index"].to_list(),
            "y": shown["total"].to_list(),
            "mode": "lines+markers",
            "name": "running total",
            "line": {"color": CHOSEN, "width": 2},
            "marker": {"size": 4},
            "hovertemplate": "%{y:.1%}<extra></extra>",
        }
    )
    layout = {
        "xaxis": axis(
            "component", range=[0.4, max(shown.height, 4) + 0.6], **({"dtick": 1} if shown.height <= 12 else {})
        ),
        "yaxis": axis(f"share of {whole}".replace("the ", ""), tickformat=".0%", range=[0, 1.04]),
    }
    caption = f"The step kept {kept.height:,} of {table.height:,}, with {kept['share'].sum():.1%} of the {whole}."
    asked = step.params.get("components")
    if isinstance(asked, float):
        caption += f" The rule takes the fewest components that hold {asked:.4g} of it."
        traces.append(level_line("threshold", [0.4, max(shown.height, 4) + 0.6], asked))
    else:
        caption += " The rule takes all that there are." if asked is None else " The count was given in the spec."
    return Figure("Scree plot", caption, traces, layout)


def plane(sample: pl.DataFrame, components: list[str], target: TargetRecord | None, rows: int) -> Figure:
    """Two components against each other. A single one is plotted against a numeric target, or the row order."""
    x = as_floats(sample[components[0]])
    alone = len(components) == 1
    y = np.arange(len(x), dtype=np.float64) if alone else as_floats(sample[components[1]])
    y_axis = axis("rows, in order", showticklabels=False) if alone else axis(components[1])
    marker = {"size": 6 if len(x) < 1000 else 4.5, "opacity": 0.7, "color": KEPT}
    points: Trace = {"x": x.tolist(), "y": y.tolist(), "mode": "markers", "marker": marker, "hoverinfo": "x+y"}
    if target is None:
        traces = [points]
    elif target.classes:
        traces = _by_class(points, sample[target.name], target)
    else:
        values = as_floats(sample[target.name]).tolist()
        bar = {"thickness": 9, "outlinewidth": 0, "title": {"text": label(target.name), "side": "right"}}
        points |= {
            "marker": {**marker, "color": values, "colorscale": "Viridis", "colorbar": bar},
            "hovertext": [as_text(f"{target.name}: {number(value, 4)}") for value in values],
        }
        traces, y_axis = ([points | {"y": values}], axis(target.name)) if alone else ([points], y_axis)
    caption = f"All {rows:,} rows" if len(x) == rows else f"An even sample of {len(x):,} of the {rows:,} rows"
    caption += "." if target is None else ", coloured by the target. They are the rows that the steps were fitted on."
    title = "Rows along the one component" if alone else "Rows in two dimensions"
    layout = {"xaxis": axis(components[0]), "yaxis": y_axis}
    legend = {} if target is None else {"legend": {"title": {"text": label(target.name)}, "itemsizing": "constant"}}
    return Figure(title, caption, traces, layout | legend, height=360)


def _by_class(points: Trace, column: pl.Series, target: TargetRecord) -> list[Trace]:
    indices = {name: index for index, name in enumerate(target.classes or ())}
    codes = np.array([indices.get(value, -1) for value in column.to_list()])
    names, colours = (
        [*indices, "(missing)"],
        [*(CLASS_COLOURS[at % MOST_IN_LEGEND] for at in indices.values()), DROPPED],
    )
    # With more classes than colours a legend would mislead, and a trace for each would be slow.
    few = len(indices) <= MOST_IN_LEGEND
    groups = [np.flatnonzero(codes == code) for code in dict.fromkeys(sorted(codes))] if few else [range(len(codes))]
    hovers = [as_text(name) for name in names]
    return [
        {
            **points,
            "x": [points["x"][row] for row in group],
            "y": [points["y"][row] for row in group],
            "name": label(names[codes[group[0]]]),
            "showlegend": few,
            "marker": {**points["marker"], "color": [colours[codes[row]] for row in group]},
            "hovertext": [hovers[codes[row]] for row in group],
        }
        for group in groups
    ]
