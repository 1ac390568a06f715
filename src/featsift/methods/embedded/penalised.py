"""What penalised models share: choosing the penalty by cross-validation, and turning coefficients into evidence."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
import polars as pl
from pydantic import Field, JsonValue

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Split
from featsift.errors import quoted
from featsift.execution.parallel import each
from featsift.findings import Finding
from featsift.methods.ranking import Evidence, Ranker, Uncut
from featsift.models.curve import Curve, Rule
from featsift.statistics.centred import ratio
from featsift.statistics.ties import ROUNDING

# A correlation has a sign to speak of where it is this many standard errors from 0.
CLEAR_CORRELATION = 2.0

# Given a split, some penalties (falling) and the state it last returned: the held-out errors, and its new state.
Walk = Callable[[Split, Floats, Any], tuple[Floats, Any]]


def walk_path(data: Dataset, penalties: Floats, walk: Walk, stride: int) -> Curve:
    """All folds go down the path together, `stride` penalties at a time, and stop once clearly past the best."""
    states: list[Any] = [None] * len(data.splits)
    curve = Curve(np.empty((len(states), 0)))
    for start in range(0, len(penalties), stride):
        step = partial(_walk_fold, walk, penalties[start : start + stride])
        found = each(step, list(zip(data.splits, states, strict=True)), "cross-validating")
        states = [state for _, state in found]
        curve = Curve(np.hstack([curve.errors, [errors for errors, _ in found]]))
        last = curve.errors.shape[1] - 1
        if (
            penalties[last] < penalties[curve.best] / 3
            and curve.mean[last] > (curve.mean + curve.standard_error)[curve.best]
        ):
            break
    return curve


def _walk_fold(walk: Walk, penalties: Floats, fold: tuple[Split, Any]) -> tuple[Floats, Any]:
    return walk(fold[0], penalties, fold[1])


class Penalised(Ranker):
    family = "embed"
    caps_levels = True
    takes_sparse = True
    uncut: ClassVar[Uncut] = "all"

    rule: Rule = Field(
        "one_se", description="Take the strongest penalty within one standard error of the best, or the best."
    )
    standardize: bool = Field(True, description="Scale each column to unit variance first.")

    def _choose(self, curve: Curve, solve: Callable[[int], Floats]) -> tuple[int, Floats, list[Finding]]:
        """The index on the path that the rule takes, and its coefficients. The path starts at the empty model."""
        solved = cache(solve)
        index, warnings = curve.choose(self.rule, lambda at: bool(solved(at).any()))
        return index, solved(index), warnings

    def _weigh(
        self,
        data: Dataset,
        coefficients: Floats,
        chosen: Mapping[str, JsonValue],
        path: pl.DataFrame | None = None,
        warnings: Sequence[Finding] = (),
    ) -> Evidence:
        """`coefficients` is encoded columns x targets. A column's score is the norm of all its coefficients."""
        layout = data.layout
        score = np.sqrt(layout.total((coefficients**2).sum(axis=1)))
        high, low = layout.largest(coefficients.max(axis=1)), -layout.largest(-coefficients.min(axis=1))
        largest = np.where(high >= -low * (1 - ROUNDING), high, low)
        setting = ", ".join(f"{name} {value:.4g}" for name, value in chosen.items() if isinstance(value, float))
        zero = f"{self.method} gives it a coefficient of 0 at {setting}"
        return Evidence(
            score,
            "coefficient size",
            ruled_out=dict.fromkeys(np.flatnonzero(score == 0).tolist(), zero) if self.uncut == "all" else {},
            extra={"coefficient": largest},
            remarks=_signs(data, largest) if coefficients.shape[1] == 1 else {},
            tables={"coefficients": _coefficient_table(data, coefficients), **({} if path is None else {"path": path})},
            chosen=chosen,
            warnings=warnings,
        )


def _signs(data: Dataset, coefficients: Floats) -> dict[int, str]:
    """For the numbers in a model with one output. Other columns can turn a column's own sign round."""
    profile = data.profile.take(data.layout.starts)
    correlations = ratio(profile.products[-1], np.sqrt(profile.squares * profile.target_squares[-1]))
    is_reversed = (correlations * coefficients < 0) & (
        np.abs(correlations) * np.sqrt(profile.count) > CLEAR_CORRELATION
    )
    towards = "".join(f" for {quoted(name)}" for name in data.target.output_names[-1:])
    return {
        column: f"its coefficient{towards} is {coefficients[column]:+.4g}"
        + (f", though by itself it correlates {correlations[column]:+.2f}" if is_reversed[column] else "")
        for column in np.flatnonzero((coefficients != 0) & ~data.layout.categorical).tolist()
    }


def _coefficient_table(data: Dataset, coefficients: Floats) -> pl.DataFrame:
    """Every coefficient that is not 0."""
    encoded, targets = np.nonzero(coefficients)
    names = data.shown_encoded_names()
    # With several targets, the column `class` names the target.
    classes = data.target.output_names[-coefficients.shape[1] :]
    return pl.DataFrame(
        {
            "feature": [names[encoded_column][0] for encoded_column in encoded],
            "level": [names[encoded_column][1] for encoded_column in encoded],
            "class": [classes[target] if classes else None for target in targets.tolist()],
            "coefficient": coefficients[encoded, targets],
        },
        schema_overrides=dict.fromkeys(["feature", "level", "class"], pl.String),
    )
