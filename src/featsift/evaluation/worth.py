"""What a kept column or a family is worth: how far the held-out score falls when the judge is fitted without it."""

from collections.abc import Collection, Sequence

import polars as pl

from featsift.evaluation.features import Features
from featsift.evaluation.scorer import Scorer, known
from featsift.models.estimators import Model

# The strongest kept columns, each of which costs one more model in every fold.
MOST_LEFT_OUT = 15
# Among more kept columns than this, no single one is worth that many wide fits.
MOST_KEPT = 100
FIGURES = dict.fromkeys(("loss", "low", "high"), pl.Float64())


def left_out(scorer: Scorer, model: Model, kept: Features, strongest_first: Sequence[str]) -> pl.DataFrame:
    names = strongest_first[:MOST_LEFT_OUT] if len(strongest_first) <= MOST_KEPT else []
    losses = _losses(scorer, model, kept, [[name] for name in names])
    rows = [(name, *loss) for name, loss in zip(names, losses, strict=True) if loss[0] is not None]
    return pl.DataFrame(rows, {"feature": pl.String(), **FIGURES}, orient="row")


def families(scorer: Scorer, model: Model, kept: Features) -> pl.DataFrame:
    members, inputs = scorer.plan.data.families, kept.input_names(scorer.plan.data)
    losses = _losses(scorer, model, kept, list(members.values()))
    rows = [
        (family, len(inputs.intersection(names)), len(names), *loss)
        for (family, names), loss in zip(members.items(), losses, strict=True)
    ]
    return pl.DataFrame(
        rows, {"family": pl.String(), "kept": pl.Int64(), "columns": pl.Int64(), **FIGURES}, orient="row"
    )


def _losses(
    scorer: Scorer, model: Model, kept: Features, removals: Sequence[Collection[str]]
) -> list[tuple[float | None, ...]]:
    """The loss without each collection of input columns, and its 95% interval. A date goes with all of its parts."""
    if not removals:
        return []
    whole, origins = kept.before_projections(), kept.inputs(scorer.plan.data)
    rests = [whole.only(name for name in origins if set(origins[name]).isdisjoint(gone)) for gone in removals]
    with_all, *without = scorer.judge([whole, *rests], [model])
    losses = (with_all.score.minus(one.score) for one in without)
    return [(known(loss.value), known(loss.low), known(loss.high)) for loss in losses]
