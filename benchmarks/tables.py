"""Generated tables with planted truth: the columns that give the target have names that start with `true`."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

CHUNK_ROWS = 100_000


def linear(rng, rows, width, planted):
    """Columns that share one factor. A tenth of them are near copies of columns that do not matter."""
    x = rng.normal(size=(rows, width)) + 0.5 * rng.normal(size=(rows, 1))
    copies = width // 10
    x[:, -copies:] = x[:, -2 * copies : -copies] + 0.1 * rng.normal(size=(rows, copies))
    y = x[:, :planted] @ (np.linspace(1, 0.5, planted) * np.resize([1, -1], planted)) + rng.normal(size=rows)
    return named(x, planted).with_columns(y=y)


def two_classes(rng, rows, width, planted):
    return linear(rng, rows, width, planted).with_columns(y=(pl.col("y") + rng.logistic(size=rows) > 0).cast(pl.Int64))


def independent(rng, rows, width, planted):
    """Two classes from unrelated columns. On `two_classes`, liblinear takes many minutes."""
    x = rng.normal(size=(rows, width))
    y = x[:, :planted] @ np.linspace(1, 0.5, planted) + rng.logistic(size=rows) > 0
    return named(x, planted).with_columns(y=y.astype(int))


def messy(rng, rows, width, planted):
    """5% of the numbers are missing, and 20 of the columns are text with 10 levels each."""
    frame = linear(rng, rows, width - 20, planted)
    levels = np.array([f"level {number}" for number in range(10)])
    text = {f"text{number:02d}": levels[rng.integers(10, size=rows)] for number in range(19)}
    code = rng.integers(10, size=rows)
    holed = [column.scatter(np.flatnonzero(rng.random(rows) < 0.05), None) for column in frame.drop("y")]
    return pl.DataFrame(holed).with_columns(**text, true_text=levels[code], y=frame["y"] + code % 2)


def madelon(rng, rows, width, planted):
    """Madelon's recipe: clusters on the corners of a 5-cube, and 15 combinations of its axes."""
    from sklearn.datasets import make_classification

    x, y = make_classification(
        rows,
        width,
        n_informative=5,
        n_redundant=planted - 5,
        n_clusters_per_class=16,
        class_sep=2,
        shuffle=False,
        random_state=int(rng.integers(2**31)),
    )
    return named(x, planted).with_columns(y=y)[rng.permutation(rows)]


