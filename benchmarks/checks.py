"""How often the checks of new data cry wolf, and how small a change they see. Run: python benchmarks/checks.py"""

import numpy as np
import polars as pl

from featsift.replay.drift import compare
from featsift.replay.reference import Sample, make_reference


def levels(rng, rows, weights):
    names = pl.Series([f"level {index}" for index in range(len(weights))])
    return names.gather(rng.choice(len(weights), rows, p=weights / weights.sum()))


KINDS = [
    lambda rng, rows: rng.normal(size=rows),
    lambda rng, rows: rng.lognormal(3, 2.5, rows).round(2),
    lambda rng, rows: rng.pareto(1, rows) * (rng.random(rows) < 0.1),
    lambda rng, rows: rng.poisson(0.7, rows),
    lambda rng, rows: rng.random(rows) < 0.003,
    lambda rng, rows: np.where(rng.random(rows) < 0.02, np.nan, rng.random(rows)),
    lambda rng, rows: levels(rng, rows, np.array([70, 28, 1.5, 0.4, 0.1])),
    lambda rng, rows: levels(rng, rows, 1 / np.arange(1, 601)),
    lambda rng, rows: levels(rng, rows, np.ones(300)),
    lambda rng, rows: levels(rng, rows, 1 / np.arange(1, 5001) ** 0.8),
]


def draw(rng, rows, columns):
    """Rows of one unchanging population: skewed amounts, rare flags, gaps, rare levels and text with many levels."""
    return pl.DataFrame({f"c{index}": KINDS[index % len(KINDS)](rng, rows) for index in range(columns)})


def sampled(frame):
    sample = Sample(frame.columns, frame.height)
    sample.add(frame)
    return sample.frame()


def findings(training, new):
    return list(compare(make_reference(sampled(training), training.columns), sampled(new), "training"))


def false_alarms(rng, training_rows, new_rows, columns, repeats):
    return sum(bool(findings(draw(rng, training_rows, columns), draw(rng, new_rows, columns))) for _ in range(repeats))


def shifts_seen(rng, new_rows, shift, repeats):
    """One normal column of 10 moves by `shift` standard deviations."""
    moved = pl.col("c0") + shift
    return sum(bool(findings(draw(rng, 5000, 10), draw(rng, new_rows, 10).with_columns(moved))) for _ in range(repeats))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("| columns | training rows | new rows | tables with a warning |\n|--:|--:|--:|--:|")
    for columns, training_rows, new_rows, repeats in [
        *((10, old, new, 300) for old in (30, 500, 10_000) for new in (30, 500, 10_000)),
        *((10, old, new, 3) for old, new in ((30, 10**6), (10**6, 30), (10**6, 10**6))),
        *((1000, old, new, 3) for old in (30, 500, 10_000) for new in (30, 10_000)),
    ]:
        raised = false_alarms(rng, training_rows, new_rows, columns, repeats)
        print(f"| {columns:,} | {training_rows:,} | {new_rows:,} | {raised} of {repeats} |", flush=True)
    print("\n| new rows | shift | tables with a warning |\n|--:|--:|--:|")
    for new_rows, shift in (30, 1), (30, 1.5), (300, 0.3), (300, 0.5), (10_000, 0.1), (10_000, 0.3):
        print(f"| {new_rows:,} | {shift} | {shifts_seen(rng, new_rows, shift, 40)} of 40 |", flush=True)
