"""L1-penalised logistic regression."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import design
from featsift.dataset.folds import Split
from featsift.methods.embedded.penalised import Penalised, not_converged, walk_path
from featsift.methods.ranking import Evidence
from featsift.models.solvers.softmax import Coefficients, Softmax
from featsift.replay.encoding import Floats, Ints
from featsift.schemas.manifest import RunWarning

PENALTIES_PER_DECADE = 8


class SparseSoftmax(Penalised):
    serves = ("classification",)

    C: float | None = Field(
        None, gt=0, description="The inverse penalty, as in scikit-learn. Left out, it is chosen by cross-validation."
    )

    def _model(self, data: Dataset) -> tuple[Evidence, Coefficients]:
        (problem,) = self._problems(data, np.arange(len(data.rows)))
        weight, top, model = data.rows.weight, problem.largest_penalty(), problem.empty()
        warnings: list[RunWarning] = []

        def solve(penalty: float) -> Floats:
            nonlocal model
            model = problem.empty()
            # Newton steps need a near start, so come down to the penalty by stages.
            for stage in top * 0.4 ** np.arange(1, 30):
                if stage > penalty:
                    model, _ = problem.solve(stage, model, exact=False)
            model, converged = problem.solve(penalty, model, exact=True)
            warnings[:] = [] if converged else [not_converged(self.method)]
            return model.slopes

        if self.C is not None or top == 0:
            strength = self.C or 1.0
            return self._weigh(data, solve(1 / (strength * weight)), {"C": strength}, warnings=warnings), model
        decades = 3 if len(data.rows) > data.layout.width else 2
        penalties = top * np.logspace(0, -decades, decades * PENALTIES_PER_DECADE + 1)
        curve = walk_path(data, penalties, partial(self._walk, data), PENALTIES_PER_DECADE + 1)
        index, slopes, weak = self._choose(curve, lambda at: solve(penalties[at]))
        strengths = 1 / (penalties * weight)
        path = curve.table(index, C=strengths)
        return self._weigh(data, slopes, {"C": float(strengths[index])}, path, [*weak, *warnings]), model

    def _problems(self, data: Dataset, *sides: Ints) -> list[Softmax]:
        matrices = design(data, *sides, standardize=self.standardize)
        return [
            Softmax(x, data.target.values[indices], data.target.classes, data.rows.take(indices).weights)
            for x, indices in zip(matrices, sides, strict=True)
        ]

    def _walk(
        self, data: Dataset, split: Split, penalties: Floats, model: Coefficients | None
    ) -> tuple[Floats, Coefficients]:
        train, test = self._problems(data, *data.folds.indices(split))
        model = model or train.empty()
        losses = []
        for penalty in penalties:
            model, _ = train.solve(penalty, model, exact=False)
            losses.append(test.loss(model))
        return np.array(losses), model


class Logistic(SparseSoftmax):
    """Keeps the columns with a coefficient other than 0. More than two classes are fitted as one multinomial."""

    method: Literal["logistic"] = "logistic"

    def evidence(self, data: Dataset) -> Evidence:
        return self._model(data)[0]
