"""`evaluate: {model: auto}`: the judge and the metric that suit the table."""

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Split
from featsift.dataset.sampling import in_memory, stratified
from featsift.methods.selection import Selection
from featsift.models.estimators import ModelName
from featsift.replay.chain import Replay
from featsift.schemas.spec import Evaluate
from featsift.scoring.evaluator import Evaluator

# A longer table is evaluated on a sample of this many rows, which is enough to tell the score to two digits.
EVALUATED_ROWS = 50_000
TRIAL_ROWS, HELD_OUT_ROWS = 2500, 300
# Where one of two classes is rarer than this, models seldom predict it, and accuracy hides how well they rank it.
RARE_SHARE = 0.2


def evaluator_for(settings: Evaluate, data: Dataset) -> Evaluator:
    """Raises `InputError` for a metric or model that cannot serve. Under `auto`, each fold then picks the model."""
    if settings.model != "auto":
        return Evaluator.of(settings.metric, settings.model, data)
    is_rare = data.target.classes == 2 and np.bincount(data.target.values, data.rows.shares).min() < RARE_SHARE
    return Evaluator.of(settings.metric or ("roc_auc" if is_rare else None), "linear", data)


def suitable_model(train: Dataset, selection: Selection) -> ModelName:
    """Whichever predicts better from the selected columns, on folds within the training rows."""
    if not selection.data.columns:
        return "linear"
    trial = in_memory(selection.data.subset(stratified(train, np.arange(len(train.rows)), TRIAL_ROWS)))
    splits = trial.folds.splits[::-1][: -(-HELD_OUT_ROWS * trial.folds.count // len(trial.rows))]
    # Probabilities tell two models apart on far fewer rows than their predicted classes do.
    metric = "neg_log_loss" if train.target.classes else train.target.default_metric

    def score(model: ModelName, split: Split) -> float | None:
        return Evaluator(metric, model).score(trial, split, Replay([], trial.columns), trial)

    pairs = [(score("gbdt", split), score("linear", split)) for split in splits]
    lead = sum(boosted - linear for boosted, linear in pairs if boosted is not None and linear is not None)
    return "gbdt" if lead > 0 else "linear"
