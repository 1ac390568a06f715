"""`compare`: two lists of input columns, scored on the same held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.errors import InputError, counted, listed
from featsift.evaluation.features import Features
from featsift.evaluation.folds import HeldOutPlan, sampled
from featsift.evaluation.judge import evaluator_for
from featsift.evaluation.scorer import Scorer
from featsift.evaluation.verdict import HELD_OUT_ROWS, as_words, decimals_for
from featsift.models.quiet import quiet_solvers
from featsift.schemas.spec import Evaluate

MOST_NAMED = 3


@dataclass(frozen=True)
class Compared:
    metric: str
    base: float
    changed: float
    difference: float  # changed less base
    low: float  # with `high`, the difference's 95% interval
    high: float
    sentence: str

    def __repr__(self) -> str:
        return self.sentence


def compare(data: Dataset, base: Sequence[str], changed: Sequence[str], settings: Evaluate) -> Compared:
    """A date stands for its calendar parts. Where `columns.split` marks test rows, those are the held-out rows."""
    if strange := sorted({*base, *changed}.difference(data.columns, data.dates)):
        raise InputError(f"compare cannot use {listed(strange)}: it is not among the table's usable columns.")
    evaluator = evaluator_for(settings, data)
    plan = HeldOutPlan.of(sampled(data)) if data.test_rows is None else HeldOutPlan.on_test_rows(data)
    offered = Features.offered(data)
    origins = offered.inputs(data)
    sets = [
        offered.only(name for name in origins if names.issuperset(origins[name])) for names in map(set, (base, changed))
    ]
    with quiet_solvers():
        before, after = (one.score for one in Scorer(plan, evaluator).judge(sets))
    found = after.minus(before)
    if not np.isfinite(found.noise):
        raise InputError(
            f"{evaluator.metric} is undefined on the held-out rows or on a part of them, so the two lists cannot be "
            "compared. Choose another metric, or add rows."
        )
    places = decimals_for(evaluator.metric, before.value, after.value)
    old, new = round(before.value, places), round(after.value, places)
    outcome = "a gain beyond noise" if found.low > 0 else "a loss beyond noise" if found.high < 0 else "within noise"
    sentence = (
        f"{_change(base, changed)} takes {as_words(evaluator.metric)} on {HELD_OUT_ROWS[plan.kind]} from "
        f"{old:z.{places}f} to {new:z.{places}f}: {new - old:+.{places}f} (95% interval {found.low:+.{places}f} to "
        f"{found.high:+.{places}f}), which is {outcome}."
    )
    return Compared(evaluator.metric, before.value, after.value, found.value, found.low, found.high, sentence)


def _change(base: Sequence[str], changed: Sequence[str]) -> str:
    moves = {"adding": sorted({*changed} - {*base}), "dropping": sorted({*base} - {*changed})}
    words = " and ".join(
        f"{verb} {listed(names) if len(names) <= MOST_NAMED else counted(len(names), 'column')}"
        for verb, names in moves.items()
        if names
    )
    return words[0].upper() + words[1:] if words else "Changing no column"
