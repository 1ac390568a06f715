"""Target statistics against scikit-learn's encoder, and against leaks."""

import numpy as np
import polars as pl
import pytest
from sklearn.preprocessing import TargetEncoder
from support import dataset, table

from featsift.models.target_statistics import TargetStatistics, is_label, label_codes


def rows_of(y, **roles):
    frame = table(np.zeros((len(y), 1)), y).with_columns(**roles)
    return dataset(frame, columns={name: name for name in roles}).rows


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_levels_get_the_best_linear_predictor_of_their_effect(rng):
    codes = rng.integers(0, 400, 3000)
    y = 0.5 * rng.normal(size=400)[codes] + rng.normal(size=3000)
    found = TargetStatistics.of(codes, rows_of(y))
    # The variance within levels is 4 times that between them.
    expected = TargetEncoder(smooth=4.0).fit(codes[:, None], y).transform(codes[:, None])
    np.testing.assert_allclose(found.of_codes(codes) * y.std() + y.mean(), expected, atol=0.1)
    assert found.of_codes(np.array([400, 9000])).tolist() == [[0.0], [0.0]]


@pytest.mark.parametrize("role", ["group", "time"])
def test_a_row_learns_nothing_from_its_own_group_or_period(rng, role):
    codes = np.repeat(np.arange(100), 10)
    y = rng.normal(size=100)[codes] + 0.1 * rng.normal(size=1000)
    assert np.corrcoef(TargetStatistics.of(codes, rows_of(y)).training[:, 0], y)[0, 1] > 0.9
    np.testing.assert_allclose(TargetStatistics.of(codes, rows_of(y, **{role: codes})).training, 0, atol=1e-9)


def test_many_classes_give_three_statistics(rng):
    codes = rng.integers(0, 60, 1200)
    assert TargetStatistics.of(codes, rows_of(np.array(list("abcdefgh"))[codes % 8])).training.shape == (1200, 3)


def test_whole_numbers_are_labels_only_where_their_order_hides_the_effect(rng):
    codes, noise = rng.integers(0, 300, 3000), rng.normal(size=3000)
    assert is_label(codes * 1.0, rows_of(rng.normal(size=300)[codes] + noise))
    assert not is_label(codes * 1.0, rows_of(codes + noise))
    assert not is_label(codes * 1.0, rows_of(noise))


def test_codes_follow_the_sorted_values():
    assert label_codes(pl.Series("^a$", ["b", None, "a", "b"])).tolist() == [2, 0, 1, 2]
    assert label_codes(pl.Series([10.0, np.nan, 9.0])).tolist() == [2, 0, 1]
