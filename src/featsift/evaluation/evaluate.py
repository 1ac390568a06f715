"""Evaluate a selection: its record, its findings and its tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.evaluation.assessment import Assessment
from featsift.evaluation.doubts import no_signal, signal_lost
from featsift.evaluation.features import Features
from featsift.evaluation.folds import HeldOutPlan, sampled
from featsift.evaluation.frontier import candidates_of, frontier
from featsift.evaluation.judge import Evaluator, evaluator_for, judged_classes
from featsift.evaluation.refits import Refit, frequencies, refit, stability_index
from featsift.evaluation.scorer import Scorer
from featsift.evaluation.worth import families, left_out
from featsift.findings import Finding
from featsift.methods.base import Method
from featsift.methods.selection import Selection
from featsift.models.quiet import quiet_solvers
from featsift.schemas.evaluation import Evaluation
from featsift.schemas.spec import Spec


@dataclass(frozen=True)
class Evaluated:
    record: Evaluation
    findings: list[Finding]
    tables: dict[str, pl.DataFrame]


@quiet_solvers()
def evaluate_selection(spec: Spec, data: Dataset, selection: Selection, strongest_first: Sequence[str]) -> Evaluated:
    """`selection` was made on all of `data`, and `strongest_first` lists its input columns."""
    assert spec.evaluation is not None
    evaluator, sample, kept = evaluator_for(spec.evaluation, data), sampled(data), Features.selected(selection)
    is_costly = any(step.family == "search" for step in spec.steps)
    every_fold = spec.evaluation.every_fold or spec.gates.min_stability is not None
    assessed, refits = assess(HeldOutPlan.of(sample, is_costly, every_fold), spec.steps, evaluator)
    record = assessed.record if data.test_rows is None else _on_test_rows(data, kept, assessed)
    chosen = frequencies(refits)
    stability = stability_index(list(chosen.values()), len(refits), len({*data.columns, *data.dates}))
    record = record.model_copy(update={"frequency": chosen, "stability": stability})

    findings = [*judged_classes(evaluator, sample.rows), *no_signal(record), *signal_lost(assessed, kept, spec.steps)]
    model = assessed.selected.model
    # These fits repeat no step. A linear judge can afford many folds, where trees cannot.
    worth = Scorer(HeldOutPlan.of(sample, is_costly=model != "linear"), evaluator)
    tables = {
        "folds": pl.DataFrame([fold.model_dump() for fold in record.folds]),
        "frequency": pl.DataFrame(list(chosen.items()), {"feature": pl.String, "frequency": pl.Float64}, orient="row"),
        "left_out": left_out(worth, model, kept, strongest_first),
    }
    if offered := candidates_of(data, selection):
        tables["frontier"] = frontier(assessed.scorer, model, offered, [one.candidates for one in refits])
    if data.families:
        tables["families"] = families(worth, model, kept)
    return Evaluated(record, findings, tables)


def assess(plan: HeldOutPlan, steps: Sequence[Method], evaluator: Evaluator) -> tuple[Assessment, list[Refit]]:
    """No selection is said to lack signal before the spare folds have been heard too."""
    offered, refits = Features.offered(plan.data), refit(plan.data, steps, plan.folds)
    assessed = Assessment(Scorer(plan, evaluator), [one.selected for one in refits], offered)
    if plan.spare and not assessed.has_signal:
        refits += refit(plan.data, steps, plan.spare)
        assessed = Assessment(assessed.scorer.with_spare(), [one.selected for one in refits], offered)
    return assessed, refits


def _on_test_rows(data: Dataset, kept: Features, in_folds: Assessment) -> Evaluation:
    """The test rows give the score and nothing else: the judge was chosen without them, and so is any advice."""
    plan, metrics = HeldOutPlan.on_test_rows(data), in_folds.scorer.evaluator.metrics
    judges = in_folds.selected.model, in_folds.all_columns.model
    tested = Assessment(Scorer(plan, Evaluator(metrics, judges[:1])), [kept], in_folds.offered, judges[1:])
    # A few test rows may fail to prove what the folds have shown. It is enough that they agree.
    agrees = in_folds.has_signal and tested.selected_at_best.share_explained > tested.constant.share_explained
    return tested.record.model_copy(update={"signal": tested.has_signal or agrees})
