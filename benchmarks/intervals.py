"""How often the 95% interval of `compare` covers the true difference, and how often `no_signal` is right.

python benchmarks/intervals.py [TABLES]

The true difference is that of the same judge, fitted on as many rows as a fold has, and scored on many fresh rows.
"""

import sys
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl

from featsift.evaluation.compare import compare
from featsift.evaluation.evaluate import assess
from featsift.evaluation.features import Features
from featsift.evaluation.folds import HeldOutPlan
from featsift.evaluation.judge import evaluator_for
from featsift.evaluation.scorer import Scorer
from featsift.models.quiet import quiet_solvers
from featsift.pipeline.load import describe, in_memory
from featsift.pipeline.validate import validate_table
from featsift.spec.read import check_spec

ROWS, FRESH_ROWS, FRESH_FITS = 800, 20_000, 20
# The added column's slope, the rows in a group, whether the target is a class, and the judge.
COMPARISONS = {
    "a useful column": (0.3, 1, False, "linear"),
    "a column of noise": (0.0, 1, False, "linear"),
    "a useful column, 80 groups": (0.5, 10, False, "linear"),
    "a column of noise, 80 groups": (0.0, 10, False, "linear"),
    "a useful column, two classes": (0.6, 1, True, "linear"),
    "a useful column, boosted trees": (0.3, 1, False, "gbdt"),
}


def make_table(rng, rows, slope, group_size, has_classes):
    """A group's rows share the added column and most of the noise."""
    group = np.arange(rows) // group_size
    (old, own), (new, shared) = rng.normal(size=(2, rows)), rng.normal(size=(2, rows))[:, group]
    y = old + slope * new + 0.8 * shared + 0.6 * own
    return pl.DataFrame({"old": old, "new": new, "y": y > 0 if has_classes else y, "group": group})


def validated(table, **settings):
    spec = check_spec({"input": "memory", "target": "y", **settings})
    return spec, validate_table(describe(spec, in_memory(table, spec), None, "benchmark", datetime.now(UTC))).data


def coverage(tables, slope, group_size, has_classes, model):
    rng, trained = np.random.default_rng(0), ROWS * 4 // 5
    settings = {"columns": {"group": "group"}, "evaluate": {"model": model}}
    spec, data = validated(
        make_table(rng, FRESH_ROWS + FRESH_FITS * trained, slope, group_size, has_classes), **settings
    )
    fresh = np.arange(FRESH_FITS * trained, len(data.rows))
    differences = []
    for train in np.arange(FRESH_FITS * trained).reshape(FRESH_FITS, -1):
        scorer = Scorer(replace(HeldOutPlan.of(data), folds=[(train, fresh)]), evaluator_for(spec.evaluation, data))
        base, changed = scorer.judge([Features(frozenset(names)) for names in (["old"], ["old", "new"])])
        differences.append(changed.by_target[0] - base.by_target[0])
    truth, found = np.mean(differences), []
    for _ in range(tables):
        _, data = validated(make_table(rng, ROWS, slope, group_size, has_classes), **settings)
        found.append(compare(data, ["old"], ["old", "new"], spec.evaluation))
    shares = np.mean([(one.low <= truth <= one.high, one.low > 0, one.high < 0) for one in found], axis=0)
    return f"truth {truth:+.4f}, covered {shares[0]:.0%}, called a gain {shares[1]:.0%}, called a loss {shares[2]:.0%}"


def found_signal(tables, explained, has_classes):
    """One of ten columns explains this share of the target, and the step keeps two."""
    rng, found = np.random.default_rng(0), []
    for _ in range(tables):
        x = rng.normal(size=(ROWS, 10))
        y = np.sqrt(explained) * x[:, 0] + np.sqrt(1 - explained) * rng.normal(size=ROWS)
        table = pl.DataFrame(x).with_columns(y=y > 0 if has_classes else y)
        spec, data = validated(table, steps=[{"method": "pearson", "k": 2}], evaluate=True)
        found.append(assess(HeldOutPlan.of(data), spec.steps, evaluator_for(spec.evaluation, data))[0].has_signal)
    return f"signal found in {np.mean(found):.0%}"


if __name__ == "__main__":
    tables = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    with quiet_solvers():
        for name, case in COMPARISONS.items():
            print(f"{name}: {coverage(tables, *case)}", flush=True)
        for explained, has_classes in (0, False), (0, True), (0.03, False), (0.05, True):
            target = "two classes" if has_classes else "a number"
            print(f"{explained:.0%} of {target} explained: {found_signal(tables, explained, has_classes)}", flush=True)
