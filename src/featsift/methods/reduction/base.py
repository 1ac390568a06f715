"""What reducing methods share: which columns go in, how components are named and signed, and their tables."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.errors import counted
from featsift.findings import Answer, Finding
from featsift.methods.base import Method
from featsift.methods.fit import LISTED_IN_KEEP, Fit, selection
from featsift.replay.ops import Layer, Project
from featsift.statistics.ties import ROUNDING


class Reducer(Method):
    family = "reduce"

    def _reduce(self, data: Dataset) -> Fit:
        """Given only the columns that go into the projection."""
        raise NotImplementedError

    def _fit(self, data: Dataset) -> Fit:
        passes = [name for name in data.columns if name in data.keep]
        inputs = data.only(name for name in data.columns if name not in data.keep)
        everything = np.ones(len(data.columns), dtype=bool)
        if not inputs.columns or inputs.profile.constant.all():
            reasons = [
                LISTED_IN_KEEP if name in data.keep else "constant, so it gives no component" for name in data.columns
            ]
            return selection(data, everything * 0.0, data.must_keep, reasons)
        fit = self._reduce(inputs)
        if not isinstance(fit.op, Project):
            raise TypeError("a reducer gives a projection")
        share = dict(zip(fit.scores["feature"], fit.scores["score"], strict=True))
        reasons = [
            f"{LISTED_IN_KEEP}, so it passes by unchanged"
            if name in data.keep
            else f"goes into the {self.method} components"
            for name in data.columns
        ]
        scores = selection(
            data, np.array([share.get(name, np.nan) for name in data.columns]), everything, reasons
        ).scores
        return Fit(fit.op.model_copy(update={"passes": passes}), scores, fit.tables, fit.chosen, fit.warnings)

    def _project(
        self,
        data: Dataset,
        centre: Floats,
        scale: Floats,
        loadings: Floats,
        bias: Floats | None = None,
        layers: Sequence[Layer] = (),
    ) -> Fit:
        """`loadings` is encoded columns x components, on the columns as divided by `scale`."""
        count = len(layers[-1].bias) if layers else loadings.shape[1]
        outputs = [f"{self.name}_{number + 1}" for number in range(count)]
        op = Project(
            inputs=list(data.columns),
            levels={name: list(levels) for name, levels in data.layout.levels.items()},
            fills=centre.tolist(),
            centre=centre.tolist(),
            weights=(loadings.T / scale).tolist(),
            bias=None if bias is None else bias.tolist(),
            layers=list(layers),
            outputs=outputs,
        )
        names, levels = zip(*data.shown_encoded_names(), strict=True)
        headings = [f"unit_{number + 1}" for number in range(loadings.shape[1])] if layers else outputs
        table = pl.DataFrame(
            {
                "feature": names,
                "level": pl.Series(levels, dtype=pl.String),
                **dict(zip(headings, loadings.T, strict=True)),
            }
        )
        weight = data.layout.total((loadings**2).sum(axis=1))
        scores = pl.DataFrame({"feature": data.columns, "score": weight / (weight.sum() or 1.0)})
        return Fit(op, scores, {"loadings": table}, {"components": count})

    def _explained(self, fit: Fit, variance: Floats, total: float) -> Fit:
        """Add the scree table: every component's variance, those that were cut too."""
        number = np.arange(1, len(variance) + 1)
        table = pl.DataFrame(
            {
                "component": [f"{self.name}_{one}" for one in number],
                "kept": number <= fit.tables["loadings"].width - 2,
                "variance": variance,
                "share": variance / (total or 1.0),
            }
        )
        return fit.plus({"components": table})


def signed(loadings: Floats) -> Floats:
    """The sign rule: each component's largest loading is positive, and the first by name among equals."""
    size = np.abs(loadings)
    first = (size >= size.max(axis=0) * (1 - 100 * ROUNDING)).argmax(axis=0)
    return loadings * np.where(loadings[first, np.arange(loadings.shape[1])] < 0, -1.0, 1.0)


def fewer_components(step: str, asked: int | None, found: int) -> list[Finding]:
    if asked is None or asked <= found:
        return []
    message = f"components is {asked}, but the columns that reached this step span only {counted(found, 'direction')}."
    answers = [Answer(when="To ask for that many", changes={f"steps.{step}.components": found})] if found else []
    return [Finding(code="fewer_components", kind="information", message=message, answers=answers)]
