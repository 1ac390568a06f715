"""Compare `auto` with single selection methods on real tables, and print a Markdown table.

Each picks 20 columns inside 3 shuffled stratified folds, and scores the better mean balanced accuracy of
standardised logistic regression and 200 extra trees.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import LinearSVC

import featsift

K = 20
TABLES = ("colon", "prostate_ge", "arcene", "orl", "basehock", "madelon")


def top(scores):
    return np.argsort(-np.nan_to_num(scores), kind="stable")[:K]


def auto(x, y):
    return (
        featsift.Selector(steps=[{"method": "auto", "k": K}], task="classification").fit(x, y).get_support(indices=True)
    )


def lightgbm_gain(x, y):
    return top(LGBMClassifier(importance_type="gain", min_child_samples=5, verbose=-1).fit(x, y).feature_importances_)


def random_forest(x, y):
    return top(RandomForestClassifier(300, random_state=0, n_jobs=-1).fit(x, y).feature_importances_)


def anova(x, y):
    return top(f_classif(x, y)[0])


def l1_svc(x, y):
    return top(np.abs(LinearSVC(penalty="l1", dual=False, C=0.1, random_state=0).fit(scale(x), y).coef_).sum(axis=0))


def mrmr(x, y):
    from mrmr import mrmr_classif

    return np.array(mrmr_classif(pd.DataFrame(x), pd.Series(y), K=K, show_progress=False))


SELECTORS = {one.__name__: one for one in (auto, lightgbm_gain, random_forest, anova, l1_svc, mrmr)}


def score(select, x, y, seed):
    """The score, and the seconds that the slowest selection took."""
    scores, slowest = [], 0.0
    for train, test in StratifiedKFold(3, shuffle=True, random_state=seed).split(x, y):
        started = time.perf_counter()
        kept = x[:, np.sort(select(x[train], y[train]))]
        slowest = max(slowest, time.perf_counter() - started)
        judges = (
            make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
            ExtraTreesClassifier(200, random_state=0),
        )
        scores.append(
            [balanced_accuracy_score(y[test], judge.fit(kept[train], y[train]).predict(kept[test])) for judge in judges]
        )
    return np.mean(scores, axis=0).max(), slowest


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds NAME.parquet for each table, with a column `target`")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="for the folds")
    parser.add_argument("--selectors", nargs="+", choices=SELECTORS, default=list(SELECTORS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    frames = [pl.read_parquet(options.folder / f"{name}.parquet") for name in options.tables]
    tables = [(frame.drop("target").to_numpy().astype(float), frame["target"].to_numpy()) for frame in frames]
    print("| selector |", " | ".join(options.tables), "| mean | mean by seed | slowest fit, s |")
    print("|---" + "|--:" * (len(tables) + 3) + "|", flush=True)
    for name in options.selectors:
        found = np.array([[score(SELECTORS[name], x, y, seed) for x, y in tables] for seed in options.seeds])
        scores = found[..., 0]
        cells = [f"{one:.3f}" for one in (*scores.mean(axis=0), scores.mean())]
        by_seed = ", ".join(f"{one:.3f}" for one in scores.mean(axis=1))
        print(f"| `{name}` |", " | ".join(cells), f"| {by_seed} | {found[..., 1].max():.0f} |", flush=True)


if __name__ == "__main__":
    main()
