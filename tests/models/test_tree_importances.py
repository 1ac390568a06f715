import numpy as np
import pytest
from support import dataset, fit, table

from featsift.dataset.targets.number import Number
from featsift.models.boosted_trees import BoostedTrees
from featsift.models.rare_flags import leaf_for_rare_flags


def with_rare_flag(form, rows=600, flagged=8):
    rng = np.random.default_rng(0)
    x, flag = rng.normal(size=(rows, 6)), rng.permutation(rows) < flagged
    column = {
        "one": flag * 1,
        "zero": 1 - flag,
        "amounts": flag * rng.normal(size=rows),
        "missing": np.where(flag, np.nan, 3.0),
        "level": np.where(flag, "b", rng.choice(["a", "c"], rows)),
    }[form]
    return table(x, 20 * flag + x[:, 0] + rng.normal(size=rows)).with_columns(flag=column)


@pytest.mark.parametrize("form", ["one", "zero", "amounts", "missing", "level"])
def test_gbdt_sees_a_rare_flag_in_any_form(form):
    assert fit(with_rare_flag(form), "gbdt", k=1, trees=30).op.columns == ["flag"]


@pytest.mark.parametrize(
    ("name", "params", "rows"),
    [
        ("gbdt", {"importance": "shap", "trees": 40}, 300),
        ("rfe", {"model": "gbdt", "step": 3}, 600),
        ("permutation", {"model": "gbdt", "repeats": 1}, 300),
        ("random_forest", {"trees": 10}, 5000),
    ],
)
def test_other_trees_see_a_rare_flag(name, params, rows):
    assert fit(with_rare_flag("one", rows), name, k=2, **params).op.columns == ["flag", "x00"]


def test_leaves_stay_large_where_rare_flags_are_noise():
    rng = np.random.default_rng(0)
    x, y = (rng.random((600, 10)) < 0.02) * 1.0, rng.normal(size=600)
    assert leaf_for_rare_flags(x, Number(y).loss(None)) is None
    assert leaf_for_rare_flags(x, Number(y + 5 * x[:, 3]).loss(None)) == x[:, 3].sum() // 2


def weak_flags(seed, task):
    rng = np.random.default_rng(seed)
    flags = rng.integers(0, 2, (2, 600))
    signal = 0.8 * flags.sum(axis=0) + rng.normal(size=600)
    return table(rng.normal(size=(600, 5)), signal if task == "regression" else signal > 0.8).with_columns(
        a=flags[0], b=flags[1]
    )


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("name", ["random_forest", "extra_trees", "gbdt"])
def test_the_default_importance_prefers_real_flags_to_noise_with_many_values(name, task):
    found = fit(weak_flags(0, task), name, trees=40, k=2)
    assert found.op.columns == ["a", "b"]
    assert abs(found.scores["score"][2:].mean()) < 0.08
    assert not found.warnings


@pytest.mark.parametrize("name", ["random_forest", "gbdt"])
def test_a_column_with_many_levels_counts_in_full_as_text_or_as_codes(name):
    rng = np.random.default_rng(0)
    x, seller = rng.normal(size=(2000, 3)), rng.integers(0, 400, 2000)
    frame = table(x, 0.7 * x[:, 0] + rng.normal(size=400)[seller])
    for column in seller, "s" + seller.astype(str):
        data = dataset(frame.with_columns(seller=column), columns={"known": ["seller"]})
        assert fit(data, name, k=1, trees=20).op.columns == ["seller"]


def test_shap_shares_are_those_of_an_additive_truth():
    """Where effects add up, a column's SHAP value is its own centred effect."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 4))
    effects = np.column_stack([2 * x[:, 0], x[:, 1], np.sign(x[:, 2]), np.zeros(1500)])
    truth = np.abs(effects - effects.mean(axis=0)).mean(axis=0)
    found = fit(table(x, effects.sum(axis=1)), "gbdt", importance="shap", trees=80, max_depth=3)
    np.testing.assert_allclose(found.scores["score"], truth / truth.sum(), atol=0.04)


def test_shap_explains_each_row_once_by_trees_that_never_saw_it(monkeypatch):
    seen, predict = [], BoostedTrees.shap_values

    def spy(trees, x):
        seen.append((trees.booster.train_set.num_data(), x[:, 0]))
        return predict(trees, x)

    monkeypatch.setattr(BoostedTrees, "shap_values", spy)
    x = np.random.default_rng(0).normal(size=(150, 3))
    found = fit(table(x, np.digitize(x[:, 2], [-0.5, 0.5]).astype(str)), "gbdt", importance="shap", trees=5)
    assert found.op.columns == ["x02"]
    assert [(trained, len(rows)) for trained, rows in seen] == [(120, 30)] * 5
    assert len(np.unique(np.concatenate([rows for _, rows in seen]))) == 150


def test_a_set_scores_the_sum_of_its_importances():
    x = np.random.default_rng(0).normal(size=(500, 5))
    frame = table(x, x @ [1, 1, 1, 1.3, 0])
    assert fit(frame, "gbdt", k=1, trees=30).op.columns == ["x03"]
    data = dataset(frame, columns={"sets": {"sensor": ["x00", "x01", "x02"]}})
    assert fit(data, "gbdt", k=1, trees=30).op.columns == ["x00", "x01", "x02"]
