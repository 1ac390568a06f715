"""What the `score` in each method's table measures."""

from featsift.schemas.manifest import Step

MEASURES = {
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
    "auto": "score lost when shuffled",
    **dict.fromkeys(["pca", "lda", "autoencoder"], "share of the loadings"),
}


def measure_of(step: Step, has_target: bool = True) -> str:
    # Stored runs in which `auto` recorded no `size` have only the rank as a score, scaled to run from 1 to 0.
    if step.method == "auto" and "size" not in step.params:
        return "position in the ranking"
    if step.method == "correlation" and not has_target:
        return "1 less its mean correlation"
    return MEASURES.get(step.method, "score")