def neighbours(rng, rows, width, planted, outputs=1):
    """Neighbouring columns correlate at 0.5, and the planted ones are evenly spaced. Also gives their weighted sums.

    The weights are from 0.3 to 1 in size for one output, and normal with a spread of 0.5 for several.
    """
    x = np.asfortranarray(rng.normal(size=(rows, width)))
    for column in range(1, width):
        x[:, column] = 0.5 * x[:, column - 1] + 0.75**0.5 * x[:, column]
    true = np.arange(planted) * (width // planted)
    weights = (np.linspace(1, 0.3, planted) * np.resize([1, -1], planted))[:, None]
    if outputs > 1:
        # The same in every chunk of a table.
        weights = 0.5 * np.random.default_rng(outputs).normal(size=(planted, outputs))
    names = [f"{'true' if column in true else 'x'}{column:05d}" for column in range(width)]
    return pl.DataFrame(x, names, orient="row"), np.squeeze(x[:, true] @ weights)


def gaussian(rng, rows, width, planted):
    frame, signal = neighbours(rng, rows, width, planted)
    return frame.with_columns(y=signal + rng.normal(size=rows))


def binomial(rng, rows, width, planted):
    frame, signal = neighbours(rng, rows, width, planted)
    return frame.with_columns(y=(signal + rng.logistic(size=rows) > 0).astype(int))


def multinomial(rng, rows, width, planted):
    frame, signal = neighbours(rng, rows, width, planted, outputs=10)
    return frame.with_columns(y=(signal + rng.gumbel(size=signal.shape)).argmax(axis=1))


def poisson(rng, rows, width, planted):
    frame, signal = neighbours(rng, rows, width, planted)
    return frame.with_columns(y=rng.poisson(np.exp(signal / 3)))


def cox(rng, rows, width, planted):
    """Times are rounded, so that many are tied, and about a third of them are censored."""
    frame, signal = neighbours(rng, rows, width, planted)
    death, end = rng.exponential(np.exp(-signal / 2)), rng.exponential(3, size=rows)
    return frame.with_columns(y=np.ceil(100 * np.minimum(death, end)), event=(death <= end).astype(int))


def ten_rows_a_class(rng, rows, width, planted):
    """The planted columns have a mean for each class."""
    y = rng.permutation(rows) // 10
    x = rng.normal(size=(rows, width))
    x[:, :planted] += rng.normal(size=(rows // 10, planted))[y]
    return named(x, planted).with_columns(y=np.char.add("class ", y.astype(str)))


def three_classes(rng, rows, width, planted, classes=3):
    frame, signal = neighbours(rng, rows, width, planted, outputs=classes)
    return frame.with_columns(
        y=np.char.add("class ", (2 * signal + rng.gumbel(size=signal.shape)).argmax(axis=1).astype(str))
    )


def thirty_classes(rng, rows, width, planted):
    return three_classes(rng, rows, width, planted, classes=30)


def alleles(rng, rows, width, planted):
    x = rng.binomial(2, 0.4, size=(rows, width))
    return named(x, planted).with_columns(y=x[:, :planted].sum(axis=1) + rng.normal(size=rows))


def genotypes(rng, rows, width, planted):
    """The same table as `alleles`, in words."""
    return alleles(rng, rows, width, planted).with_columns(
        pl.exclude("y").replace_strict([0, 1, 2], ["AA", "AB", "BB"])
    )


def own_keys(rng, rows, width, planted):
    """Each row also has a key that no other row has."""
    frame = gaussian(rng, rows, width, planted)
    return frame.with_columns(
        pl.Series(f"key{row}", [1]).extend_constant(None, rows - 1).shift(row) for row in range(rows)
    )


def named(x, planted):
    return pl.DataFrame(
        x, [f"{'true' if index < planted else 'x'}{index:05d}" for index in range(x.shape[1])], orient="row"
    )


def write(path):
    """The file's name says what it holds: KIND-ROWS-COLUMNS-PLANTED, then .parquet, .csv or .jsonl."""
    kind, *sizes = path.stem.split("-")
    rows, width, planted = map(int, sizes)
    make = globals()[kind]
    rng = np.random.default_rng(0)
    chunks = (make(rng, min(CHUNK_ROWS, rows - start), width, planted) for start in range(0, rows, CHUNK_ROWS))
    draft, first = path.with_suffix(".draft"), next(chunks)
    if path.suffix == ".csv":
        pl.concat([first, *chunks]).write_csv(draft, float_precision=6)
    elif path.suffix == ".jsonl":
        rows = ({key: value for key, value in row.items() if value is not None} for row in first.iter_rows(named=True))
        draft.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    else:
        with pq.ParquetWriter(draft, first.to_arrow().schema, compression="zstd", use_dictionary=False) as writer:
            writer.write_table(first.to_arrow())
            for chunk in chunks:
                writer.write_table(chunk.to_arrow())
    draft.replace(path)


def fold_numbers(frame, family):
    """The folds that featsift makes, from 1. On other folds, two selections from a short table differ by luck."""
    from sklearn.model_selection import KFold, StratifiedKFold

    strata = {"poisson": frame["y"] > 0, "cox": frame.get_column("event", default=None)}.get(family, frame["y"])
    splitter = (KFold if family == "gaussian" else StratifiedKFold)(5, shuffle=True, random_state=0)
    numbers = np.zeros(frame.height)
    for number, (_, held_out) in enumerate(splitter.split(numbers, strata.to_numpy()), 1):
        numbers[held_out] = number
    return numbers


def write_doubles(path):
    """The Parquet table of the same name as raw doubles, a column at a time, which is what R reads fastest."""
    frame = pl.read_parquet(path.with_suffix(".parquet"))
    frame = frame.with_columns(fold=fold_numbers(frame, family=path.name.split("-")[0]))
    Path(f"{path}.names").write_text("".join(f"{name}\n" for name in frame.columns))
    frame.cast(pl.Float64).to_numpy(order="fortran").T.tofile(path)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    (write_doubles if path.suffix == ".doubles" else write)(path)
