"""`auto` against planted truth."""

import datetime
import pickle

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from support import dataset, fit, table

from featsift.dataset.folds import Folds
from featsift.errors import InputError
from featsift.execution.parallel import spreading_over
from featsift.execution.serialisation import serialise
from featsift.methods.combined.auto import narrowing
from featsift.methods.combined.auto.binned import BinnedTable
from featsift.methods.combined.auto.inner_folds import InnerFolds
from featsift.methods.combined.auto.recovery import recover
from featsift.methods.combined.auto.sample import sample_of
from featsift.methods.combined.auto.score_tests import ScoreTests
from featsift.methods.filters.calendar import with_date_parts


def kept(data, **params):
    return [int(name[1:]) for name in fit(data, "auto", **params).op.columns]


def holds(found, true):
    """All the true columns, and at most one other, which had the benefit of the doubt."""
    return set(true) <= set(found) and len(found) <= len(true) + 1


def reason(found, column):
    return found.scores.filter(feature=column)["reason"].item()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_it_keeps_the_true_columns_strongest_first_and_scores_them_by_the_r_squared_that_shuffling_costs(rng):
    x, slopes = rng.normal(size=(1000, 20)), np.array([0.5, 2.0, 1.0])
    y = x[:, [3, 9, 15]] @ slopes + rng.normal(size=1000)
    found = fit(table(x, y), "auto")
    ranked = found.scores.filter("kept").sort("rank")
    assert ranked["feature"].to_list() == ["x09", "x15", "x03"]
    # Shuffling an independent column of a linear model adds twice its part of the variance to the squared error.
    np.testing.assert_allclose(ranked["score"], 2 * slopes[[1, 2, 0]] ** 2 / y.var(), rtol=0.25)
    assert found.chosen == {"size": 3}
    assert not found.warnings
    chosen = found.tables["curve"].filter("chosen").row(0, named=True)
    assert (chosen["size"], chosen["inner_score"]) == (3, pytest.approx(1 - 1 / y.var(), abs=0.02))
    assert found.tables["candidates"]["columns"].to_list() == [["x09"], ["x09", "x15"], ["x03", "x09", "x15"]]


def test_an_exactly_linear_target_keeps_its_smallest_effect(rng):
    x = rng.normal(size=(600, 20))
    assert holds(kept(table(x, x[:, :5] @ np.geomspace(3, 0.15, 5)), effort="fast"), range(5))


@pytest.mark.slow
def test_many_effects_that_are_each_too_small_to_prove_are_kept_together(rng):
    x = rng.normal(size=(1000, 80))
    found = np.array(kept(table(x, 0.1 * x[:, :40].sum(axis=1) + rng.normal(size=1000)), effort="fast"))
    assert (found < 40).sum() >= 30
    assert (found >= 40).sum() <= 8


@pytest.mark.parametrize("shape", [(400, 20), (80, 400)])
def test_pure_noise_gives_nothing_and_an_honest_curve(rng, shape):
    found = fit(table(rng.normal(size=shape), np.arange(shape[0]) % 2), "auto", effort="fast")
    assert found.op.columns == []
    assert found.tables["curve"]["inner_score"].max() < 0.08
    assert found.scores["score"].null_count() == shape[1]


def test_with_k_it_keeps_that_many_and_says_which_only_make_up_the_number(rng):
    x = rng.normal(size=(300, 10))
    found = fit(table(x, x[:, 4] + 0.5 * rng.normal(size=300)), "auto", k=3, effort="fast")
    ranked = found.scores.filter("kept").sort("rank")
    assert ranked["feature"][0] == "x04"
    assert ranked["reason"].str.contains("to make up the 3").to_list() == [False, True, True]


def test_exact_and_noisy_copies_go_and_name_their_original(rng):
    x = rng.normal(size=(1000, 8))
    x[:, 2], x[:, 3] = x[:, 0], x[:, 1] + 0.4 * x[:, 3]
    found = fit(table(x, np.sin(2 * x[:, 0]) + x[:, 1] + 0.3 * rng.normal(size=1000)), "auto")
    assert found.op.columns in (["x00", "x01"], ["x01", "x02"])
    assert found.scores.filter(feature="x03")["related"].item() == "x01"


def test_columns_that_only_share_a_factor_with_the_true_ones_go(rng):
    x = rng.normal(size=(800, 40)) + rng.normal(size=(800, 1))
    assert holds(kept(table(x, 0.5 * x[:, :5].sum(axis=1) + rng.normal(size=800)), effort="fast"), range(5))


def test_many_noisy_readings_of_one_cause_are_kept_together(rng):
    cause, x = rng.normal(size=300), rng.normal(size=(300, 24))
    x[:, :20] += cause[:, None]
    found = fit(table(x, cause + 0.3 * rng.normal(size=300)), "auto", effort="fast")
    readings = sum(name < "x20" for name in found.op.columns)
    assert 15 <= readings >= len(found.op.columns) - 1


