"""The `auto` step."""

from dataclasses import replace
from typing import Literal, Self

from pydantic import Field, model_validator

from featsift.dataset.dataset import Dataset
from featsift.errors import InputError
from featsift.methods.base import EVERY_TARGET, Method
from featsift.methods.combined.auto.procedure import Limits, select
from featsift.methods.combined.auto.tables import candidates, curve, scores
from featsift.methods.fit import Fit
from featsift.methods.ranking import size_warnings
from featsift.models.boosted_trees import Boosting
from featsift.models.estimators import Model, check_model, check_probabilities, check_weights
from featsift.schemas.manifest import TargetRecord

# How the trees are grown, and on how many folds. The columns come binned already, so LightGBM must merge no bins.
EFFORTS = {
    "fast": (Boosting(rounds=60, learning_rate=0.3, leaf_rows=10, bins=255), 3),
    "normal": (Boosting(rounds=150, learning_rate=0.2, leaf_rows=10, bins=255), 3),
    "thorough": (Boosting(rounds=500, learning_rate=0.1, leaf_rows=10, bins=255), 5),
}


class Auto(Method):
    """Drops the columns that are noise, or are shown not to help a linear model blended with boosted trees.

    Recursive elimination makes a shortlist, each column on it is tested against the target and shuffled, and the kept
    ones are tested as a whole. It needs no tuning, and keeps nothing of pure noise.
    """

    family = "search"
    serves = EVERY_TARGET
    example = {"k": 3, "effort": "fast"}

    method: Literal["auto"] = "auto"
    k: int | None = Field(None, ge=1, description="Keep exactly this many columns, even if fewer would do.")
    max_k: int | None = Field(None, ge=1, description="Keep at most this many input columns.")
    budget: float | None = Field(
        None, ge=0, description="Keep columns that cost at most this much together, by `columns.costs`."
    )
    tolerance: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="Keep the cheapest set, or without costs the smallest, that scores within this share of the best.",
    )
    model: Model | None = Field(None, description="The model that has the last word on which columns are needed.")
    effort: Literal["fast", "normal", "thorough"] = Field(
        "normal", description="Up to 60, 150 or 500 rounds of boosting a model, on 3, 3 or 5 folds."
    )
    sample: int | None = Field(
        20_000,
        ge=100,
        description="Fit models to a seeded sample of about this many rows, which keeps rare classes and flags, and "
        "test columns on up to 15 times as many; null uses all.",
    )

    @model_validator(mode="after")
    def _has_a_count_or_limits(self) -> Self:
        limits = [name for name in ("max_k", "budget", "tolerance") if getattr(self, name) is not None]
        if self.k is not None and limits:
            raise ValueError(
                f"k fixes the count, so it cannot go with {limits[0]}. For a ceiling, give max_k and no k."
            )
        return self

    def check(self, target: TargetRecord | None) -> None:
        super().check(target)
        if self.model is not None:
            check_model(self.model, target)
            check_probabilities(self.model, target)

    def fit(self, data: Dataset) -> Fit:
        # A published near copy may cost more than the column that it would replace, or need another input.
        has_no_room = self.budget is not None or (self.max_k is not None and data.origins)
        return super().fit(replace(data, published=frozenset()) if has_no_room else data)

    def _fit(self, data: Dataset) -> Fit:
        if self.budget is not None and not data.costs:
            raise InputError("budget needs prices. Give them in columns.costs, or limit the count with max_k.")
        if self.model is not None:
            check_weights(self.model, data.rows.weights)
        limits = Limits(self.k, self.max_k, self.budget, self.tolerance)
        decision = select(data, limits, self.model, *EFFORTS[self.effort], self.sample)
        fit = scores(data, decision)
        size = data.column_sets.count(fit.scores["kept"].to_numpy())
        tables = {"curve": curve(decision), "candidates": candidates(data, decision)}
        return fit.plus(tables, {"size": size}, size_warnings(self.name, data, self.k, size))
