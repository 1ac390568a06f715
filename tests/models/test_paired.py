import numpy as np
import pytest
import scipy.stats
import statsmodels.api as sm

from featsift.dataset.rows import Rows
from featsift.scoring.paired import Pairing


def test_independent_rows_give_the_paired_t_interval():
    amounts = np.random.default_rng(0).normal(size=50)
    found = Pairing.of(Rows(np.arange(50))).difference(amounts)
    assert (found.low, found.high) == pytest.approx(tuple(scipy.stats.ttest_1samp(amounts, 0).confidence_interval()))


def test_weighted_groups_give_the_cluster_robust_error():
    rng = np.random.default_rng(0)
    groups, weights = rng.integers(0, 12, 200), rng.uniform(0.5, 2, 200)
    amounts = rng.normal(size=12)[groups] + rng.normal(size=200)
    theirs = sm.WLS(amounts, np.ones(200), weights).fit(cov_type="cluster", cov_kwds={"groups": groups})
    found = Pairing.of(Rows(np.arange(200), weights=weights, groups=groups)).difference(amounts)
    assert (found.value, found.standard_error) == pytest.approx((theirs.params[0], theirs.bse[0]))


def test_the_interval_covers_the_mean_of_a_series_that_drifts():
    rng, rows = np.random.default_rng(0), np.arange(900)
    series = [np.convolve(rng.normal(size=929), np.ones(30), "valid") for _ in range(200)]
    in_time, shuffled = Pairing.of(Rows(rows, time=rows)), Pairing.of(Rows(rows))
    covered = [np.mean([abs(pairing.difference(one).z) < 1.96 for one in series]) for pairing in (in_time, shuffled)]
    assert covered[0] > 0.9 > 0.5 > covered[1]


def test_the_jackknife_of_a_mean_is_its_usual_error():
    amounts = np.random.default_rng(0).normal(size=200)
    blocks = Pairing.of(Rows(np.arange(200), groups=np.arange(200) // 5)).in_blocks(20)
    assert (blocks.clusters.reshape(-1, 5) == blocks.clusters[::5, None]).all()
    without = np.array([amounts[blocks.clusters != block].mean() for block in range(20)])
    assert blocks.jackknife(amounts.mean(), without).noise == pytest.approx(blocks.difference(amounts).noise)
