"""A column with many levels is not lost by linear steps and filters, and its rare levels are never named."""

import numpy as np
import polars as pl
import pytest
from support import dataset, fit

from featsift.methods.registry import METHODS

RNG = np.random.default_rng(0)
SELLER, WEAK = RNG.integers(0, 600, 3000), RNG.normal(size=3000)
SIGNAL = RNG.normal(size=600)[SELLER] + 0.5 * WEAK + 0.3 * RNG.normal(size=3000)
FRAME = pl.DataFrame(
    {
        "seller": [f"s{code}@example.com" for code in SELLER],
        "buyer": [f"b{code}@example.com" for code in RNG.integers(0, 600, 3000)],
        "weak": WEAK,
    }
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "classes"),
    [
        *((name, 0) for name in ("lasso", "ridge", "pearson", "anova", "spearman", "mrmr")),
        *((name, 2) for name in ("chi2", "information_value", "jmi", "maxent")),
        ("logistic", 4),
    ],
)
def test_all_the_levels_count_and_noise_gains_nothing(name, classes):
    y = np.digitize(SIGNAL, np.quantile(SIGNAL, np.arange(1, classes) / classes)) if classes else SIGNAL
    found = fit(dataset(FRAME.with_columns(y=y), columns={"known": ["seller"]}), name, k=1)
    assert found.op.columns == ["seller"]
    assert [one.columns for one in found.warnings if one.code == "many_levels"] == [["seller"]]


@pytest.mark.parametrize("name", ["ridge", "information_value", "maxent", "pca"])
def test_no_table_names_a_rare_level_of_a_column_with_many(name):
    contact = np.where(SELLER % 2 == 0, "none given", [f"{code % 80}@example.com" for code in SELLER])
    frame = pl.DataFrame({"contact": contact, "y": (SELLER % 2 == 0) ^ (WEAK > 1)})
    found = fit(dataset(frame), name, **METHODS[name].example)
    text = "".join(table.write_csv() for table in (found.scores, *found.tables.values()))
    assert "none given" in text
    assert "@" not in text
