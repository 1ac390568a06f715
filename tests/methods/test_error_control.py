"""knockoffs, stability and vote, on planted truth."""

import json

import numpy as np
import polars as pl
import pytest
from support import artifact, dataset, fit, messy, method, table

from featsift import InputError
from featsift.dataset.design import least_squares
from featsift.dataset.rows import Rows
from featsift.dataset.targets.classes import Classes
from featsift.methods.error_control.fixed_x import augment
from featsift.methods.error_control.halves import halves
from featsift.schemas.spec import Spec
from featsift.spec.read import check_spec


def planted(seed, rows, width, signals, size, classes=False):
    """Gaussian columns, each correlated 0.5 with the next, and which of them give y."""
    rng = np.random.default_rng(seed)
    root = np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(np.arange(width), np.arange(width))))
    x = rng.normal(size=(rows, width)) @ root.T
    true = rng.permutation(width) < signals
    y = x @ (true * size * rng.choice([-1, 1], width)) + rng.normal(size=rows)
    return table(x, y > 0 if classes else y), true


def rates(name, seeds, *shape, **params):
    """The mean share of false columns among those kept, and of true columns found."""
    found = []
    for seed in range(seeds):
        frame, true = planted(seed, *shape)
        kept = fit(dataset(frame, seed=seed), name, **params).scores["kept"].to_numpy()
        found.append([(kept & ~true).sum() / max(kept.sum(), 1), kept[true].mean()])
    return np.mean(found, axis=0)


@pytest.mark.slow
@pytest.mark.parametrize(("seeds", "shape"), [(80, (500, 60, 20, 0.3)), (40, (1500, 60, 20, 0.5, True))])
def test_knockoffs_hold_the_rate_and_find_clear_signals(seeds, shape):
    false, found = rates("knockoffs", seeds, *shape, fdr=0.1)
    assert false <= 0.1
    assert found >= 0.9


def test_the_knockoff_products_are_those_of_real_rows():
    """Least squares on columns and knockoffs must leave the noise that was reported, and favour neither."""
    frame, _ = planted(0, 60, 8, 0, 0.0)
    system = least_squares(dataset(frame), standardize=True)
    both = augment(system, np.arange(8), np.random.default_rng(0))
    left = system.yy - both.xy.T @ np.linalg.solve(both.gram, both.xy)
    assert both.noise.item() ** 2 == pytest.approx(left.item() * 60 / (60 - 1 - 16))
    assert np.linalg.eigvalsh(both.gram)[0] > 0.05


def test_knockoffs_screen_a_wide_table_on_other_rows():
    frame, true = planted(0, 400, 300, 6, 2.0)
    found = fit(frame, "knockoffs", fdr=0.25)
    assert [warning.code for warning in found.warnings] == ["screened"]
    kept = found.scores["kept"].to_numpy()
    assert kept[true].all()
    assert kept[~true].sum() <= 6


def test_knockoffs_warn_where_no_discovery_is_possible():
    found = fit(messy("regression"), "knockoffs", fdr=0.1)
    assert not found.op.produces
    assert [warning.code for warning in found.warnings] == ["fdr_too_small"]


def test_an_exact_copy_does_not_blind_knockoffs():
    frame, true = planted(0, 500, 30, 12, 1.0)
    found = fit(frame.with_columns(z=pl.col("x00") + pl.col("x01")), "knockoffs").scores
    assert found["kept"].to_numpy()[:30][true].all()
    assert "linear combination" in found["reason"][30]


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(600, 60, 6, 0.7), (300, 30, 5, 2.0, True), (500, 20, 15, 0.4)])
def test_stability_finds_the_planted_columns_and_few_others(shape):
    false, found = rates("stability", 3, *shape, subsamples=20)
    assert false <= 0.1
    assert found == 1


def test_stability_keeps_nothing_of_noise():
    assert not fit(planted(0, 300, 50, 0, 0.0)[0], "stability", subsamples=20).op.produces


