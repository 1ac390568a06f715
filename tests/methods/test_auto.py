import numpy as np
import polars as pl
from support import dataset, fit, table


def test_it_finds_an_interaction_that_the_linear_contenders_lose_on_early():
    x = np.random.default_rng(0).normal(size=(500, 12))
    found = fit(table(x, (x[:, 2] > 0) ^ (x[:, 7] > 0)), "auto", k=2, effort="fast")
    assert found.op.columns == ["x02", "x07"]
    rounds = dict(found.tables["leaderboard"]["candidate", "rounds"].iter_rows())
    assert rounds["univariate"] < rounds["forest"]


def test_without_k_it_keeps_the_fewest_that_do_as_well_and_a_tie_goes_to_the_simplest():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 30))
    frame = table(x, x[:, [3, 9, 20]].sum(axis=1) + 0.5 * rng.normal(size=200))
    found = fit(frame, "auto", effort="fast")
    assert (found.op.columns, found.chosen["k"]) == (["x03", "x09", "x20"], 3)
    curve = found.tables["curve"]
    best = curve.sort("inner_score").row(-1, named=True)
    assert curve.filter(pl.col("inner_score") >= best["inner_score"] - best["standard_error"])["size"].min() == 3
    assert fit(frame, "auto", k=3, effort="fast").tables["leaderboard"].filter("chosen")["candidate"][0] == "univariate"


def test_inner_scores_are_chance_on_noise_because_each_round_ranks_afresh():
    x = np.random.default_rng(0).normal(size=(100, 400))
    board = fit(table(x, np.arange(100) % 2), "auto", k=10, effort="fast").tables["leaderboard"]
    assert board["inner_score"].mean() < 0.62


def test_near_copies_do_not_crowd_out_a_second_signal_and_kept_columns_count():
    rng = np.random.default_rng(0)
    strong, weak, spare = rng.normal(size=(3, 300))
    x = np.column_stack([*(strong + 0.05 * rng.normal(size=(4, 300))), weak, spare])
    data = dataset(table(x, 2 * strong + weak + 0.3 * rng.normal(size=300)), columns={"keep": ["x05"]})
    assert fit(data, "auto", k=3, effort="fast").op.columns[1:] == ["x04", "x05"]
