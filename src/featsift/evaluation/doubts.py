"""The findings `signal_lost` and `no_signal`."""

from collections.abc import Sequence

import numpy as np

from featsift.errors import listed
from featsift.evaluation.assessment import Assessment
from featsift.evaluation.features import Features
from featsift.evaluation.verdict import (
    HELD_OUT_ROWS,
    SMALLEST_LOSS,
    as_words,
    boosted_loss_matters,
    score_loss_matters,
    shown,
)
from featsift.findings import Answer, Finding
from featsift.methods.base import Method
from featsift.methods.filters.calendar import Calendar
from featsift.models.estimators import Model
from featsift.schemas.evaluation import Evaluation
from featsift.statistics.ties import best_first

TRIED_COLUMNS, NAMED_COLUMNS = 6, 3
# A column is named beside the most helpful one if it brings back at least this share of what that one does.
NAMED_SHARE = 0.3


def no_signal(found: Evaluation) -> list[Finding]:
    if found.signal or found.score is None or found.constant_score is None:
        return []
    score, constant = shown(found.metric, found.score, found.constant_score)
    message = (
        f"{as_words(found.metric)} on {HELD_OUT_ROWS[found.folds_kind or 'shuffled']} is {score}, which is not clearly "
        f"better than the {constant} of predicting a constant. These columns may be chance."
    )
    return [Finding(code="no_signal", kind="information", message=message)]


def signal_lost(assessed: Assessment, kept: Features, steps: Sequence[Method]) -> list[Finding]:
    """`kept` is the selection that was made on all rows."""
    found, rows = assessed.record, HELD_OUT_ROWS[assessed.scorer.plan.kind]
    if score_loss_matters(found):
        model = assessed.all_columns.model
        score, baseline = shown(found.metric, assessed.selected.score.value, assessed.all_columns.score.value)
        evidence = f"{as_words(found.metric)} on {rows} is {score} with the selected columns, and {baseline} with all."
    elif found.boosted and boosted_loss_matters(found.boosted):
        model = "gbdt"
        evidence = (
            f"boosted trees explain {found.boosted.baseline_score:.0%} of the target on {rows} with all columns, "
        )
        evidence += f"and no judge more than {max(found.boosted.score, 0):.0%} with the selected ones."
    else:
        return []
    if not (best := _most_missed(assessed, kept, model)):
        return []
    answer = _bringing_back(best, assessed.scorer.plan.data.dates, steps)
    message = f"the selection costs accuracy: {evidence} Bringing back {listed(best)} helps most."
    return [Finding(code="signal_lost", kind="information", columns=best, message=message, answers=[answer])]


def _most_missed(assessed: Assessment, kept: Features, model: Model) -> list[str]:
    """Of the dropped input columns that trees use most, those whose return explains most.

    There are none where it is only the folds' selections that lose, and not the one that was made on all rows.
    """
    scorer, offered = assessed.scorer, assessed.offered
    seen, (trees,) = offered.of(scorer.plan.data), scorer.judge([offered], ["gbdt"])
    gains: dict[tuple[str, ...], float] = {}
    for name, gain in trees.gains.items():
        if name not in kept.names:
            gains[seen.inputs_of(name)] = gains.get(seen.inputs_of(name), 0.0) + gain
    if not gains:
        return []
    tried = [list(gains)[at] for at in best_first(np.array(list(gains.values())))[:TRIED_COLUMNS]]
    returns = [offered.only(name for name in seen.columns if seen.inputs_of(name) == inputs) for inputs in tried]
    without, with_all, *with_one = scorer.judge([kept, offered, *map(kept.plus, returns)], [model])
    if with_all.share_explained - without.share_explained < SMALLEST_LOSS / 2:
        return []
    merits = np.array([one.share_explained - without.share_explained for one in with_one])
    if merits.max() < SMALLEST_LOSS / 2:
        # Columns that help only together bring back nothing one at a time, and then the trees' own gains rank them.
        merits = np.array([gains[inputs] for inputs in tried])
    best = [tried[at] for at in best_first(merits)[:NAMED_COLUMNS] if merits[at] >= NAMED_SHARE * merits.max()]
    return list(dict.fromkeys(name for inputs in best for name in inputs))


def _bringing_back(names: Sequence[str], dates: Sequence[str], steps: Sequence[Method]) -> Answer:
    when = f"To use {'it' if len(names) == 1 else 'them'}"
    if any(isinstance(step, Calendar) for step in steps) or set(names).isdisjoint(dates):
        return Answer(when=when, changes={"columns.keep": list(names)})
    # Without the step `calendar`, a date is no candidate at all.
    written = [{"method": step.method, **step.model_dump(mode="json", exclude_defaults=True)} for step in steps]
    others = [name for name in names if name not in dates]
    keep = {"columns.keep": others} if others else {}
    return Answer(when=when, changes={"steps": [{"method": "calendar"}, *written], **keep})