def test_the_bound_is_recorded_and_can_be_held(run):
    frame, true = planted(0, 200, 100, 4, 1.0)
    step = {"method": "stability", "base": {"method": "lasso", "alpha": 0.03}, "subsamples": 10}
    manifest = run(frame, step)
    scores, bound = artifact(manifest, "scores", step=0), manifest.steps[0].params["expected_false_picks"]
    assert bound == pytest.approx(scores["frequency"].sum() ** 2 / (0.5 * 100))
    assert bound > 1
    assert f"false picks is {bound:.3g}" in scores["reason"][0]
    held = run(frame, {**step, "false_picks": 1})
    assert held.steps[0].params["expected_false_picks"] == pytest.approx(7**2 / 50)
    assert held.selected == [f"x{place:02d}" for place in np.flatnonzero(true)]


def test_halves_keep_groups_whole_share_classes_and_vary():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), np.arange(1, 21))
    rows = Rows(np.arange(len(groups)), Classes((groups < 4) * 1), groups=groups)
    drawn = [[set(groups[side]) for side in halves(rows, rng)] for _ in range(10)]
    assert all(len(one) == len(two) == 10 and not one & two and len(one & {0, 1, 2, 3}) == 2 for one, two in drawn)
    assert len({frozenset(one) for one, _ in drawn}) == 10


def test_vote_counts_what_each_method_keeps_alone():
    frame = messy("regression")
    members = [{"method": "pearson", "k": 2}, {"method": "pearson", "k": 5}, {"method": "variance"}]
    votes = sum(method(one["method"], **one).fit(dataset(frame)).scores["kept"].to_numpy() * 1 for one in members)
    found = fit(frame, "vote", methods=members)
    assert found.scores["score"].to_list() == votes.tolist()
    assert found.scores["kept"].to_list() == (votes >= 2).tolist()
    assert found.scores.filter(feature="strong")["reason"].item().endswith("pearson (1), pearson (2), variance")
    assert fit(frame, "vote", methods=members, threshold=3).scores["kept"].to_list() == (votes == 3).tolist()


def test_a_vote_of_methods_that_need_no_target_needs_none(run):
    frame = messy("regression").drop("y")
    assert "flat" in run(frame, {"method": "vote", "methods": ["variance", "missing"]}).dropped
    with pytest.raises(InputError, match="needs a target"):
        check_spec({"input": "absent.csv", "steps": [{"method": "vote", "methods": ["variance", "lasso"]}]})


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"method": "vote", "methods": ["lasso", "lassso"]}, r'methods\[2\].*Did you mean "lasso"'),
        ({"method": "vote", "methods": ["lasso", "anova"]}, "say where to cut"),
        ({"method": "vote", "methods": ["lasso"]}, "at least two"),
        ({"method": "vote", "methods": ["lasso", {"method": "pca", "components": 2}]}, "must select"),
        ({"method": "vote", "methods": ["lasso", "variance"], "threshold": 3}, "only 2 methods"),
        ({"method": "stability", "base": {"method": "lasso", "alpa": 1}}, 'Did you mean "alpha"'),
        ({"method": "stability", "base": "logistic"}, "does not serve regression"),
        ({"method": "stability", "k": 3, "false_picks": 1}, "threshold above 0.5"),
    ],
)
def test_nested_methods_are_checked_with_the_spec(step, words):
    with pytest.raises(InputError, match=words):
        check_spec({"input": "absent.csv", "target": "y", "task": "regression", "steps": [step]})


def test_nested_methods_are_in_the_json_schema_and_survive_a_round_trip():
    names, mappings = Spec.model_json_schema()["$defs"]["Vote"]["properties"]["methods"]["items"]["anyOf"]
    assert "lasso" in names["enum"]
    assert {"$ref": "#/$defs/Lasso"} in mappings["oneOf"]
    step = method("vote", methods=["anova", {"method": "stability", "base": "elastic_net"}], k=2)
    assert method("vote", **json.loads(step.model_dump_json())) == step
