"""Select a table's columns with a packaged selector, and print them as JSON: `packaged.py SELECTOR TABLE.parquet`.

powershap needs NumPy 1, so this runs in an environment of its own, and imports nothing of featsift.
"""

import json
import sys

import numpy as np
import pandas as pd
import polars as pl
from catboost import CatBoostClassifier, CatBoostRegressor, Pool


def catboost(x, y, text, is_classes):
    """Eliminates columns in 5 steps of 300 trees, and keeps the count at which the held-out loss is least."""
    held_out = np.random.default_rng(0).random(len(y)) < 0.2
    model = (CatBoostClassifier if is_classes else CatBoostRegressor)(300, verbose=False, allow_writing_files=False)
    # CatBoost refuses a held-out class that it has not seen.
    held_out &= np.isin(y, y[~held_out]) | (not is_classes)
    summary = model.select_features(
        Pool(x[~held_out], y[~held_out], text),
        eval_set=Pool(x[held_out], y[held_out], text),
        features_for_select=list(range(x.shape[1])),
        num_features_to_select=1,
        steps=5,
        train_final_model=False,
        logging_level="Silent",
    )
    graph = summary["loss_graph"]
    dropped = summary["eliminated_features_names"][: graph["removed_features_count"][np.argmin(graph["loss_values"])]]
    return [name for name in x.columns if name not in dropped]


def powershap(x, y, text, is_classes):
    from powershap import PowerShap

    selector = PowerShap(automatic=True, show_progress=False)
    return x.columns[selector.fit(x, y, stratify=y if is_classes else None).get_support()].tolist()


def main(selector, path):
    table = pl.read_parquet(path)
    is_classes, text = table["target"].dtype == pl.String, table.drop("target").select(pl.col(pl.String)).columns
    table = table.with_columns(pl.col(pl.String).rank("dense").fill_null(0).cast(pl.Int64))
    x = pd.DataFrame({column.name: column.to_numpy() for column in table.drop("target")})
    print(json.dumps(globals()[selector](x, table["target"].to_numpy(), text, is_classes)))


if __name__ == "__main__":
    main(*sys.argv[1:])
