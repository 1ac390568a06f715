"""For each count or cost worth considering: the columns, and their honest score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.evaluation.features import Features
from featsift.evaluation.scorer import Scorer, known
from featsift.methods.selection import Selection
from featsift.models.estimators import Model
from featsift.schemas.manifest import ranks_by_target

# A step that only ranks the columns offers its best few, in these numbers.
SIZES = (1, 2, 3, 5, 8, 12, 20, 30, 50, 100)
# Each point costs a model in every fold. Where columns have costs, more points are worth that.
MOST_POINTS, MOST_PRICED_POINTS = 8, 16
SCHEMA = {"count": pl.Int64(), **dict.fromkeys(("cost", "score", "noise"), pl.Float64()), "columns": pl.List(pl.String)}


@dataclass(frozen=True)
class Candidate:
    features: Features
    inputs: list[str]  # strongest first
    cost: float
    is_chosen: bool


def candidates_of(data: Dataset, selection: Selection) -> list[Candidate]:
    """The sets that the last step to rank columns by the target offers, and the one that it chose. Cheapest first."""
    ranking = [at for at, one in enumerate(selection.steps) if ranks_by_target(one.step.method, one.fit.op)]
    if not ranking:
        return []
    fit, earlier = selection.steps[ranking[-1]].fit, selection.steps[: ranking[-1]]
    best = fit.scores.sort("rank")["feature"].to_list()
    offered = fit.tables["candidates"]["columns"].to_list() if "candidates" in fit.tables else [best[:n] for n in SIZES]
    chosen, found = frozenset(fit.op.produces), []
    for names in filter(None, dict.fromkeys([chosen, *map(frozenset, offered)])):
        features = Features.after_steps(earlier, names)
        origins = features.inputs(data)
        ranked = [*(name for name in best if name in origins), *origins]
        inputs = list(dict.fromkeys(source for name in ranked for source in origins[name]))
        found.append(Candidate(features, inputs, data.cost_of(inputs), names == chosen))
    return sorted(found, key=lambda one: (one.cost, len(one.inputs), len(one.features.names)))


def frontier(
    scorer: Scorer, model: Model, published: Sequence[Candidate], by_fold: Sequence[Sequence[Candidate]]
) -> pl.DataFrame:
    """The columns are those offered on all rows. The score is that of each fold's own set of that count or cost."""
    points = _spread_out(published)
    judged = scorer.judge([[_counterpart(point, own) for own in by_fold] for point in points], [model])
    rows = [
        (len(point.inputs), point.cost, known(one.score.value), known(one.score.noise), point.inputs)
        for point, one in zip(points, judged, strict=True)
    ]
    return pl.DataFrame(rows, SCHEMA, orient="row")


def _spread_out(candidates: Sequence[Candidate]) -> list[Candidate]:
    """One for each count and cost, and not too many. The small sets differ most, so more of them stay."""
    by_size = {(one.cost, len(one.inputs)): one for one in candidates}
    by_size |= {(one.cost, len(one.inputs)): one for one in candidates if one.is_chosen}
    points = list(by_size.values())
    most = MOST_PRICED_POINTS if any(one.cost for one in points) else MOST_POINTS
    if len(points) <= most:
        return points
    places = np.arange(most - 1) + (np.linspace(0, 1, most - 1) ** 2 * (len(points) - most + 1)).round()
    return [one for at, one in enumerate(points) if at in places or one.is_chosen]


def _counterpart(point: Candidate, own: Sequence[Candidate]) -> Features:
    """The fold's choice for the chosen point. For any other, the fold's largest set that is no dearer or longer."""
    if point.is_chosen:
        return next((one.features for one in own if one.is_chosen), Features())
    within = [one for one in own if (one.cost, len(one.inputs)) <= (point.cost, len(point.inputs))]
    return within[-1].features if within else Features()
