"""The default scorer for classes, and the one that picks their judge. They equal scikit-learn's, without its import."""

from collections.abc import Callable

import numpy as np

from featsift.scoring.held_out import Trained


def _balanced_accuracy(trained: Trained) -> float:
    """The mean recall of the held-out classes. Summed class by class, so that a constant scores exactly chance."""
    truth, weights = trained.held_out.target.values, trained.held_out.weights_or_ones
    is_right = np.ravel(trained.fitted.predict(trained.x)) == truth
    sizes, right = np.bincount(truth, weights), np.bincount(truth, weights * is_right)
    return float(np.mean(right[sizes > 0] / sizes[sizes > 0]))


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
