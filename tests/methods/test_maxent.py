import numpy as np
import polars as pl
import pytest
from support import dataset, fit, table


@pytest.mark.parametrize("classes", [2, 3])
def test_unpenalised_the_model_expects_each_function_as_often_as_the_data_has_it(classes):
    rng = np.random.default_rng(0)
    size, colour = rng.normal(size=600), rng.choice(["red", "blue"], 600)
    y = np.digitize(size + (colour == "red") + 2 * rng.normal(size=600), [0, 1][: classes - 1])
    frame = pl.DataFrame({"size": np.where(np.arange(600) % 9, size, np.nan), "colour": colour, "y": y})
    functions = fit(frame, "maxent", C=1e12, bins=3).tables["functions"]
    assert functions.height == (3 + 1 + 2) * classes
    red = functions.filter(pl.col("class") == "1", bin="red")
    assert red["empirical"].item() == pytest.approx(np.mean((colour == "red") & (y == 1)))
    np.testing.assert_allclose(functions["expected"], functions["empirical"], atol=1e-8)
    penalised = fit(frame, "maxent", C=0.05, bins=3).tables["functions"]
    assert (penalised["expected"] - penalised["empirical"]).abs().max() == pytest.approx(1 / (0.05 * 600), rel=1e-4)


def test_it_finds_a_u_shape_that_logistic_misses():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(800, 8))
    data = dataset(table(x, np.abs(x[:, 5]) + 0.4 * rng.normal(size=800) > 0.8))
    ranked = fit(data, "maxent").scores.sort("rank")
    assert ranked["feature"][0] == "x05"
    assert ranked["score"][0] > 10 * ranked["score"][1]
    assert "x05" not in fit(data, "logistic").op.columns
