"""Every method. The spec, its JSON Schema, the docs' tables and the contract tests all derive from this union."""

from typing import Annotated, get_args

from pydantic import Field

from featsift.methods._filters import Filters
from featsift.methods._learners import Learners
from featsift.methods._searches import Searches
from featsift.methods.base import Method
from featsift.methods.correlation import Correlation
from featsift.methods.lasso import ElasticNet, Lasso
from featsift.methods.lda import Lda
from featsift.methods.logistic import Logistic
from featsift.methods.pca import Pca
from featsift.methods.ridge import Ridge
from featsift.methods.univariate import Anova, Pearson
from featsift.methods.variance import Variance

# fmt: off
AnyMethod = Annotated[
    Variance
    | Correlation
    | Pearson
    | Anova
    | Lasso
    | Ridge
    | ElasticNet
    | Logistic
    | Pca
    | Lda
    | Filters
    | Searches
    | Learners,
    Field(discriminator="method"),
]
# fmt: on

METHODS: dict[str, type[Method]] = {
    method.model_fields["method"].default: method for method in get_args(get_args(AnyMethod)[0])
}
