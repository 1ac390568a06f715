"""What a practised user would write instead. Each peer imports only what it needs, and may use every core.

Run as `peers.py NAME TABLE FOLDER`. It prints the selected columns as JSON.
"""

import json
import sys
from pathlib import Path


def read(path):
    import pandas as pd

    frame = pd.read_csv(path, engine="pyarrow") if path.endswith(".csv") else pd.read_parquet(path)
    return frame, frame.pop("y").to_numpy()


def top(frame, scores, k):
    return list(frame.columns[scores.argsort()[::-1][:k]])


def script(path, folder):
    """The main job, hand-tuned: pandas, `numpy.corrcoef`, `LassoCV` and `PCA`."""
    import numpy as np
    import pandas as pd
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LassoCV

    frame, y = read(path)
    if (frame.dtypes != "float64").any():
        frame = pd.get_dummies(frame, prefix_sep="=", dtype="float64")
        frame = frame.fillna(frame.mean())
    x, names = frame.to_numpy(), frame.columns
    del frame
    spread = x.std(axis=0)
    varying = np.flatnonzero(spread > 0)
    r = np.abs(np.corrcoef(x if len(varying) == len(names) else x[:, varying], rowvar=False))
    kept = varying[~np.triu(r > 0.95, 1).any(axis=0)]
    z = x[:, kept]
    z -= z.mean(axis=0)
    z /= spread[kept]
    kept = kept[LassoCV(cv=5, n_jobs=-1, copy_X=False).fit(z, y).coef_ != 0]
    components = pd.DataFrame(PCA(10).fit_transform(x[:, kept])).add_prefix("pca_")
    components.assign(y=y).to_parquet(Path(folder, "features.parquet"))
    return [name.partition("=")[0] for name in names[kept]]


def floor(path, _):
    """No selection at all: one Polars read in batches, and `X.T @ X`. Text is one-hot encoded, and gaps become 0."""
    import polars as pl

    scan, gram = (pl.scan_csv if path.endswith(".csv") else pl.scan_parquet)(path), 0
    texts = [name for name, dtype in scan.collect_schema().items() if dtype == pl.String]
    for batch in scan.collect_batches():
        x = (batch.to_dummies(texts).fill_null(0) if texts else batch).to_numpy()
        gram += x.T @ x


def mutual_info_classif(path, _):
    from sklearn import feature_selection

    frame, y = read(path)
    return top(frame, feature_selection.mutual_info_classif(frame, y, random_state=0, n_jobs=-1), 10)


def sequential_selector(path, _):
    from sklearn.feature_selection import SequentialFeatureSelector
    from sklearn.linear_model import LinearRegression

    frame, y = read(path)
    search = SequentialFeatureSelector(LinearRegression(), n_features_to_select=15, n_jobs=-1)
    return list(frame.columns[search.fit(frame.to_numpy(), y).get_support()])


def rfecv(path, _):
    from sklearn.feature_selection import RFECV
    from sklearn.linear_model import LinearRegression

    frame, y = read(path)
    return list(frame.columns[RFECV(LinearRegression(), n_jobs=-1).fit(frame.to_numpy(), y).get_support()])


def logistic_cv(path, _):
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.preprocessing import scale

    frame, y = read(path)
    model = LogisticRegressionCV(l1_ratios=[1], solver="liblinear", scoring="neg_log_loss", n_jobs=-1, random_state=0)
    return list(frame.columns[model.fit(scale(frame), y).coef_[0] != 0])


def gradient_boosting(path, _):
    from sklearn.ensemble import GradientBoostingRegressor

    frame, y = read(path)
    return top(frame, GradientBoostingRegressor(random_state=0).fit(frame, y).feature_importances_, 10)


def plain_lightgbm(path, _):
    from lightgbm import LGBMRegressor

    frame, y = read(path)
    return top(frame, LGBMRegressor(importance_type="gain", verbose=-1).fit(frame, y).feature_importances_, 10)


def boruta_py(path, _):
    from boruta import BorutaPy
    from sklearn.ensemble import RandomForestClassifier

    frame, y = read(path)
    search = BorutaPy(RandomForestClassifier(max_depth=7, n_jobs=-1), n_estimators="auto", random_state=0)
    return list(frame.columns[search.fit(frame.to_numpy(), y).support_])


def mrmr_selection(path, _):
    import pandas as pd
    from mrmr import mrmr_classif

    frame, y = read(path)
    return mrmr_classif(frame, pd.Series(y), K=10, n_jobs=-1, show_progress=False)


def permutation_importance(path, _):
    """Five held-out folds, with the booster that featsift's `permutation` is given."""
    from lightgbm import LGBMRegressor
    from sklearn import inspection
    from sklearn.model_selection import KFold

    frame, y = read(path)
    x, total = frame.to_numpy(), 0
    for train, test in KFold(5, shuffle=True, random_state=0).split(x):
        model = LGBMRegressor(max_bin=63, reg_lambda=1, verbose=-1).fit(x[train], y[train])
        total += inspection.permutation_importance(
            model, x[test], y[test], n_repeats=3, random_state=0
        ).importances_mean
    return top(frame, total, 10)


def cross_validated_pipeline(path, folder):
    """The main job's models inside `cross_val_score`, the baseline beside them, then the job itself."""
    from sklearn.decomposition import PCA
    from sklearn.feature_selection import SelectFromModel
    from sklearn.linear_model import LassoCV, Ridge
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    frame, y = read(path)
    x = frame.to_numpy()
    del frame
    for steps in [SelectFromModel(LassoCV(cv=5, n_jobs=-1)), PCA(10), Ridge()], [Ridge()]:
        cross_val_score(make_pipeline(StandardScaler(), *steps), x, y, cv=5)
    del x
    return script(path, folder)


def bare_flow(*_):
    """As many empty tasks as the small job has."""
    from prefect import flow, task

    @task
    def nothing():
        pass

    @flow
    def bare():
        for _ in range(7):
            nothing()

    bare()


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
