"""Compare `select` with all columns on tables as they come, and print a Markdown table.

The folder holds Parquet files with a column `target`, which is a number or text with two values. Its `tasks.json` says
what each table's owner knows: {"NAME": {"time": COLUMN, "group": COLUMN, "labels": [COLUMN, ...]}}, all optional.
`select` is told only the target, and gets a true answer to each question. LightGBM is then fitted on its outputs, and
scored on a third of the rows: the latest, those of other groups, or random ones. The score is R squared, or the area
under the ROC curve.
"""

import argparse
import json
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import polars.selectors as cs
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

import featsift

FEW_LEVELS = 32
JUDGE = {"num_leaves": 31, "max_bin": 127, "lambda_l2": 1, "feature_fraction": 0.8, "num_threads": 1, "verbose": -1}


@dataclass(frozen=True)
class Problem:
    table: pl.DataFrame
    time: str | None = None
    group: str | None = None
    labels: list[str] = field(default_factory=list)  # integer columns that stand for names

    @property
    def has_classes(self):
        return self.table["target"].dtype == pl.String

    def position(self, seed):
        """From 0 to 1 for each row, in the order in which its owner would come by it."""
        if self.time:
            return self.table[self.time].rank("min").to_numpy() / len(self.table)
        units = self.table[self.group].rank("dense").to_numpy() - 1 if self.group else np.arange(len(self.table))
        return np.random.default_rng(seed).random(units.max() + 1)[units]

    def encoded(self, features, y, known):
        """A matrix, and which of its columns are categories. Many levels become target means of the known rows."""
        columns, categories = [], []
        for column in features:
            if column.dtype != pl.String and column.name not in (*self.labels, self.group):
                columns.append(column.cast(pl.Float64).to_numpy())
                continue
            codes = column.rank("dense").fill_null(0).to_numpy()[:, None]
            values = codes * 1.0
            if codes.max() > FEW_LEVELS:
                encoder = TargetEncoder(target_type="continuous", cv=KFold(shuffle=True, random_state=0))
                values[known] = encoder.fit_transform(codes[known], y[known])
                values[~known] = encoder.transform(codes[~known])
            else:
                categories.append(len(columns))
            columns.append(values[:, 0])
        return np.column_stack(columns), categories

    def score(self, features, position):
        """The last quarter of the training rows says how many trees to grow."""
        if not features.width:
            return 0.5 if self.has_classes else 0.0
        y = (self.table["target"].rank("dense") - 1 if self.has_classes else self.table["target"]).to_numpy() * 1.0
        params = JUDGE | {"objective": "binary" if self.has_classes else "l2"}
        early, train = position <= 1 / 2, position <= 2 / 3
        x, categories = self.encoded(features, y, early)
        rows = lightgbm.Dataset(x[early], y[early], categorical_feature=categories)
        watched = [rows.create_valid(x[train & ~early], y[train & ~early])]
        first = lightgbm.train(params, rows, 600, watched, callbacks=[lightgbm.early_stopping(20, verbose=False)])
        x, categories = self.encoded(features, y, train)
        rows = lightgbm.Dataset(x[train], y[train], categorical_feature=categories)
        predicted = lightgbm.train(params, rows, first.best_iteration).predict(x[~train])
        return (roc_auc_score if self.has_classes else r2_score)(y[~train], predicted)


def prepared(problem):
    """All columns but the group and one-off names, with each date taken apart."""
    table = problem.table.drop("target", *filter(None, [problem.group]))
    table = table.drop(one.name for one in table.select(cs.string()) if one.n_unique() > 0.8 * len(one))
    dates = cs.date() | cs.datetime()
    moments = dates.cast(pl.Datetime).dt
    parts = [getattr(moments, part)().name.suffix(f" {part}") for part in ("epoch", "month", "day", "weekday", "hour")]
    return pl.DataFrame([one for one in table.with_columns(parts).drop(dates) if one.n_unique() > 1])


def selected(problem, train, evaluate):
    """The manifest, and the columns that were asked about."""
    answers, asked = {"known": []}, []
    scoring = {"metric": "roc_auc" if problem.has_classes else "r2"} if evaluate else {"evaluate": False}
    while True:
        try:
            return featsift.select(train, "target", **answers, **scoring).manifest, asked
        except featsift.GateError as held:
            new = [one.column for one in held.manifest.warnings if one.kind == "question" and one.column not in asked]
            if not new:
                raise
        asked += dict.fromkeys(new)
        answers["known"] = [name for name in asked if name != problem.group]
        answers |= {"group": problem.group} if problem.group in asked else {}


def measure(problem, seed, evaluate):
    position, started = problem.position(seed), time.process_time()
    manifest, asked = selected(problem, problem.table.filter(position <= 2 / 3), evaluate)
    seconds, everything = time.process_time() - started, prepared(problem)
    return {
        "all columns": problem.score(everything, position),
        "select": problem.score(manifest.apply(problem.table).select(manifest.outputs), position),
        **({"reported": manifest.evaluation.score} if evaluate else {}),
        "columns": everything.width,
        "kept": len(manifest.outputs),
        "questions": len(asked),
        "CPU seconds": seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", help="by default, every Parquet file in the folder")
    parser.add_argument("--seed", type=int, default=0, help="for the rows that are scored")
    parser.add_argument("--evaluate", action="store_true", help="also give the score that `select` reports")
    options = parser.parse_args()
    warnings.simplefilter("ignore", featsift.FeatsiftWarning)
    tasks, results = json.loads((options.folder / "tasks.json").read_text()), []
    for name in options.tables or sorted(path.stem for path in options.folder.glob("*.parquet")):
        roles = {key: value for key, value in tasks.get(name, {}).items() if key in ("time", "group", "labels")}
        problem = Problem(pl.read_parquet(options.folder / f"{name}.parquet"), **roles)
        results.append({"table": name, **measure(problem, options.seed, options.evaluate)})
    found = pl.DataFrame(results)
    found = pl.concat([found, found.mean().with_columns(table=pl.lit("mean"))], how="vertical_relaxed")
    hidden = {"tbl_hide_column_data_types": True, "tbl_hide_dataframe_shape": True}
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_cols=-1, float_precision=3, **hidden):
        print(found)


if __name__ == "__main__":
    main()
