"""Every method. The spec, its JSON Schema, the docs' tables and the contract tests all derive from this union."""

from typing import Annotated, get_args

from pydantic import Field

from featsift.methods.base import Method
from featsift.methods.combined.auto.method import Auto
from featsift.methods.combined.vote import Vote
from featsift.methods.embedded.lasso import ElasticNet, Lasso
from featsift.methods.embedded.linear_svc import LinearSvc
from featsift.methods.embedded.logistic import Logistic
from featsift.methods.embedded.maxent import Maxent
from featsift.methods.embedded.neural import Neural
from featsift.methods.embedded.permutation import Permutation
from featsift.methods.embedded.ridge import Ridge
from featsift.methods.embedded.trees import ExtraTrees, Gbdt, RandomForest
from featsift.methods.error_control.boruta import Boruta
from featsift.methods.error_control.knockoffs import Knockoffs
from featsift.methods.error_control.stability import Stability
from featsift.methods.filters.calendar import Calendar
from featsift.methods.filters.chi2 import Chi2
from featsift.methods.filters.correlation import Correlation
from featsift.methods.filters.drift import Drift
from featsift.methods.filters.duplicates import Duplicates
from featsift.methods.filters.information_value import InformationValue
from featsift.methods.filters.missing import Missing
from featsift.methods.filters.mrmr import Jmi, Mrmr
from featsift.methods.filters.mutual_info import MutualInfo
from featsift.methods.filters.spearman import Spearman
from featsift.methods.filters.univariate import Anova, Pearson
from featsift.methods.filters.variance import Variance
from featsift.methods.filters.vif import Vif
from featsift.methods.nesting import KNOWN_METHODS
from featsift.methods.reduction.autoencoder import Autoencoder
from featsift.methods.reduction.lda import Lda
from featsift.methods.reduction.pca import Pca
from featsift.methods.wrappers.rfe import Rfe
from featsift.methods.wrappers.stepwise import Backward, Forward

AnyMethod = Annotated[
    Calendar
    | Missing
    | Variance
    | Duplicates
    | Correlation
    | Vif
    | Drift
    | Pearson
    | Spearman
    | Anova
    | Chi2
    | MutualInfo
    | InformationValue
    | Mrmr
    | Jmi
    | Forward
    | Backward
    | Rfe
    | Lasso
    | Ridge
    | ElasticNet
    | Logistic
    | LinearSvc
    | Maxent
    | RandomForest
    | ExtraTrees
    | Gbdt
    | Permutation
    | Neural
    | Boruta
    | Stability
    | Knockoffs
    | Vote
    | Auto
    | Pca
    | Lda
    | Autoencoder,
    Field(discriminator="method"),
]

METHODS: dict[str, type[Method]] = {
    method.model_fields["method"].default: method for method in get_args(get_args(AnyMethod)[0])
}
KNOWN_METHODS.update(METHODS)
