"""What is raced: a table, featsift's spec for it, and the peers."""

from dataclasses import dataclass, field

FILTERS = [{"method": "variance"}, {"method": "correlation", "threshold": 0.95}]
MAIN_JOB = [*FILTERS, {"method": "lasso"}, {"method": "pca", "components": 10}]
LASSO, LOGISTIC = [{"method": "lasso"}], [{"method": "logistic"}]
SCREEN = [{"method": "variance"}, {"method": "pearson", "k": 10}]
SELECT = {"evaluate": True, "report": True}
MAIN_TABLE = "linear-200000-300-20.parquet"
SMALL_TABLE = "linear-500-30-12.parquet"


@dataclass(frozen=True)
class Case:
    table: str
    steps: list | None  # None for the default steps
    peers: tuple = ()
    spec: dict = field(default_factory=dict)
    direct: bool = True
    environment: dict = field(default_factory=dict)


def on_workers(table, steps, workers, spec=()):
    """With one thread for each worker, and for the leading process."""
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    return Case(table, steps, spec=dict(spec, dask=workers), environment=one_thread)


CASES = {
    "main": Case(MAIN_TABLE, MAIN_JOB, ("script", "floor")),
    "main-10x": Case("linear-2000000-300-20.parquet", MAIN_JOB),
    "main-csv": Case("linear-200000-300-20.csv", MAIN_JOB, ("script", "floor")),
    "main-messy": Case("messy-200000-300-20.parquet", MAIN_JOB, ("script", "floor")),
    "wide": Case("linear-500-50000-10.parquet", [*FILTERS, {"method": "lasso"}]),
    "mutual_info": Case(
        "two_classes-200000-100-10.parquet", [{"method": "mutual_info", "k": 10}], ("mutual_info_classif",)
    ),
    "mrmr": Case("two_classes-200000-100-10.parquet", [{"method": "mrmr", "k": 10}], ("mrmr_selection",)),
    "forward": Case("linear-100000-60-15.parquet", [{"method": "forward", "k": 15}], ("sequential_selector",)),
    "rfe": Case("linear-100000-100-15.parquet", [{"method": "rfe"}], ("rfecv",)),
    "logistic": Case("independent-100000-200-20.parquet", [{"method": "logistic"}], ("logistic_cv",)),
    "two-classes": Case("binomial-100000-200-20.parquet", LOGISTIC, ("glmnet",)),
    "two-classes-10x": Case("binomial-1000000-200-20.parquet", LOGISTIC),
    "ten-classes": Case("multinomial-20000-100-20.parquet", LOGISTIC, ("glmnet",)),
    "counts": Case("poisson-100000-200-20.parquet", LASSO, ("glmnet",), {"task": "count"}),
    "survival": Case("cox-20000-200-20.parquet", LASSO, ("glmnet",), {"target": {"time": "y", "event": "event"}}),
    "two-classes-wide": Case("binomial-500-20000-20.parquet", LOGISTIC, ("glmnet",)),
    "number-wide": Case("gaussian-500-20000-20.parquet", LASSO, ("glmnet",)),
    "100-classes": Case("ten_rows_a_class-1000-20-10.parquet", [*FILTERS, *LOGISTIC]),
    "900-classes": Case("ten_rows_a_class-9000-20-10.parquet", [*FILTERS, *LOGISTIC]),
    "gbdt": Case("linear-20000-50-10.parquet", [{"method": "gbdt", "k": 10}], ("gradient_boosting", "plain_lightgbm")),
    "boruta": Case("madelon-2000-500-20.parquet", [{"method": "boruta"}], ("boruta_py",)),
    "permutation": Case(
        "linear-20000-50-10.parquet",
        [{"method": "permutation", "model": "gbdt", "k": 10, "repeats": 1, "shuffles": 3}],
        ("permutation_importance",),
    ),
    "evaluate": Case(MAIN_TABLE, MAIN_JOB, ("cross_validated_pipeline",), {"evaluate": True}),
    **{
        f"{name}-dask-{workers}": on_workers(table, steps, workers)
        for name, table, steps in [
            ("main", "linear-2000000-300-20.parquet", MAIN_JOB),
            ("logistic", "binomial-1000000-200-20.parquet", LOGISTIC),
        ]
        for workers in (1, 2)
    },
    "narrow-dask": on_workers("gaussian-11000000-4-2.parquet", LASSO, 2),
    "narrow-10x-dask": on_workers("gaussian-110000000-4-2.parquet", LASSO, 2),
    "select-100k": Case("gaussian-100000-200-20.parquet", None, spec=SELECT),
    "select-1m": Case("gaussian-1000000-200-20.parquet", None, spec=SELECT),
    "select-3-classes": Case("three_classes-4000-20-10.parquet", None, spec=SELECT),
    "select-30-classes": Case("thirty_classes-4000-20-10.parquet", None, spec=SELECT),
    **{
        f"select-dask-{workers}": on_workers("gaussian-100000-200-20.parquet", None, workers, SELECT)
        for workers in (1, 2)
    },
    "alleles": Case("alleles-2000-4000-10.csv", SCREEN),
    "genotypes": Case("genotypes-2000-4000-10.csv", SCREEN),
    "same-keys": Case("gaussian-3000-6-2.jsonl", SCREEN),
    "own-keys": Case("own_keys-3000-6-2.jsonl", SCREEN),
    "small": Case(SMALL_TABLE, MAIN_JOB),
    "small-prefect": Case(SMALL_TABLE, MAIN_JOB, ("bare_flow",), direct=False),
}
