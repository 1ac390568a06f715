"""How often validation has something to say of generated tables that have nothing wrong with them.

python benchmarks/false_alarms.py [TABLES] [FIRST_SEED]
"""

import sys
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import polars as pl

from featsift.pipeline.load import describe, in_memory
from featsift.pipeline.validate import validate_table
from featsift.spec.read import check_spec
from featsift.validation.findings.proxies import find_proxies

# Each makes a column from a generator and `z`, which is standard normal and may be shared in part with other columns.
COLUMNS = {
    "normal": lambda rng, z: z * 10 ** rng.uniform(-2, 3) + rng.choice([0, 100]),
    "age": lambda rng, z: np.clip(np.round(45 + 15 * z), 18, 99).astype(int),
    "skewed": lambda rng, z: np.round(np.exp(3 + rng.uniform(0.5, 2.5) * z), 2),
    "pareto": lambda rng, z: 1 + rng.pareto(rng.uniform(1, 3), len(z)),
    "heavy both ways": lambda rng, z: rng.standard_t(rng.choice([1, 2, 3]), len(z)),
    "mostly zero": lambda rng, z: np.exp(4 + rng.uniform(0.1, 1.5) * z) * (rng.random(len(z)) < rng.uniform(0.02, 0.6)),
    "count": lambda rng, z: rng.poisson(np.exp(rng.uniform(-2, 3) + rng.uniform(0, 1.3) * z)),
    "capped": lambda rng, z: np.minimum(np.round(np.exp(5.5 + z)), 999),
    "price list": lambda rng, z: rng.choice([4.99, 9.99, 19.99, 49.99, 99.99], len(z)),
    "flag": lambda rng, z: (z > rng.uniform(-1, 1)).astype(int),
    "rare flag": lambda rng, z: (z > rng.uniform(1.8, 3)).astype(int),
    "rating": lambda rng, z: np.digitize(z, np.sort(rng.normal(size=rng.integers(2, 10)))) + rng.integers(-1, 2),
    "category": lambda rng, z: rng.choice(list("abcdefghijkl"), len(z), p=rng.dirichlet(np.ones(12))),
    "with gaps": lambda rng, z: np.where(rng.random(len(z)) < rng.uniform(0.02, 0.7), np.nan, z),
}
MIXES = {
    "mixed": list(COLUMNS),
    "amounts": ["skewed", "pareto", "heavy both ways", "mostly zero"],
    "counts": ["count"],
    "flags": ["flag", "rare flag"],
    "survey": ["rating", "flag", "category"],
}
# The least and the most rows, and the same for columns.
SHAPES = {"ordinary": (200, 3000, 3, 30), "few rows": (20, 80, 3, 20), "many columns": (30, 200, 100, 600)}
TARGETS = (
    "number",
    "amount",
    "two classes",
    "rare class",
    "numbered classes",
    "rating",
    "count",
    "survival",
    "several",
)
ORDERS = ("shuffled", "shuffled", "by target", "by a feature", "by two features")


def clean_table(seed):
    """A table, the spec's keys for it, and a few words on its kind. `private`, `day` and `customer` are noise."""
    rng = np.random.default_rng(seed)
    shape = rng.choice(list(SHAPES), p=[0.7, 0.2, 0.1])
    mix, target, order = (str(rng.choice(list(options))) for options in (MIXES, TARGETS, ORDERS))
    rows, width = (int(np.exp(rng.uniform(*np.log(span)))) for span in np.reshape(SHAPES[shape], (2, 2)))
    shared = rng.choice([0, 0.3, 0.6])
    z = np.sqrt(shared) * rng.normal(size=rows) + np.sqrt(1 - shared) * rng.normal(size=(width, rows))
    frame = pl.DataFrame({f"x{at:03d}": COLUMNS[rng.choice(MIXES[mix])](rng, own) for at, own in enumerate(z)})
    true = frame[:, :3].fill_nan(None).select(pl.all().rank()).fill_null(rows / 2).to_numpy()
    signal = (true - true.mean(axis=0)) @ rng.uniform([1, -1, -1], [2, 1, 1])
    signal = signal / (signal.std() or 1) + rng.uniform(0.3, 1.5) * rng.normal(size=rows)
    outcome, spec = _target(rng, target, signal / signal.std())
    private = rng.choice(["f", "m"], rows) if seed % 2 else rng.integers(18, 80, rows)
    frame = frame.with_columns(**outcome, private=private)
    if seed % 3 == 0:
        frame = frame.with_columns(day=np.datetime64("2020-01-01") + rng.integers(0, 1000, rows))
    if seed % 5 == 0:
        frame = frame.with_columns(customer=rng.integers(0, rows // 4, rows))
    keys = {"by target": ["y"], "by a feature": ["x000"], "by two features": ["x001", "x000"]}.get(order)
    spec |= {"columns": {"protected": ["private"]}}
    return frame.sort(keys, maintain_order=True) if keys else frame, spec, f"{shape}, {mix}, {target}, {order}"


def _target(rng, kind, signal):
    """Every class has at least 5 rows, since a smaller one is rightly warned of."""
    rows = len(signal)
    rank = np.argsort(np.argsort(signal))
    if kind == "survival":
        time, end = np.exp(-signal) * rng.exponential(size=rows), rng.exponential(2, rows)
        return {"y": np.minimum(time, end), "event": time <= end}, {"target": {"time": "y", "event": "event"}}
    if kind == "several":
        return {"y": signal, "other": rng.permutation(rank) % 2}, {"target": ["y", "other"]}
    classes = int(rng.integers(3, min(rows // 5, 20) + 1))
    y = {
        "number": signal,
        "amount": np.round(np.exp(5 + 1.5 * signal), 2),
        "two classes": np.where(rank < rows // 2, "no", "yes"),
        "rare class": (rank >= rows - max(5, rows // 30)).astype(int),
        "numbered classes": rng.permutation(classes)[rank * classes // rows],
        "rating": 1 + rank * min(classes, 7) // rows,
        "count": rng.poisson(np.exp(signal * 0.7)),
    }[kind]
    return {"y": y}, {"target": "y", **({"task": "count"} if kind == "count" else {})}


def findings_of(frame, **keys):
    """All that validation says of the table, with the proxies that there would be if every column were kept."""
    spec = check_spec({"input": "memory", **keys})
    validated = validate_table(describe(spec, in_memory(frame, spec), None, "benchmark", datetime.now(UTC)))
    found = [*validated.builder.warnings, *find_proxies(validated.data, spec, validated.data.columns)]
    # Reading ratings as numbers is no alarm.
    return [finding for finding in found if finding.code != "task_settled"]


def main(tables=600, first=0):
    codes, warned, asked = Counter(), 0, 0
    for seed in range(first, first + tables):
        frame, spec, kind = clean_table(seed)
        # Far values matter only to steps such as the lasso, so every other table has that in place of the default.
        found = findings_of(frame, **spec, steps=[{"method": "lasso"}] if seed // 2 % 2 else None)
        codes.update({warning.code for warning in found})
        warned += bool(found)
        asked += any(finding.kind == "question" for finding in found)
        for warning in found[:1]:
            print(f"seed {seed} ({frame.height} x {frame.width}; {kind}): {warning.code}: {warning.message[:150]}")
    print(f"{warned} of {tables} tables got a finding, and {asked} a question:", dict(codes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
