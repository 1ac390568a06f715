"""What an evaluation says of a selection: whether it gained or lost against all columns, and in words."""

from featsift.errors import quoted
from featsift.schemas.manifest import Comparison, Evaluation

# A smaller loss does not matter. It is a share of the distance from a constant's score to a perfect one.
SMALLEST_LOSS = 0.02
METRICS = {"r2": "R squared", "roc_auc": "ROC AUC", "d2_poisson": "share of deviance explained"}
JUDGES = {"linear": "a linear model", "gbdt": "boosted trees", "forest": "a random forest", "knn": "nearest neighbours"}


def as_words(metric: str) -> str:
    return METRICS.get(metric, metric.replace("_", " "))


def has_signal(found: Evaluation) -> bool:
    """True too where it cannot be told."""
    if found.score is None or found.constant_score is None or found.constant_noise is None:
        return True
    return found.score - found.constant_score > found.constant_noise


def score_loss_matters(found: Evaluation) -> bool:
    if found.score is None or found.baseline_score is None or found.constant_score is None or found.noise is None:
        return False
    perfect = 0.0 if found.metric.startswith("neg_") else 1.0
    loss = found.baseline_score - max(found.score, found.constant_score)
    return loss > max(found.noise, SMALLEST_LOSS * (perfect - found.constant_score))


def boosted_loss_matters(found: Comparison) -> bool:
    """Where all columns explain nothing either, nothing was lost."""
    return found.baseline_score - max(found.score, 0.0) > max(found.noise, SMALLEST_LOSS)


def verdict(found: Evaluation) -> str:
    """One or two sentences, or nothing where there is no score."""
    if found.score is None or found.baseline_score is None:
        return ""
    gain, judge = found.score - found.baseline_score, JUDGES.get(found.model, found.model)
    figures = (
        f"On held-out rows, {as_words(found.metric)} with {judge} is {found.score:.3f}, "
        f"against {found.baseline_score:.3f} with all columns"
    )
    change = f"a {'gain' if gain > 0 else 'loss'} of {abs(gain):.3f}"
    if abs(gain) < 0.0005:
        change = "no difference"
    elif found.noise is not None:
        change += f", which is {'beyond' if abs(gain) > found.noise else 'within'} noise (±{found.noise:.3f})"
    doubts = "" if has_signal(found) else " That is not clearly better than predicting a constant."
    if found.boosted and boosted_loss_matters(found.boosted) and not score_loss_matters(found):
        doubts += " A second check, by boosted trees, finds that the selection does lose signal."
    each = ", ".join(
        f"{quoted(one.target)} {one.score:.3f}" for one in found.target_scores or () if one.score is not None
    )
    return f"{figures}: {change}.{doubts}" + f" The score is the mean of {each}." * bool(each)
