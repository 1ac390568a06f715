"""Compare `auto` with its alternatives on ordinary tables padded with decoys, and print Markdown tables.

A selector sees only the training rows, and is not told how many columns to keep. LightGBM is then fitted on its
columns and scored on the other rows: by R squared for a number, and by the share of the log loss explained for classes.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
from sklearn.metrics import d2_log_loss_score, r2_score
from sklearn.model_selection import KFold, StratifiedKFold

import featsift

FEWEST_DECOYS = 40
MOST_TRAINING_ROWS = 4000
JUDGE = {"num_leaves": 15, "max_bin": 63, "lambda_l2": 1, "num_threads": 1, "verbose": -1}


@dataclass(frozen=True)
class Problem:
    frame: pl.DataFrame  # the real columns, then the decoys
    real: int
    x: np.ndarray  # the same, with text as codes
    y: np.ndarray
    classes: int
    train: np.ndarray
    test: np.ndarray

    @staticmethod
    def of(table, seed):
        rng, features, target = np.random.default_rng(seed), table.drop("target"), table["target"]
        frame = features.with_columns(decoys(features, rng))
        x = frame.with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float64).to_numpy()
        train, test = np.split(rng.permutation(len(table)), [min(2 * len(table) // 3, MOST_TRAINING_ROWS)])
        if target.dtype != pl.String:
            return Problem(frame, features.width, x, target.to_numpy(), 0, train, test)
        labels, y = np.unique(target.to_numpy(), return_inverse=True)
        return Problem(frame, features.width, x, y, len(labels), train, test)

    def judge(self, columns, train, test):
        """The score on `test`, and each column's gain. A fifth of `train` says when to stop adding trees."""
        if not len(columns):
            return 0.0, np.zeros(0)
        x, (stopping, fitting) = self.x[:, columns], np.split(train, [len(train) // 5])
        text = [index for index, column in enumerate(columns) if self.frame.dtypes[column] == pl.String]
        objectives = {0: {"objective": "l2"}, 2: {"objective": "binary"}}
        objective = objectives.get(self.classes, {"objective": "multiclass", "num_class": self.classes})
        rows = lightgbm.Dataset(x[fitting], self.y[fitting], categorical_feature=text)
        watched, stop = rows.create_valid(x[stopping], self.y[stopping]), lightgbm.early_stopping(15, verbose=False)
        model = lightgbm.train(JUDGE | objective, rows, 400, [watched], callbacks=[stop])
        truth, predicted = self.y[test], model.predict(x[test])
        score = (
            d2_log_loss_score(truth, predicted, labels=range(self.classes))
            if self.classes
            else r2_score(truth, predicted)
        )
        return score, model.feature_importance("gain")


def decoys(features, rng):
    """Half are a real column with its rows shuffled. Half are a real number plus noise of its own spread."""
    numbers = [one for one in features if one.dtype.is_numeric() and one.n_unique() > 2]
    for index in range(max(FEWEST_DECOYS, features.width)):
        if numbers and index % 2:
            original = numbers[rng.integers(len(numbers))].cast(pl.Float64)
            decoy = original + rng.normal(0, original.std(), len(features))
        else:
            decoy = features.to_series(int(rng.integers(features.width)))[rng.permutation(len(features))]
        yield decoy.alias(f"decoy {index}")


def all_columns(problem):
    return np.arange(problem.frame.width)


def real_columns(problem):
    return np.arange(problem.real)


def lightgbm_rfe(problem):
    """Drops the quarter with the least gain again and again, and keeps the fewest within one standard error."""
    rows, splitter = problem.train, (StratifiedKFold if problem.classes else KFold)(5)
    folds = [(rows[train], rows[test]) for train, test in splitter.split(rows, problem.y[rows])]
    columns, tried, scores = all_columns(problem), [], []
    while len(columns):
        fits = [problem.judge(columns, *fold) for fold in folds]
        tried.append(columns)
        scores.append([score for score, _ in fits])
        strongest = np.argsort(-sum(gains for _, gains in fits))
        columns = np.sort(columns[strongest[: 3 * len(columns) // 4]])
    means, errors = np.mean(scores, axis=1), np.std(scores, axis=1, ddof=1) / np.sqrt(len(folds))
    return tried[np.flatnonzero(means >= (means - errors)[means.argmax()])[-1]]


def auto(problem):
    selector = featsift.Selector(steps=[{"method": "auto"}], task="classification" if problem.classes else "regression")
    return selector.fit(problem.frame[problem.train], problem.y[problem.train]).get_support(indices=True)


SELECTORS = {one.__name__: one for one in (all_columns, real_columns, lightgbm_rfe, auto)}


def measure(problem, select):
    started = time.process_time()
    kept = select(problem)
    seconds = time.process_time() - started
    score = problem.judge(kept, problem.train, problem.test)[0]
    return {"score": score, "kept": len(kept), "decoys": int((kept >= problem.real).sum()), "CPU seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "folder", type=Path, help="holds Parquet files with a column `target`, which is text for classes"
    )
    parser.add_argument("--tables", nargs="+", help="by default, every file in the folder")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="for the decoys and the split")
    parser.add_argument("--selectors", nargs="+", choices=SELECTORS, default=list(SELECTORS))
    options = parser.parse_args()
    results = []
    for name in options.tables or sorted(path.stem for path in options.folder.glob("*.parquet")):
        for seed in options.seeds:
            problem = Problem.of(pl.read_parquet(options.folder / f"{name}.parquet"), seed)
            results += [
                {"table": name, "selector": one, **measure(problem, SELECTORS[one])} for one in options.selectors
            ]
    found = pl.DataFrame(results)
    means = found.drop("table").group_by("selector", maintain_order=True).mean()
    by_table = found.pivot("selector", index="table", values="score", aggregate_function="mean")
    hidden = {"tbl_hide_column_data_types": True, "tbl_hide_dataframe_shape": True}
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, float_precision=3, **hidden):
        print(means, by_table, sep="\n\n")


if __name__ == "__main__":
    main()
