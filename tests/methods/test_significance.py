"""P-values under groups and weights, and for counts, survival and several targets."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.api import GLM, OLS, add_constant, families
from statsmodels.duration.survfunc import survdiff
from statsmodels.multivariate.manova import MANOVA
from support import dataset, fit, table

from featsift.dataset.measures import significance
from featsift.dataset.rows import Rows
from featsift.scoring.shuffling.rows import shuffled_rows

SURVIVAL = {"target": {"time": "y", "event": "event"}}
COUNT = {"task": "count", "columns": {"exposure": "years"}}


def p_values(frame, name="pearson", **spec):
    return fit(dataset(frame, **spec), name, k=1).scores["p_value"].to_numpy()


def assert_calibrated(p_values):
    assert 0.005 < np.mean(p_values < 0.05) < 0.075
    assert np.mean(p_values < 0.005) < 0.015


def test_a_trait_of_equal_groups_is_tested_as_the_groups_means_are():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(30), 10)
    trait = np.arange(30) % 2
    y = (trait + rng.normal(size=30))[person] + rng.normal(size=300)
    found = p_values(pl.DataFrame({"x": trait[person], "y": y, "person": person}), columns={"group": "person"})
    means = y.reshape(30, 10).mean(axis=1)
    expected = stats.ttest_ind(means[trait == 0], means[trait == 1]).pvalue
    assert expected < 0.05
    assert stats.norm.isf(found.item() / 2) == pytest.approx(stats.norm.isf(expected / 2), rel=0.05)


def test_with_many_groups_the_test_is_statsmodels_cluster_robust_one():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(400), 5)
    x = rng.normal(size=2000)
    # Each person has a slope of their own, which no correlation within groups can stand for.
    y = x * (0.1 + rng.normal(size=400))[person] + 0.3 * rng.normal(size=2000)
    found = p_values(pl.DataFrame({"x": x, "y": y, "person": person}), columns={"group": "person"})
    expected = OLS(y, add_constant(x)).fit(cov_type="cluster", cov_kwds={"groups": person}).tvalues[1]
    assert stats.norm.isf(found.item() / 2) == pytest.approx(abs(expected), rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["anova", "spearman", "chi2", "mutual_info", "information_value"])
def test_p_values_hold_with_few_unequal_groups(name):
    found = []
    for rng in map(np.random.default_rng, range(5)):
        person = np.repeat(np.arange(16), rng.integers(5, 40, 16))
        x = rng.poisson(20, (16, 40))[person] + rng.poisson(3, (len(person), 40))
        frame = table(x, person % 2 == 0).with_columns(pl.col("x00", "x01").cast(pl.String) + "a", person=person)
        found.append(p_values(frame, name, columns={"group": "person"}))
    assert_calibrated(np.concatenate(found))


def test_a_rare_trait_and_a_rare_outcome_that_never_meet_are_no_discovery():
    person = np.repeat(np.arange(500), 4)
    frame = pl.DataFrame({"x": person < 20, "y": person >= 490, "person": person})
    assert p_values(frame, columns={"group": "person"}).item() > 0.2


@pytest.mark.slow
def test_merging_many_groups_changes_little(monkeypatch):
    rng, person = np.random.default_rng(0), np.repeat(np.arange(2000), 2)
    x = rng.normal(size=(2000, 600))
    frame = table(x[person], (0.2 * x[:, 0] + rng.normal(size=2000))[person]).with_columns(person=person)
    monkeypatch.setattr(significance, "MOST_SCORES", 128)
    found = p_values(frame, columns={"group": "person"})
    assert found[0] < 1e-6
    assert_calibrated(found[1:])


def test_too_few_groups_for_any_discovery_are_named():
    rng, site = np.random.default_rng(0), np.arange(300) % 3
    x = rng.normal(size=(300, 20))
    frame = table(x, x[:, 0] + rng.normal(size=300)).with_columns(site=site, others=np.arange(300) % 60)
    few, many = (
        fit(dataset(frame, columns={"group": one, "ignore": other}), "anova", fdr=0.001)
        for one, other in (("site", "others"), ("others", "site"))
    )
    assert [warning.code for warning in few.warnings] == ["no_discovery"]
    assert (many.op.columns, many.warnings) == (["x00"], [])


def test_a_few_heavy_rows_do_not_pass_for_many():
    rng = np.random.default_rng(0)
    frame = table(rng.normal(size=(400, 300)), rng.normal(size=400)).with_columns(w=rng.lognormal(size=400))
    assert_calibrated(p_values(frame, columns={"weight": "w"}))


def test_drift_does_not_take_other_people_for_another_time():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(40), 25)
    frame = table(rng.normal(size=(40, 20))[person]).with_columns(
        person=person, moved=rng.normal(size=1000) + 2 * (person >= 20)
    )
    assert fit(frame.drop("person"), "drift").scores["kept"].sum() < 5
    found = fit(dataset(frame, columns={"group": "person"}), "drift").scores
    assert found.filter(~pl.col("kept"))["feature"].to_list() == ["moved"]


def test_each_group_is_given_the_rows_of_one_other_group():
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(50) * 3, np.arange(1, 51)))
    donors = groups[shuffled_rows(Rows(np.arange(len(groups)), groups=groups), np.random.default_rng(1))]
    assert (donors != groups).all()
    assert len(set(zip(groups, donors, strict=True))) == len(set(donors)) == 50


def test_the_statistic_for_counts_is_the_poisson_score_over_the_dispersion():
    rng = np.random.default_rng(0)
    years = rng.lognormal(size=500)
    x = np.log(years) + rng.normal(size=500)
    y = rng.poisson(years * np.exp(0.1 * x))
    found = fit(dataset(pl.DataFrame({"x": x, "y": y, "years": years}), **COUNT), "pearson", k=1).scores
    null = GLM(y, np.ones(500), families.Poisson(), exposure=years).fit()
    dispersion = np.sum((y - null.mu) ** 2) / null.mu.sum()
    expected = null.score_test(exog_extra=x[:, None])[0]
    assert found["score"].item() ** 2 * 500 == pytest.approx(np.squeeze(expected) / dispersion)


def test_the_test_of_a_flag_against_survival_is_near_the_log_rank():
    rng = np.random.default_rng(0)
    x = rng.random(600) < 0.5
    lasts, followed = rng.exponential(np.where(x, 0.75, 1.0)), rng.exponential(size=600)
    time, event = np.minimum(lasts, followed).round(2) + 0.01, lasts < followed
    found = p_values(pl.DataFrame({"x": x, "y": time, "event": event}), **SURVIVAL)
    assert stats.chi2.isf(found.item(), 1) == pytest.approx(survdiff(time, event, x)[0], rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pearson", "spearman"])
@pytest.mark.parametrize("spec", [COUNT, SURVIVAL], ids=["count", "survival"])
def test_columns_that_follow_only_exposure_or_censoring_are_not_significant(name, spec):
    rng = np.random.default_rng(0)
    followed, true = rng.lognormal(sigma=0.7, size=1000), rng.normal(size=1000)
    x = 0.3 * np.log(followed)[:, None] + rng.normal(size=(1000, 300))
    x[rng.random(x.shape) < 0.1] = np.nan
    rate = np.exp(0.5 * true) * rng.gamma(1, size=1000)
    lasts = rng.exponential(1 / rate)
    columns = {"y": np.minimum(lasts, followed), "event": lasts < followed}
    if spec is COUNT:
        columns = {"y": rng.poisson(3 * followed * rate), "years": followed}
    found = p_values(table(x).with_columns(**columns, true=true), name, **spec)
    assert found[0] < 1e-5
    assert_calibrated(found[1:])


def test_the_test_for_several_targets_is_pillais_on_the_rows_that_are_present():
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=(200, 2)), rng.integers(0, 4, 200)
    y = rng.normal(size=(200, 1)) + 0.2 * rng.normal(size=(200, 3)) + 0.05 * np.column_stack([x, level])
    x[rng.random(200) < 0.6, 1] = np.nan
    frame = table(x).with_columns(z=np.array(list("pqrs"))[level], a=y[:, 0], b=1e6 * y[:, 1], c=y[:, 2])
    expected = []
    for terms in x[:, :1], x[:, 1:], (level[:, None] == [1, 2, 3]) * 1.0:
        rows = ~np.isnan(terms[:, 0])
        test = MANOVA(y[rows], add_constant(terms[rows])).mv_test([("x", np.eye(terms.shape[1] + 1)[1:])])
        expected.append(test["x"]["stat"].loc["Pillai's trace", "Pr > F"])
    np.testing.assert_allclose(p_values(frame, target=["a", "b", "c"]), expected, rtol=1e-6)
    with_sum = frame.with_columns(d=pl.col("a") + pl.col("c"))
    np.testing.assert_allclose(p_values(with_sum, target=["a", "b", "c", "d"]), expected, rtol=1e-6)