def test_near_copies_do_not_crowd_out_a_second_signal_and_listed_columns_count(rng):
    strong, weak, spare = rng.normal(size=(3, 300))
    x = np.column_stack([*(strong + 0.05 * rng.normal(size=(4, 300))), weak, spare])
    data = dataset(table(x, 2 * strong + weak + 0.3 * rng.normal(size=300)), columns={"keep": ["x05"]})
    assert kept(data, k=3, effort="fast")[1:] == [4, 5]


@pytest.mark.slow
def test_a_pair_that_acts_only_together_is_found_among_many(rng):
    x = rng.normal(size=(600, 150))
    assert kept(table(x, (x[:, 2] > 0) ^ (x[:, 70] > 0)), effort="fast") == [2, 70]


@pytest.mark.slow
def test_signal_only_in_missingness_is_kept_and_noise_seldom_gets_the_benefit_of_the_doubt(rng):
    found = []
    for _ in range(5):
        x = rng.normal(size=(600, 10))
        x[rng.random(x.shape) < 0.2] = np.nan
        found += kept(table(x, np.isnan(x[:, 6]) + 0.5 * rng.normal(size=600) > 0.5), effort="fast")
    assert found.count(6) == 5
    assert len(found) <= 5 + 3


def test_a_flag_on_four_rows_is_kept_and_idle_flags_are_not(rng):
    x = rng.normal(size=(1500, 10))
    x[:, 2:] = rng.random((1500, 8)) < 0.005
    x[:, 1] = np.arange(1500) < 4
    found = fit(table(x, np.sign(x[:, 0]) * 2 + 5 * x[:, 1] + rng.normal(size=1500)), "auto", effort="fast")
    assert found.op.columns == ["x00", "x01"]


def test_the_residuals_bring_back_a_rare_flag_and_a_pair_but_not_their_copies(rng):
    x = rng.normal(size=(1500, 12))
    x[:, 0] = x[:, 1] = np.arange(1500) < 5
    x[:, 4] += x[:, 2]
    data = dataset(table(x, 4 * x[:, 0] + 0.4 * np.sign(x[:, 2] * x[:, 3]) + rng.normal(size=1500)))
    residuals = -data.target.standardised().values[None]
    tests = ScoreTests(BinnedTable.of(data))
    found = recover(tests, residuals, np.empty(0, dtype=int), np.arange(12))
    assert {column: (set(one.columns), one.rare) for column, one in found.items()} == {
        0: ({0}, True),
        2: ({2, 3}, False),
        3: ({2, 3}, False),
    }


def test_the_p_value_of_a_rare_flag_is_a_close_upper_bound_on_the_exact_one():
    data = dataset(table(np.zeros((1000, 1)), np.arange(1000) < 100))
    residuals = 0.1 - data.target.values[None]
    tests = ScoreTests(BinnedTable.of(data))
    eight_of_twelve = (np.arange(1000) >= 92) & (np.arange(1000) < 104)
    exact = stats.hypergeom.sf(7, 1000, 100, 12)
    assert exact < tests.rare_p_value(eight_of_twelve, residuals) < 20 * exact


def test_a_column_that_marks_only_a_rare_class_is_kept(rng):
    x = rng.normal(size=(1000, 8))
    y = np.where(x[:, 0] + 0.5 * rng.normal(size=1000) > 0, "up", "down")
    y[:10], x[:10, 1] = "rare", x[:10, 1] + 4
    assert kept(table(x, y), effort="fast") == [0, 1]


def test_a_few_huge_target_values_do_not_hide_the_signal(rng):
    x = rng.normal(size=(400, 8))
    y = np.exp(2 * (x[:, 0] + x[:, 1] + rng.normal(size=400)))
    found = fit(table(x, y), "auto", effort="fast")
    assert found.op.columns == ["x00", "x01"]
    assert "ranks" in reason(found, "x00")


def test_columns_that_only_tell_groups_apart_go(rng):
    person = np.repeat(np.arange(40), 20)
    x = rng.normal(size=(40, 10))[person] + 0.1 * rng.normal(size=(800, 10))
    x[:, 0] = rng.normal(size=800)
    frame = table(x, rng.normal(size=40)[person] + x[:, 0])
    assert holds(kept(dataset(frame.with_columns(person=person), columns={"group": "person"}), effort="fast"), [0])
    assert len(kept(frame[rng.permutation(800)], effort="fast")) > 4


def test_two_groups_are_enough_to_find_a_plain_signal(rng):
    x = rng.normal(size=(300, 4))
    frame = table(x, x[:, 0] + rng.normal(size=300)).with_columns(site=np.arange(300) % 2)
    assert kept(dataset(frame, columns={"group": "site"}), effort="fast") == [0]


