"""What a kept column or a family is worth: how far the held-out score falls when the judge is fitted without it."""

from collections.abc import Collection, Sequence

import polars as pl

from featsift.evaluation.features import Features
from featsift.evaluation.scorer import Scorer, known
from featsift.models.estimators import Model
from featsift.scoring.paired import Difference

# The strongest kept columns, each of which costs one more model in every fold.
MOST_LEFT_OUT = 15
# Among more kept columns than this, no single one is worth that many wide fits.
MOST_KEPT = 100
# From this many rows, the spare folds can settle a loss that the first ones leave in doubt.
ROWS_FOR_SMALL_EFFECTS = 10_000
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
    losses = _falls(scorer, model, whole, rests)
    in_doubt = [at for at, loss in enumerate(losses) if loss.low < 0 < loss.high]
    if in_doubt and scorer.plan.spare and len(scorer.plan.data.rows) >= ROWS_FOR_SMALL_EFFECTS:
        closer = _falls(scorer.with_spare(), model, whole, [rests[at] for at in in_doubt])
        for at, loss in zip(in_doubt, closer, strict=True):
            losses[at] = loss
    return [(known(loss.value), known(loss.low), known(loss.high)) for loss in losses]


def _falls(scorer: Scorer, model: Model, whole: Features, rests: Sequence[Features]) -> list[Difference]:
    with_all, *without = scorer.judge([whole, *rests], [model])
    return [with_all.score.minus(one.score) for one in without]
