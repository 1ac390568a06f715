"""Numbers at the edge of 64-bit floats give the right result, or a message that names the precision."""

import numpy as np
import polars as pl
import pytest

from featsift import GateError, InputError

RNG = np.random.default_rng(0)
X, NOISE, ERROR = RNG.normal(size=(3, 200))
STEPS = (10 * X).astype(np.int64)
FRAME = pl.DataFrame({"x": X, "noise": NOISE, "y": X + ERROR})
BEST = {"method": "pearson", "k": 1}


@pytest.mark.parametrize("values", [2**60 + 100 + STEPS, -(2**62) + 100 * STEPS, 1e-170 * X, 1e-155 * X])
def test_a_column_that_floats_blur_is_named(values, run):
    with pytest.raises(GateError) as held:
        run(FRAME.with_columns(x=values), {"method": "variance"})
    assert [(warning.code, warning.column) for warning in held.value.manifest.warnings] == [("precision", "x")]


@pytest.mark.parametrize("values", [2**60 + 2**100 * X, 2**60 + 10**9 * STEPS, 1e-140 * X, 1e90 * X])
def test_a_column_that_floats_can_hold_is_found_without_a_warning(values, run):
    manifest = run(FRAME.with_columns(x=values), BEST)
    assert (manifest.selected, manifest.warnings) == (["x"], [])


@pytest.mark.parametrize("values", [2**60 + 100 + STEPS, 1e80 * X, 1e-170 * X])
def test_a_target_that_floats_blur_is_refused(values, run):
    with pytest.raises(InputError, match="precision of 64-bit floats"):
        run(FRAME.with_columns(y=values), BEST)


@pytest.mark.parametrize("unit", [1e-55, 1e55])
def test_a_targets_unit_changes_nothing_within_the_limits(unit, run):
    assert run(FRAME.with_columns(y=unit * pl.col("y")), {"method": "lasso"}, BEST).selected == ["x"]