def test_random_walks_go_under_time_order_where_the_target_does_not_wander(rng):
    walks = rng.normal(size=(900, 11)).cumsum(axis=0)
    x = np.column_stack([rng.normal(size=900), walks[:, 1:]])
    frame = table(x, x[:, 0] + rng.normal(size=900)).with_columns(day=pl.int_range(900))
    assert kept(dataset(frame, columns={"time": "day"}), effort="fast") == [0]


def test_counts_are_judged_against_their_exposure(rng):
    x = rng.normal(size=(800, 6))
    years = np.exp(x[:, 1])
    frame = table(x, rng.poisson(years * np.exp(0.5 * x[:, 0]))).with_columns(years=years)
    assert kept(dataset(frame, task="count", columns={"exposure": "years"}), effort="fast") == [0]


def test_survival_keeps_what_moves_the_hazard_and_not_what_moves_the_censoring(rng):
    x = rng.normal(size=(800, 6))
    death, leaving = rng.exponential(np.exp([x[:, 0] + np.abs(x[:, 1]), 1 + x[:, 2]]))
    frame = table(x).with_columns(days=np.minimum(death, leaving), died=death < leaving)
    assert kept(dataset(frame, target={"time": "days", "event": "died"}), effort="fast") == [0, 1]


def test_several_targets_keep_the_columns_of_each_whatever_their_units(rng):
    x = rng.normal(size=(500, 6))
    noisy = x + 0.5 * rng.normal(size=x.shape)
    frame = table(x).with_columns(a=1e6 * noisy[:, 0], b=1e-3 * noisy[:, 2], c=noisy[:, 4] > 0)
    assert kept(dataset(frame, target=["a", "b", "c"]), effort="fast") == [0, 2, 4]


def test_a_table_too_large_to_fit_whole_is_screened_first(rng, monkeypatch):
    monkeypatch.setattr(narrowing, "MOST_VALUES", 1)
    monkeypatch.setattr(narrowing, "FEWEST_SCREENED", 10)
    x = rng.normal(size=(500, 60))
    found = fit(table(x, x[:, 30] + x[:, 50] ** 2 + 0.5 * rng.normal(size=500)), "auto", effort="fast")
    assert (found.op.columns, found.tables["curve"]["size"].max()) == (["x30", "x50"], 10)


def test_the_sample_keeps_every_row_of_a_rare_class(rng):
    y = np.append(np.full(12, 2), rng.integers(0, 2, 20_000))
    tested, modelled = sample_of(dataset(table(rng.normal(size=(len(y), 2)), y)), 500)
    counts = np.bincount(tested.target.values[modelled])
    assert counts[2] == 12
    assert counts.sum() == pytest.approx(500, rel=0.15)


def test_the_sample_keeps_a_rare_flag(rng):
    x = rng.normal(size=(30_000, 4))
    x[:, 1], x[:, 2] = np.arange(30_000) % 3000 == 7, np.arange(30_000) % 3000 == 8
    assert holds(kept(table(x, x[:, 0] + 5 * x[:, 1] + rng.normal(size=30_000)), sample=500, effort="fast"), [0, 1])


def test_faint_effects_are_tested_on_more_rows_than_the_models_see(rng):
    x = rng.normal(size=(15_000, 16))
    frame = table(x, x[:, 0] + 0.06 * x[:, 1:5].sum(axis=1) + rng.normal(size=15_000))
    assert holds(kept(frame, sample=1000, effort="fast"), range(5))


@pytest.mark.parametrize("dtype", [pl.String, pl.Int64])
def test_a_label_with_many_levels_counts_in_full_and_an_idle_one_goes(rng, dtype):
    seller, idle = rng.integers(0, 400, (2, 2000))
    x = rng.normal(size=(2000, 3))
    frame = table(x, 2 * rng.normal(size=400)[seller] + x[:, 0] + 0.5 * rng.normal(size=2000))
    frame = frame.with_columns(pl.Series("seller", seller).cast(dtype), pl.Series("idle", idle).cast(dtype))
    found = fit(dataset(frame, columns={"known": ["seller"]}), "auto", effort="fast")
    assert found.op.columns == ["seller", "x00"]
    assert found.tables["curve"].filter("chosen")["inner_score"].item() > 0.75


def test_a_slow_cause_stays_although_few_periods_cannot_prove_it(rng):
    season, x = np.sin(np.arange(1200) / 150), rng.normal(size=(1200, 6))
    x[:, 1] = season
    frame = table(x, 3 * season + 0.5 * x[:, 0] + 0.5 * rng.normal(size=1200)).with_columns(day=pl.int_range(1200))
    assert holds(kept(dataset(frame, columns={"time": "day"}), effort="fast"), [0, 1])


