from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from support import dataset, method, table


def near_copies(rows=600):
    """Five signals, each measured three times, and five columns of noise."""
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(rows, 5))
    x = np.hstack([np.repeat(signals, 3, axis=1) + 0.1 * rng.normal(size=(rows, 15)), rng.normal(size=(rows, 5))])
    return table(x, signals.sum(axis=1) + rng.normal(size=rows))


def select(frame, steps, published):
    data = replace(dataset(frame), published=frozenset(published))
    for step in steps:
        found = step.fit(data)
        data = data.only(found.op.columns)
    return set(data.columns), found.scores


def churn(steps, prefer):
    """The mean Jaccard distance between the selections on successive resamples."""
    frame, nights = near_copies(), [set()]
    for night in range(10):
        resample = frame[np.random.default_rng(night).integers(0, frame.height, frame.height)]
        nights.append(select(resample, steps, nights[-1] if prefer else ())[0])
    return np.mean([1 - len(one & other) / len(one | other) for one, other in pairwise(nights[1:])])


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps", [[("correlation", {}), ("lasso", {})], [("forward", {"k": 5})]], ids=["filter", "search"]
)
def test_the_preference_cuts_the_churn_on_resamples(steps):
    steps = [method(name, **params) for name, params in steps]
    assert churn(steps, prefer=True) < churn(steps, prefer=False) / 2


@pytest.mark.parametrize("step", [method("correlation", threshold=0.9), method("pearson", k=1)], ids=["filter", "rank"])
def test_a_published_column_stays_only_until_a_rival_is_clearly_better(step):
    rng = np.random.default_rng(0)
    signal, one, other, noise = rng.normal(size=(4, 5000))
    equals = table(np.column_stack([signal + 0.1 * one, signal + 0.1 * other]), signal + noise)
    (winner,) = select(equals, [step], ())[0]
    (loser,) = {"x00", "x01"} - {winner}
    kept, scores = select(equals, [step], {loser})
    assert kept == {loser}
    assert "is published" in scores.filter(feature=winner)["reason"].item()
    decayed = table(np.column_stack([signal, signal + 0.4 * other]), signal + noise)
    assert select(decayed, [step], {"x01"})[0] == {"x00"}


def test_the_spec_key_consults_the_published_manifest(run):
    frame = near_copies()["x00", "x01", "y"]
    (first,) = run(frame, {"method": "correlation"}).selected
    swapped = frame.rename({"x00": "x01", "x01": "x00"})
    assert run(swapped, {"method": "correlation"}, prefer_published=True).selected == [first]
    assert run(swapped, {"method": "correlation"}).selected != [first]
