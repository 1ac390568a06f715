"""Let the user's model have the last word on which columns it needs."""

from dataclasses import replace
from functools import partial

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.execution.parallel import each
from featsift.methods.combined.auto.choice import SOME_RELATION, Choice
from featsift.methods.combined.auto.inner_folds import InnerFolds
from featsift.methods.combined.auto.narrowing import CLEARLY
from featsift.methods.combined.auto.trials import MARGIN_FOR_A_COLUMN, Trials
from featsift.models.estimators import Model
from featsift.scoring.held_out import Trained

# How many columns that the blend did without are offered to the model. A linear one may need a square, say.
MOST_OFFERED = 20


def trials_of(model: Model, data: Dataset, modelled: Ints, inner: InnerFolds) -> Trials:
    splits = [(modelled[fold.train], modelled[fold.test]) for fold in inner.folds]

    def by_target(columns: Ints) -> Floats:
        label = f"fitting your model to {len(columns)} columns"
        return inner.joined(each(partial(_row_losses, data, model, columns), splits, label))

    constant = by_target(np.empty(0, dtype=np.intp))
    # Several targets count alike, whatever their units.
    shares = 1 / np.maximum(np.abs(constant.mean(axis=1)), 1e-300)
    return Trials(lambda columns: shares @ by_target(columns), shares @ constant, inner.pairing)


def _row_losses(data: Dataset, model: Model, columns: Ints, split: tuple[Ints, Ints]) -> Floats:
    return np.array([one.row_losses() for one in Trained.of(data, model, columns, *split, data.seed)])


def revised(choice: Choice, trials: Trials, must_keep: Ints) -> Choice:
    """Refits the model without each column in turn, the weakest first."""
    offered = [one for one, found in choice.relations.items() if found.alone < SOME_RELATION and one not in choice.kept]
    columns, refits = [*choice.kept, *offered[:MOST_OFFERED]], {}
    for column in [one for one in reversed(columns) if one not in must_keep]:
        others = [one for one in columns if one != column]
        rise = refits[column] = trials.rise(others, columns)
        if not (
            rise.value > MARGIN_FOR_A_COLUMN * trials.explained(columns) if column in choice.kept else rise.z > CLEARLY
        ):
            columns = others
    columns.sort(key=lambda one: -refits[one].value if one in refits else -np.inf)
    return replace(choice, kept=columns, refits=refits)
