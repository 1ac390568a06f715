"""Every method. The spec, its JSON Schema, the docs' tables and the contract tests all derive from this union."""

from typing import Annotated, get_args

from pydantic import Field

from featsift.methods.auto.method import Auto
from featsift.methods.autoencoder import Autoencoder
from featsift.methods.base import Method
from featsift.methods.boruta import Boruta
from featsift.methods.chi2 import Chi2
from featsift.methods.correlation import Correlation
from featsift.methods.drift import Drift
from featsift.methods.duplicates import Duplicates
from featsift.methods.knockoffs import Knockoffs
from featsift.methods.lasso import ElasticNet, Lasso
from featsift.methods.lda import Lda
from featsift.methods.linear_svc import LinearSvc
from featsift.methods.logistic import Logistic
from featsift.methods.maxent import Maxent
from featsift.methods.missing import Missing
from featsift.methods.mrmr import Jmi, Mrmr
from featsift.methods.mutual_info import MutualInfo
from featsift.methods.neural import Neural
from featsift.methods.pca import Pca
from featsift.methods.permutation import Permutation
from featsift.methods.ridge import Ridge
from featsift.methods.spearman import Spearman
from featsift.methods.stability import Stability
from featsift.methods.trees import ExtraTrees, Gbdt, RandomForest
from featsift.methods.univariate import Anova, Pearson
from featsift.methods.variance import Variance
from featsift.methods.vif import Vif
from featsift.methods.vote import Vote
from featsift.methods.wrappers.rfe import Rfe
from featsift.methods.wrappers.stepwise import Backward, Forward

AnyMethod = Annotated[
    Missing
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
