"""The two scorers that every `select` on classes uses. They equal scikit-learn's, and spare it that import."""

from collections.abc import Callable

import numpy as np

from featsift.models.scoring.held_out import Trained
from featsift.models.scoring.measures import BalancedAccuracy


def _balanced_accuracy(trained: Trained) -> float:
    named = np.ravel(trained.fitted.predict(trained.x))
    return 1 - float(BalancedAccuracy(trained.held_out, trained.training).loss_of_naming(named))


def _neg_log_loss(trained: Trained) -> float:
    """Undefined unless the training and the held-out rows have the same classes, and at least two."""
    probabilities, rows = np.asarray(trained.fitted.predict_proba(trained.x)), trained.held_out
    classes, codes = np.unique(rows.target.values, return_inverse=True)
    if len(classes) < 2 or not np.array_equal(classes, trained.fitted.classes_):
        return np.nan
    least = np.finfo(np.result_type(probabilities, np.float32)).eps
    return float(np.log(np.clip(probabilities[np.arange(len(codes)), codes], least, 1 - least)) @ rows.shares)


CLASS_METRICS: dict[str, Callable[[Trained], float]] = {
    "balanced_accuracy": _balanced_accuracy,
    "neg_log_loss": _neg_log_loss,
}
