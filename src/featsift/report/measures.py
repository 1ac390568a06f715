"""What the `score` in each method's table measures."""

import polars as pl

from featsift.schemas.manifest import Step

MEASURES = {
    "calendar": "1 if it is of use",
    "missing": "share present",
    "variance": "variance",
    "duplicates": "1 if it is the first copy",
    "correlation": "correlation with the target",
    "vif": "1 / VIF",
    "drift": "minus the PSI",
    "pearson": "correlation with the target",
    "spearman": "rank correlation with the target",
    "anova": "F",
    "chi2": "chi squared",
    "mutual_info": "mutual information",
    "information_value": "information value",
    "mrmr": "relevance after redundancy",
    "jmi": "added information",
    "forward": "change in the inner score",
    "backward": "change in the inner score",
    "rfe": "weight in the model",
    **dict.fromkeys(["lasso", "ridge", "elastic_net", "logistic", "linear_svc", "maxent"], "coefficient size"),
    **dict.fromkeys(["random_forest", "extra_trees", "gbdt", "boruta"], "share of the trees' importance"),
    "permutation": "decrease when shuffled",
    "neural": "last penalty survived",
    "stability": "share of subsamples",
    "knockoffs": "lead over its knockoff",
    "vote": "votes",
    "auto": "rise in the inner loss",
    **dict.fromkeys(["pca", "lda", "autoencoder"], "share of the loadings"),
}


def measure_of(step: Step, scores: pl.DataFrame | None, has_target: bool) -> str:
    if step.method == "auto" and (scores is None or "low" not in scores.columns):
        return "importance"  # Only a score that comes with its interval is known to be a rise in loss.
    if step.method == "correlation" and not has_target:
        return "1 less its mean correlation"
    return MEASURES.get(step.method, "score")
