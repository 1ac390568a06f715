import numpy as np
import polars as pl
import pytest
from support import dataset, fit, messy

from featsift import InputError

# Good and bad loans for each status of the checking account, in Hofmann's German credit data.
CHECKING = {"<0": (139, 135), "0<=X<200": (164, 105), ">=200": (49, 14), None: (348, 46)}


def test_the_german_credit_datas_checking_status_has_its_published_value():
    counts = [(level, bad, size) for level, sizes in CHECKING.items() for bad, size in enumerate(sizes)]
    frame = pl.DataFrame(counts, ["status", "y", "size"], orient="row")
    rows = frame[np.repeat(np.arange(8), frame["size"])].drop("size")
    for data in dataset(rows), dataset(frame, task="classification", columns={"weight": "size"}):
        found = fit(data, "information_value", threshold=0.02)
        assert found.scores["score"].item() == pytest.approx(0.666, abs=5e-4)
        gaps = found.tables["weights_of_evidence"].filter(bin="(missing)").row(0, named=True)
        assert (gaps["first_class"], gaps["second_class"]) == pytest.approx((348, 46))
        assert gaps["weight_of_evidence"] == pytest.approx(np.log(348 / 700 / (46 / 300)))


def test_a_numbers_bins_are_named_by_their_edges_and_a_pure_bin_stays_finite():
    x = np.concatenate([np.zeros(60), np.arange(1, 31), np.full(10, np.nan)])
    found = fit(pl.DataFrame({"x": x, "y": ~(x < 20)}), "information_value", k=1, bins=5)
    bins = found.tables["weights_of_evidence"]
    assert bins["bin"].to_list() == ["0", "[1, 13)", "[13, inf)", "(missing)"]
    assert np.isfinite(bins["weight_of_evidence"].to_numpy()).all()
    assert bins["information_value"].sum() == pytest.approx(found.scores["score"].item())


def test_more_than_two_classes_are_refused():
    with pytest.raises(InputError, match="two classes"):
        fit(messy("classification"), "information_value", k=1)
