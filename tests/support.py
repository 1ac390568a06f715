"""Tables and shortcuts that many tests share."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from featsift.pipeline.load import describe, in_memory
from featsift.pipeline.validate import validate_table
from featsift.schemas.manifest import location_of
from featsift.spec.read import check_spec


def table(x, y=None):
    """Columns x00, x01, ..., whose order by name is their order in `x`, and the target y."""
    digits = max(2, len(str(x.shape[1] - 1)))
    frame = pl.DataFrame(np.asarray(x), schema=[f"x{index:0{digits}d}" for index in range(x.shape[1])], orient="row")
    return frame if y is None else frame.with_columns(y=pl.Series(np.asarray(y)))


def dataset(frame, **spec):
    """The frame as a first step would see it. The target is `y` where there is one."""
    checked = check_spec({"input": "memory", "target": "y" if "y" in frame.columns else None, **spec})
    return validate_table(describe(checked, in_memory(frame, checked), None, "test", datetime.now(UTC))).data


def method(name, **params):
    return check_spec({"input": "memory", "target": "y", "steps": [{"method": name, **params}]}).steps[0]


def fit(data, name, **params):
    """Fit one method on a frame or a dataset. The score table's rows are sorted by name."""
    return method(name, **params).fit(dataset(data) if isinstance(data, pl.DataFrame) else data)


def folds(data):
    """The dataset's folds, as scikit-learn takes them."""
    return [data.folds.indices(split) for split in data.splits]


def artifact(manifest, name, step=None):
    """One of the run's tables, or of the step at that index."""
    artifacts = manifest.artifacts if step is None else manifest.steps[step].artifacts
    return pl.read_parquet(Path(location_of(manifest)).parent / artifacts[name].path)


# What a spec must say to read each kind of `messy` table.
TARGET_SPECS = {
    "regression": {"target": "y"},
    "classification": {"target": "y"},
    "count": {"target": "y", "task": "count", "columns": {"exposure": "years"}},
    "survival": {"target": {"time": "y", "event": "event"}},
    "several": {"target": ["y", "passed"]},
}


def messy(task, rows=160, seed=0, classes=3):
    """`strong`, `weak` and `colour` give y. The rest is a near copy, noise, a constant and an empty column."""
    rng = np.random.default_rng(seed)
    strong, weak, noise, other = rng.normal(size=(4, rows))
    colour = rng.choice(["red", "green", "blue"], rows)
    signal = 3 * strong + 1.5 * weak + 3 * (colour == "red") + 0.5 * rng.normal(size=rows)
    labels = np.array(["low", "mid", "top"])[np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))]
    return pl.DataFrame(
        {
            "weak": pl.Series(np.where(rng.random(rows) < 0.08, np.nan, weak)).fill_nan(None),
            "strong": strong,
            "echo": noise + 0.05 * rng.normal(size=rows),
            "colour": colour,
            "noise": noise,
            "gappy": np.where(rng.random(rows) < 0.3, np.nan, other),
            "shape": pl.Series(rng.choice(["round", "square", ""], rows)).replace("", None),
            "count": rng.poisson(2, rows),
            "flat": np.full(rows, 0.1),
            "void": np.full(rows, np.nan),
            **({"y": labels} if task == "classification" else _targets(task, signal, rng)),
        }
    )


def _targets(task, signal, rng):
    followed, rate = rng.uniform(0.5, 2, len(signal)), np.exp(signal / 4)
    if task == "count":
        return {"y": rng.poisson(2 * followed * rate), "years": followed}
    if task == "survival":
        lasts = rng.exponential(1 / rate**2)
        return {"y": np.minimum(lasts, followed), "event": lasts < followed}
    return {"y": signal, "passed": signal + rng.normal(size=len(signal)) > 1} if task == "several" else {"y": signal}
