"""Compare what `auto` buys for a budget with an exhaustive search, on generated tables with ten priced families.

The families are noisy readings of a few causes, so some can stand in for others, and two causes act only together.
The search fits LightGBM to every combination that leaves no room for another family, and picks by cross-validation.
Both choices are then scored by R squared on fresh rows.
"""

import argparse
import warnings
from itertools import combinations

import lightgbm
import numpy as np
import polars as pl

import featsift

FAMILIES, CAUSES, TRAINING_ROWS, FRESH_ROWS, FOLDS = 10, 6, 1500, 10_000, 3
JUDGE = {"num_leaves": 8, "learning_rate": 0.15, "max_bin": 31, "num_threads": 1, "verbose": -1}


def generated(rng):
    """Two columns for each family, the target, and each family's cost."""
    causes = rng.normal(size=(TRAINING_ROWS + FRESH_ROWS, CAUSES))
    y = causes[:, 2:] @ rng.uniform(0.3, 1, CAUSES - 2) + causes[:, 0] * causes[:, 1] + rng.normal(size=len(causes))
    read, noise = rng.permutation(np.arange(2 * FAMILIES) % (2 * CAUSES)), rng.uniform(0.2, 1.2, 2 * FAMILIES)
    # Some columns read nothing.
    x = np.hstack([causes, 0 * causes])[:, read] + noise * rng.normal(size=(len(y), 2 * FAMILIES))
    return x, y, rng.integers(1, 6, FAMILIES)


def squared_errors(x, y, columns, train, test):
    model = lightgbm.train(JUDGE, lightgbm.Dataset(x[train][:, columns], y[train]), 50)
    return (model.predict(x[test][:, columns], num_threads=1) - y[test]) ** 2


def exhaustive(x, y, costs, budget):
    rows, found = np.arange(TRAINING_ROWS), {}
    for bought in (list(one) for size in range(1, FAMILIES) for one in combinations(range(FAMILIES), size)):
        if 0 <= budget - costs[bought].sum() < np.delete(costs, bought).min():
            columns = [2 * family + member for family in bought for member in (0, 1)]
            splits = [(rows[rows % FOLDS != fold], rows[fold::FOLDS]) for fold in range(FOLDS)]
            found[*columns,] = sum(squared_errors(x, y, columns, *split).sum() for split in splits)
    return list(min(found, key=found.get)), len(found)


def auto(x, y, costs, budget):
    names = [f"f{column // 2}_{column % 2}" for column in range(x.shape[1])]
    table = pl.DataFrame(x, names, orient="row").with_columns(y=y).head(TRAINING_ROWS)
    families = {f"f{family}": [f"f{family}_*"] for family in range(FAMILIES)}
    prices = dict(zip(families, costs.tolist(), strict=True))
    found = featsift.select(table, "y", families=families, costs=prices, budget=budget, evaluate=False)
    return sorted(names.index(name) for name in found.columns)


def measure(seed, share):
    x, y, costs = generated(np.random.default_rng(seed))
    budget, (train, fresh) = int(share * costs.sum()), np.split(np.arange(len(y)), [TRAINING_ROWS])
    chosen, (best, tried) = auto(x, y, costs, budget), exhaustive(x, y, costs, budget)
    ours, theirs = (1 - squared_errors(x, y, columns, train, fresh) / y[fresh].var() for columns in (chosen, best))
    return {
        "seed": seed,
        "budget": budget,
        "spent": costs[np.unique(np.array(chosen) // 2)].sum(),
        "combinations": tried,
        "auto": ours.mean(),
        "exhaustive": theirs.mean(),
        "difference": (ours - theirs).mean(),
        # Half the 95% interval of a paired difference on as many rows as the selectors saw.
        "noise": 1.96 * (ours - theirs).std() / np.sqrt(TRAINING_ROWS),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2, 3])
    parser.add_argument("--shares", nargs="+", type=float, default=[0.2, 0.4], help="of the cost of all families")
    options = parser.parse_args()
    warnings.simplefilter("ignore", featsift.FeatsiftWarning)
    found = pl.DataFrame([measure(seed, share) for seed in options.seeds for share in options.shares])
    hidden = {"tbl_hide_column_data_types": True, "tbl_hide_dataframe_shape": True}
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_cols=-1, float_precision=3, **hidden):
        print(found, found.select("auto", "exhaustive", "difference").mean(), sep="\n\n")


if __name__ == "__main__":
    main()