@pytest.fixture
def graded(rng):
    """The first four columns explain about 62%, 27%, 7% and 2%."""
    x = rng.normal(size=(600, 8))
    return table(x, x[:, :4] @ [3, 2, 1, 0.5] + 0.6 * rng.normal(size=600))


@pytest.mark.parametrize(
    ("limits", "count"), [({"max_k": 6}, 4), ({"max_k": 2}, 2), ({"tolerance": 0.04}, 3), ({"tolerance": 0.005}, 4)]
)
def test_a_ceiling_or_a_tolerance_keeps_the_best_and_never_fills_up(graded, limits, count):
    assert kept(graded, effort="fast", **limits) == [*range(count)]


@pytest.mark.slow
def test_a_budget_pays_once_for_a_family_and_takes_a_cheap_stand_in(graded, rng):
    frame = graded.with_columns(x07=pl.col("x00") + 0.3 * rng.normal(size=600))
    prices = {"families": {"feed": ["x01", "x02"]}, "costs": {"x00": 5, "feed": 2, "x03": 1, "x07": 0.5}}
    data = dataset(frame, columns=prices)
    found = fit(data, "auto", budget=2.5, effort="fast")
    assert found.op.columns == ["x01", "x02", "x07"]
    assert "budget of 2.5" in reason(found, "x00")
    assert {0.5, 2.5, 8.0} <= set(found.tables["candidates"]["cost"])
    assert kept(data, tolerance=0.12, effort="fast") == [1, 2, 7]


def test_limits_that_cannot_be_met_are_refused(graded):
    with pytest.raises(InputError, match=r"max_k is 1, but the columns listed in columns\.keep already come to 2"):
        fit(dataset(graded, columns={"keep": ["x05", "x06"]}), "auto", max_k=1, effort="fast")
    with pytest.raises(InputError, match="budget needs prices"):
        fit(graded, "auto", budget=1)
    with pytest.raises(InputError, match="cannot go with max_k"):
        fit(graded, "auto", k=2, max_k=3)


def test_the_parts_of_one_date_count_once(rng):
    at = pl.Series(
        [datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=int(h)) for h in rng.integers(0, 9000, 800)]
    )
    x = rng.normal(size=(800, 3))
    y = 3.0 * (at.dt.hour() > 11) + 3.0 * (at.dt.weekday() > 5) + x[:, 0] + 0.4 * x[:, 1] + 0.5 * rng.normal(size=800)
    found = fit(with_date_parts(dataset(table(x, y).with_columns(at=at))), "auto", max_k=2, effort="fast")
    assert found.op.columns == ["at_hour", "at_weekday", "x00"]


def test_the_users_model_drops_what_it_cannot_use_and_takes_what_it_needs(rng):
    x = rng.normal(size=(600, 5))
    x[:, 2] = np.exp(x[:, 3])
    bend = 2 * np.cos(2 * x[:, 1])
    bend -= x @ np.linalg.lstsq(x - x.mean(axis=0), bend)[0]
    frame = table(x, x[:, 0] + bend + x[:, 2] + x[:, 3] + 0.3 * rng.normal(size=600))
    assert 1 in kept(frame, effort="fast")
    assert kept(frame, model=LinearRegression(), effort="fast") == [0, 2, 3]


@pytest.mark.parametrize(
    "splitter",
    [ShuffleSplit(1, random_state=0), ShuffleSplit(random_state=0), TimeSeriesSplit(), RepeatedKFold(random_state=0)],
)
def test_any_splitter_serves(graded, splitter):
    data = dataset(graded)
    data = data.changed(folds=Folds.of(splitter.split(np.arange(600)), 600, 5))
    assert holds(kept(data, effort="fast"), range(4))


def test_every_inner_fold_keeps_the_gap_also_in_a_sample(rng):
    frame = table(rng.normal(size=(3000, 2)), rng.normal(size=3000)).with_columns(day=pl.int_range(3000))
    data, modelled = sample_of(dataset(frame, columns={"time": "day"}, cv={"gap": 200}), 100)
    days = data.rows.index[modelled]
    folds = InnerFolds.of(data, BinnedTable.of(data), modelled, 3).folds
    assert [days[fold.test].min() - days[fold.train].max() >= 200 for fold in folds] == [True] * 3


def test_the_inner_fits_can_travel_to_a_cluster(graded):
    class Pickling:
        pieces = 0

        def map(self, work, items):
            self.pieces += sum(len(serialise((item,)).shared) for item in items)
            return (pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(work))(item))) for item in items)

    data, workers = dataset(graded), Pickling()
    with spreading_over(workers):
        found = fit(data, "auto", effort="fast")
    assert workers.pieces >= 10
    assert found.scores.equals(fit(data, "auto", effort="fast").scores)
