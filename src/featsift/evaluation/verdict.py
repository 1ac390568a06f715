"""What an evaluation says of a selection: whether it gained or lost against all columns, and in words."""

import math
from collections.abc import Iterator, Sequence

from featsift.errors import counted, listed, quoted
from featsift.findings import Finding
from featsift.schemas.evaluation import Comparison, Evaluation, FoldsKind

# Both are shares of the distance from a constant's score to a perfect one. A smaller loss does not matter, and a
# score with more noise is only rough.
SMALLEST_LOSS, ROUGH_NOISE = 0.02, 0.15
# Under time order, each run holds out another period. Periods differ by more than the rows within one can show.
SEASONAL_LOSS = 0.15
MOST_NAMED = 5
METRICS = {
    "r2": "R squared",
    "roc_auc": "ROC AUC",
    "roc_auc_ovr": "mean ROC AUC of the classes",
    "d2_poisson": "share of deviance explained",
}
JUDGES = {"linear": "a linear model", "gbdt": "boosted trees", "forest": "a random forest", "knn": "nearest neighbours"}
HELD_OUT_ROWS: dict[FoldsKind, str] = {
    "shuffled": "held-out rows",
    "groups": "held-out groups",
    "time": "later rows",
    "time_and_groups": "later rows of held-out groups",
    "blocks": "held-out blocks of rows",
    "validation_rows": "the validation rows",
    "test_rows": "the test rows",
}
# Unless it was handled, each of these findings means that the score flatters.
FLATTERING = {
    "leak": "the target may leak into",
    "grouped_rows": "the folds do not keep together the rows that share",
    "ordered_rows": "the folds ignore the order of",
}


def as_words(metric: str) -> str:
    return " and ".join(METRICS.get(one, one.replace("_", " ")) for one in metric.split(" and "))


def perfect_score(metric: str) -> float:
    return 0.0 if metric.startswith("neg_") else 1.0


def decimals_for(metric: str, *scores: float) -> int:
    """Three, or for an error in the target's own unit, as many as give four significant digits."""
    size = max(map(abs, scores))
    return (
        max(3 - math.floor(math.log10(size)), 0) if metric.startswith("neg_") and size and not 0.1 <= size < 10 else 3
    )


def shown(metric: str, *scores: float) -> list[str]:
    return [f"{score:z.{decimals_for(metric, *scores)}f}" for score in scores]


def has_signal(found: Evaluation) -> bool:
    """True too where it cannot be told."""
    return _beats_a_constant(found) if found.signal is None else found.signal


def _beats_a_constant(found: Evaluation) -> bool:
    if found.score is None or found.constant_score is None or found.constant_noise is None:
        return True
    return found.score - found.constant_score > found.constant_noise


def _room(found: Evaluation) -> float:
    """The distance from a constant's score to a perfect one."""
    return perfect_score(found.metric) - (found.constant_score or 0.0)


def score_loss_matters(found: Evaluation) -> bool:
    if found.score is None or found.baseline_score is None or found.constant_score is None or found.noise is None:
        return False
    loss = found.baseline_score - max(found.score, found.constant_score)
    return loss > max(found.noise, SMALLEST_LOSS * _room(found))


def boosted_loss_matters(found: Comparison | None) -> bool:
    """Where all columns explain nothing either, nothing was lost."""
    return found is not None and found.baseline_score - max(found.score, 0.0) > max(found.noise, SMALLEST_LOSS)


def score_fell(before: Evaluation, after: Evaluation) -> bool:
    """Between two runs on different rows, whose errors are therefore not paired."""
    if before.score is None or after.score is None or before.metric != after.metric:
        return False
    noise = math.hypot(_score_noise(before), _score_noise(after))
    in_time_order = after.folds_kind in ("time", "time_and_groups")
    return before.score - after.score > max(noise, (SEASONAL_LOSS if in_time_order else SMALLEST_LOSS) * _room(before))


def _score_noise(found: Evaluation) -> float:
    """From the spread over the folds, for a record that does not give it."""
    if found.score_noise is not None:
        return found.score_noise
    return 2 * (found.spread or 0.0) / math.sqrt(max(len(found.folds), 1))


def verdict(found: Evaluation, findings: Sequence[Finding] = ()) -> str:
    """A few sentences, led by any reason to distrust the score. Nothing where there is no score."""
    if found.score is None or found.baseline_score is None:
        return ""
    places = decimals_for(found.metric, found.score, found.baseline_score)
    score, baseline = round(found.score, places), round(found.baseline_score, places)
    other_judge = f" (by {JUDGES.get(name, name)})" if (name := found.baseline_model) else ""
    figures = (
        f"On {HELD_OUT_ROWS[found.folds_kind or 'shuffled']}, {as_words(found.metric)} with "
        f"{JUDGES.get(found.model, found.model)} is {score:z.{places}f}, against {baseline:z.{places}f} with all "
        f"columns{other_judge}: {_change(round(score - baseline, places), found.noise, places)}."
    )
    return " ".join([*_doubts(found, findings, places), figures, *_notes(found, places)])


def _change(gain: float, noise: float | None, places: int) -> str:
    """From the figures as they are shown, so that they add up."""
    if not gain:
        return "no difference"
    change = f"a {'gain' if gain > 0 else 'loss'} of {abs(gain):.{places}f}"
    if noise is None:
        return change
    return (
        f"{change}, which is {'beyond' if abs(gain) > round(noise, places) else 'within'} noise (±{noise:.{places}f})"
    )


def _doubts(found: Evaluation, findings: Sequence[Finding], places: int) -> Iterator[str]:
    for code, cause in FLATTERING.items():
        if open_ones := [one for one in findings if one.code == code and one.kind != "handled"]:
            columns = dict.fromkeys(name for one in open_ones for name in one.columns)
            yield f"The score may be too high: {cause} {listed(columns, MOST_NAMED) or 'the table'}."
    if not has_signal(found):
        yield "The selection is not clearly better than predicting a constant."
    elif found.score_noise is not None and found.score_noise > ROUGH_NOISE * _room(found):
        rows = counted(sum(fold.rows for fold in found.folds), "held-out row")
        yield f"The score is rough: on {rows}, it could be off by {found.score_noise:.{places}f}."


def _notes(found: Evaluation, places: int) -> Iterator[str]:
    if boosted_loss_matters(found.boosted) and not score_loss_matters(found):
        yield "A second check, by boosted trees, finds that the selection does lose signal."
    if found.boosted and found.signal and found.model != "gbdt" and not _beats_a_constant(found):
        yield f"The better of that model and boosted trees explains {found.boosted.score:.0%} of the target."
    if each := [
        f"{quoted(one.target)} {one.score:.{places}f}" for one in found.target_scores or () if one.score is not None
    ]:
        yield f"The score is the mean of {', '.join(each)}."
    if found.set_aside:
        yield f"Set aside, and in neither score: {listed(found.set_aside, MOST_NAMED)}."
