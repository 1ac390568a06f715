"""For a reviewer: how the target varies with each kept column, and which dropped columns could stand in for it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.bins import Bins, bins_of
from featsift.dataset.measures.correlations import Correlations
from featsift.dataset.sampling import in_memory
from featsift.evaluation.features import Features
from featsift.methods.selection import Selection
from featsift.replay.encoding import as_floats
from featsift.statistics.centred import ratio
from featsift.statistics.ties import best_first

MOST_COLUMNS, SAMPLE_ROWS = 100, 50_000
BINS, MOST_LEVELS, FEWEST_ROWS_IN_A_BIN = 6, 10, 25
MOST_STAND_INS, STAND_IN_CORRELATION = 5, 0.8
EFFECTS = {
    "feature": pl.String,
    "bin": pl.String,
    "ordered": pl.Boolean,
    "rows": pl.Int64,
    "measure": pl.String,
    "value": pl.Float64,
    "standard_error": pl.Float64,
}


def effect_tables(data: Dataset, selection: Selection, strongest_first: Sequence[str]) -> dict[str, pl.DataFrame]:
    """`strongest_first` lists the selected input columns. A date is described by its kept parts."""
    kept, place = (
        Features.selected(selection).before_projections(),
        {name: at for at, name in enumerate(strongest_first)},
    )
    data = kept.only(kept.names.union(data.columns)).of(data)
    selected = sorted(kept.names, key=lambda name: (min(map(place.__getitem__, data.inputs_of(name))), name))
    names = selected[:MOST_COLUMNS]
    if not names:
        return {}
    stand_ins = {"stand_ins": _stand_ins(data, names, selected)}
    return stand_ins | {"effects": _effects(data.only(names))} if data.target else stand_ins


def _sample(data: Dataset) -> Dataset:
    """A plain random one, since one that favoured a rare class would overstate its share."""
    return in_memory(data.subset(np.random.default_rng(data.seed).permutation(len(data.rows))[:SAMPLE_ROWS]))


def _effects(data: Dataset) -> pl.DataFrame:
    """The target's mean in each bin or level of each column, taken alone."""
    sample = _sample(data)
    frame, weights = sample.table.read(sample.columns), sample.rows.weights_or_ones
    bins = bins_of(sample, int(np.clip(len(sample.rows) // FEWEST_ROWS_IN_A_BIN, 2, BINS)), None, MOST_LEVELS)
    # A level that may not be named joins the rarer ones.
    hidden = {name: data.level_counts([name]).hidden(name) for name in bins.levels}
    bins = replace(
        bins, levels={name: [one for one in bins.levels[name] if one not in hidden[name]] for name in hidden}
    )
    measures, values = sample.target.described_means(), sample.target.matrix()
    scale = np.maximum(values.std(axis=0), 1e-300)
    found = []
    for name, codes in zip(sample.columns, bins.encode(frame).astype(np.intp), strict=True):
        weight, counts = np.bincount(codes, weights) * 1.0, np.bincount(codes)
        means = np.array([ratio(np.bincount(codes, weights * column) * 1.0, weight) for column in values.T])
        # Of several classes or targets, the one that differs most between the bins is shown.
        spread = ((means - (sample.rows.shares @ values)[:, None]) ** 2 @ weight) / scale**2
        shown = list(measures)[best_first(spread[list(measures)])[0]]
        squares = np.bincount(codes, (weights * (values[:, shown] - means[shown, codes])) ** 2)
        errors = ratio(np.sqrt(squares), weight)
        for code in np.flatnonzero(counts).tolist():
            label, ordered = _label(bins, frame[name], codes, code)
            found.append((name, label, ordered, counts[code], measures[shown], means[shown, code], errors[code]))
    return pl.DataFrame(found, schema=EFFECTS, orient="row")


def _label(bins: Bins, column: pl.Series, codes: Ints, code: int) -> tuple[str, bool]:
    """What a bin holds, and whether it is a range of numbers."""
    if column.name in bins.levels:
        level = [*bins.levels[column.name], "(rarer levels)"][code]
        return "(missing)" if level is None else level, False
    inside: Floats = as_floats(column)[codes == code]
    if np.isnan(inside).all():
        return "(missing)", False
    return " to ".join(dict.fromkeys(_short(value) for value in (inside.min(), inside.max()))), True


def _short(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def _stand_ins(data: Dataset, names: Sequence[str], selected: Sequence[str]) -> pl.DataFrame:
    kept = np.array([data.layout.index[name] for name in names])
    dropped = np.setdiff1d(np.arange(len(data.columns)), [data.layout.index[name] for name in selected])
    correlations = Correlations(data).between(kept, dropped) if dropped.size else np.empty((len(kept), 0))
    rows = [
        (name, data.columns[dropped[other]], float(row[other]))
        for name, row in zip(names, correlations, strict=True)
        if (close := np.flatnonzero(row >= STAND_IN_CORRELATION)).size
        for other in close[best_first(row[close])[:MOST_STAND_INS]]
    ]
    if numbers := {name for row in rows for name in row[:2]} - data.categorical:
        frame = _sample(data.only(numbers)).table.read(sorted(numbers))
        rows = [(one, other, size * (_sign(frame, one, other) if one in numbers else 1)) for one, other, size in rows]
    return pl.DataFrame(rows, {"feature": pl.String, "stand_in": pl.String, "correlation": pl.Float64}, orient="row")


def _sign(frame: pl.DataFrame, one: str, other: str) -> int:
    """Of two numbers' correlation, on the rows that have both."""
    pair = np.array([as_floats(frame.get_column(name)) for name in (one, other)])
    pair = pair[:, np.isfinite(pair).all(axis=0)]
    return -1 if pair.shape[1] > 1 and np.cov(pair)[0, 1] < 0 else 1
