"""The warnings `signal_lost` and `no_signal`."""

from collections.abc import Sequence

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import design
from featsift.errors import listed
from featsift.evaluation.boosted import BoostedJudge, compare, splits_to_check
from featsift.evaluation.verdict import SMALLEST_LOSS, as_words, boosted_loss_matters, has_signal, score_loss_matters
from featsift.execution.parallel import stream
from featsift.findings import Finding
from featsift.methods.selection import Selection
from featsift.schemas.manifest import Comparison, Evaluation
from featsift.statistics.centred import ratio
from featsift.statistics.ties import best_first

TRIED_COLUMNS, NAMED_COLUMNS = 6, 3
# A column is named beside the most helpful one if it brings back at least this share of what that one does.
NAMED_SHARE = 0.3
# A round of boosting grows a tree for each class, so the quick check is for targets with at most this many.
MOST_QUICK_CLASSES = 30


def after_evaluation(data: Dataset, selection: Selection, found: Evaluation) -> list[Finding]:
    warnings = [] if has_signal(found) else [_no_signal(found, bool(data.target.classes))]
    if found.boosted and boosted_loss_matters(found.boosted):
        return warnings + _lost_to_trees(_judges(data, selection), found.boosted)
    if score_loss_matters(found):
        judges = _judges(data, selection)
        evidence = (
            f"{as_words(found.metric)} on held-out rows is {found.score:.3f} with the selected columns, "
            f"and {found.baseline_score:.3f} with all."
        )
        return warnings + _signal_lost(
            evidence, _linear_returns(judges[0]) if found.model == "linear" else _boosted_returns(judges)
        )
    return warnings


def quick_check(data: Dataset, selection: Selection) -> list[Finding]:
    """Without fitting the steps again. The selection has seen the held-out rows, so this errs towards silence."""
    if not data.target or not data.folds.splits or data.target.width > MOST_QUICK_CLASSES:
        return []
    varying = {
        name
        for name, varies in zip(data.columns, data.layout.total(~data.profile.constant * 1.0), strict=True)
        if varies
    }
    if not selection.data.columns or varying <= set(selection.data.columns):
        return []
    judges = _judges(data, selection)
    found = compare(list(stream(lambda judge: judge.losses, judges)))
    return _lost_to_trees(judges, found) if found and boosted_loss_matters(found) else []


def _judges(data: Dataset, selection: Selection) -> list[BoostedJudge]:
    return [BoostedJudge(data, split, data, selection) for split in splits_to_check(data)]


def _lost_to_trees(judges: Sequence[BoostedJudge], found: Comparison) -> list[Finding]:
    evidence = (
        f"boosted trees explain {found.score:.0%} of the target on held-out rows with the selected columns, "
        f"and {found.baseline_score:.0%} with all."
    )
    return _signal_lost(evidence, _boosted_returns(judges))


def _signal_lost(evidence: str, returns: dict[str, float]) -> list[Finding]:
    """`returns` says how much each dropped column would bring back."""
    names, gains = list(returns), np.array(list(returns.values()))
    best = [names[at] for at in best_first(gains)[:NAMED_COLUMNS] if gains[at] >= NAMED_SHARE * gains.max()]
    if not best:
        # Then it is the folds' selections that lose, and the one made on all rows has nothing left to take back.
        return []
    message = (
        f"the selection costs accuracy: {evidence} Bringing back {listed(best)} helps most. "
        f"To keep {'it' if len(best) == 1 else 'them'}:"
    )
    return [Finding(code="signal_lost", column=best[0], message=message, fix={"columns.keep": list(best)})]


def _boosted_returns(judges: Sequence[BoostedJudge]) -> dict[str, float]:
    """Of the dropped columns that the trees use most: how far the loss falls when each one is put back."""
    candidates, kept = judges[0].candidates, judges[0].outputs.columns
    gains: Floats = np.sum(list(stream(lambda judge: judge.with_every_column[1], judges)), axis=0)
    tried = [at for at in best_first(gains) if candidates[at] not in kept and gains[at] > 0][:TRIED_COLUMNS]

    def fall(column: int) -> float:
        return sum(float((judge.losses.selected - judge.fit([*kept, candidates[column]])[0]).sum()) for judge in judges)

    total = sum(stream(lambda judge: float(judge.losses.constant.sum()), judges))
    falls = list(stream(fall, tried))
    # Columns that help only together bring back nothing one at a time, and then the trees' own gains rank them.
    merits = falls if max(falls, default=0.0) > total * SMALLEST_LOSS / 2 else gains[tried].tolist()
    return {candidates[column]: merit for column, merit in zip(tried, merits, strict=True)}


def _linear_returns(judge: BoostedJudge) -> dict[str, float]:
    """How much of the target each dropped column explains, beyond what least squares on the outputs does."""
    dropped = judge.sample.only(set(judge.candidates).difference(judge.outputs.columns))
    if not dropped.columns:
        return {}
    rows, root = np.arange(len(judge.rows)), np.sqrt(judge.rows.shares)[:, None]
    known = np.hstack(
        [root, *(design(one, rows, standardize=True)[0] * root for one in [judge.outputs] if one.columns)]
    )
    sides = design(dropped, rows, standardize=True)[0] * root, judge.rows.target.standardised().matrix() * root
    x, y = (side - known @ np.linalg.lstsq(known, side, rcond=1e-8)[0] for side in sides)
    spread = (x * x).sum(axis=0)
    explained = ratio(((x.T @ y) ** 2).sum(axis=1), spread * (spread > 1e-9))
    return dict(zip(dropped.columns, dropped.layout.total(explained).tolist(), strict=True))


def _no_signal(found: Evaluation, has_classes: bool) -> Finding:
    message = (
        f"{as_words(found.metric)} on held-out rows is {found.score:.3f}, which is not clearly better than the "
        f"{found.constant_score:.3f} of predicting a constant."
    )
    trees = found.boosted
    if trees is None or trees.score < max(trees.noise, SMALLEST_LOSS):
        return Finding(code="no_signal", message=f"{message} Do not rely on these columns: they may be chance.")
    message += f" Boosted trees do explain {trees.score:.0%} of the target with these columns."
    if found.model != "gbdt":
        return Finding(code="no_signal", message=f"{message} To judge by them:", fix={"evaluate.model": "gbdt"})
    fix = {"evaluate.metric": "neg_log_loss"} if has_classes else None
    return Finding(code="no_signal", message=message + " To judge their probabilities:" * has_classes, fix=fix)
