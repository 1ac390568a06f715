"""Any loss, by passes over the rows. A long table is streamed, and so is never held; any other is read once."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset, require_memory
from featsift.dataset.folds import Split
from featsift.dataset.rows import Rows
from featsift.dataset.targets.loss import Loss
from featsift.execution.parallel import one_blas_thread
from featsift.lazy import lazy
from featsift.models.solvers.curvature import Curvature, Gram, of_rows
from featsift.models.solvers.matrix import Matrix
from featsift.models.solvers.passes import Chunk, LossSums, PassRequest, Plan, sums_of_batch
from featsift.models.solvers.problem import ALL_ROWS, Model, Point, Problem, columns_of
from featsift.models.solvers.sample import CurvatureSample, Draw, SharedCurvatures, marks
from featsift.statistics.centred import ratio
from featsift.statistics.linear import unit_scale

FEWEST_LONG_VALUES, MOST_HELD_VALUES = 1_000_000, 24_000_000
MOST_SAMPLED_VALUES, MOST_SAMPLED_PREDICTORS = 8_000_000, 32_000_000
# With fewer rows than this, or than this many for each column, a sample would save little and steer badly.
FEWEST_ROWS_TO_SAMPLE, FEWEST_ROWS_FOR_A_COLUMN = 8192, 20
SAMPLED_ROWS_FOR_A_COEFFICIENT = 40
PREVIEWED_SHARE = 0.06


class RowProblem(Problem):
    """All folds share one matrix, centred and filled by the means of all rows. Each scales it by its own rows."""

    def __init__(
        self, data: Dataset, splits: Sequence[Split], standardize: bool, loss_of: Callable[[Rows], Loss] = Rows.loss
    ) -> None:
        self._data, self.folds, self.count, self.weight = data, len(splits), len(data.rows), data.rows.weight
        loss, width = loss_of(data.rows.condensed), data.layout.width
        self.is_quadratic, self._baseline = loss.is_quadratic, loss.baseline()
        trains, holds_out = self._divide_rows(splits)
        factor = self._scale_columns(splits, standardize)
        outputs, gaps = len(self._baseline), data.profile.count < self.count
        # Where the splits cross in many ways, the parts are too many to sum up one by one.
        by_parts = loss.is_separable and not (splits and data.folds.is_tangled)
        self._plan = Plan(data.layout, data.centre, factor, gaps, loss_of, outputs, by_parts, trains, holds_out)

        is_sampled = data.sparse is None and self.count > max(FEWEST_ROWS_TO_SAMPLE, FEWEST_ROWS_FOR_A_COLUMN * width)
        is_streamed = is_sampled and by_parts and self.count * width > MOST_HELD_VALUES
        # With several outputs, even a few models keep the processor busier than its memory.
        self.is_long = is_streamed or (is_sampled and outputs == 1 and self.count * width > FEWEST_LONG_VALUES)
        self._held = None if is_streamed else self._read()
        constant = PassRequest(np.array([ALL_ROWS]), self.columns[-1:], self._baseline[None, :, None], self.columns)
        with one_blas_thread():
            if self._held and not is_sampled:
                self._sample, self._fingerprints = CurvatureSample.whole(self._held), marks(self._held)
                self._constant_sums = self._held.sums(constant)
            else:
                self._draw_sample(constant)
        self._shared = SharedCurvatures(self._sample) if is_sampled and outputs == 1 else None

    def _divide_rows(self, splits: Sequence[Split]) -> tuple[Mask, Mask]:
        """Gives folds x parts: which parts each fold trains on, and which it holds out."""
        self._folds = self._data.folds if splits else None
        whole = np.array([1.0 * self.count]), np.array([self.weight])
        counts, weights = self._folds.totals(self._data.rows) if self._folds else whole
        trains = _membership([*(split.train for split in splits), range(len(counts))], len(counts))
        holds_out = _membership([*(split.test for split in splits), ()], len(counts))
        self._weights, self._held_weights, self._held_counts = trains @ weights, holds_out @ weights, holds_out @ counts
        return trains, holds_out

    def _scale_columns(self, splits: Sequence[Split], standardize: bool) -> Floats:
        """Gives the factors that take the shared matrix to unit variance."""
        profiles = [*(self._data.profile_of(split.train) for split in splits), self._data.profile]
        variances = np.array([profile.squares * ~profile.constant for profile in profiles]) / self._weights[:, None]
        scales, overall = np.array([unit_scale(one, standardize) for one in variances]), np.sqrt(variances[ALL_ROWS])
        self.spreads = _with_intercept(np.sqrt(variances) / scales)
        # What turns a fold's coefficients into those of the shared matrix.
        self._units = _with_intercept(overall / scales * (variances > 0))
        return ratio(np.ones(len(overall)), overall)

    def _read(self) -> Chunk:
        data, width = self._data, self._data.layout.width
        parts = self._folds.part if self._folds else np.zeros(self.count, dtype=np.intp)
        if data.sparse is not None:
            return self._plan.sparse_chunk(data.sparse, data.rows, parts)
        # Many short columns are slow to encode, so use the matrix that the steps share, where there is one.
        if data.cache.has("matrix", data.columns):
            return self._plan.chunk(data, data.rows, parts)
        require_memory(self.count, width)
        frames = [batch.frame for batch in data.batches()]
        return self._plan.chunk(frames[0] if len(frames) == 1 else pl.concat(frames), data.rows, parts)

    def _draw_sample(self, constant: PassRequest) -> None:
        data, width, outputs = self._data, self._data.layout.width, self._plan.outputs
        wanted = 4 * SAMPLED_ROWS_FOR_A_COEFFICIENT * width * outputs
        size = min(wanted, MOST_SAMPLED_VALUES // width, MOST_SAMPLED_PREDICTORS // outputs)
        size = max(size, FEWEST_ROWS_FOR_A_COLUMN * width // 2, FEWEST_ROWS_TO_SAMPLE)
        draw = Draw.of(self._plan, data.rows, data.profile, constant, size)
        if self._held:
            drawn = draw.from_chunk(self._held)
        else:
            drawn = data.gather(partial(draw.from_batch, self._plan), "sampling rows", width + outputs)
        self._sample = CurvatureSample.of(self._plan, drawn, data.rows, self._folds, size)
        self._fingerprints, self._constant_sums = drawn.fingerprints, drawn.sums

    @lazy
    def origin(self) -> Point:
        return self._points([self.constant(ALL_ROWS)], self.columns, self._constant_sums)[0]

    def preview(self) -> Matrix | None:
        if not self.is_long:
            return None
        x, loss = self._sample.training(ALL_ROWS, self.columns, int(self.count * PREVIEWED_SHARE))
        return Matrix(x * self._units[ALL_ROWS, :, None], loss)

    def constant(self, fold: int) -> Model:
        intercept = self.columns[-1:]
        if fold == ALL_ROWS:
            return Model(fold, intercept, self._baseline[:, None])
        return Model(fold, intercept, self._sample.training(fold, intercept, self._sample.size)[1].baseline()[:, None])

    def evaluate(self, models: Sequence[Model], columns: Ints) -> list[Point]:
        sparse = [model.sparse() for model in models]
        folds, used = np.array([model.fold for model in models]), columns_of(sparse)
        # Copying out most of the columns costs more than multiplying the rest by 0.
        used = columns if 2 * len(used) > len(columns) else used
        coefficients = np.array([model.on(used) * self._units[model.fold, used] for model in sparse])
        request = PassRequest(folds, used, coefficients, columns)
        return self._points(sparse, columns, self._held.sums(request) if self._held else self._gathered(request))

    def _points(self, models: Sequence[Model], columns: Ints, sums: LossSums) -> list[Point]:
        folds = [model.fold for model in models]
        weights, held_weights = self._weights[folds], self._held_weights[folds]
        held_out = ratio(sums.held_out, held_weights)
        variance = ratio(ratio(sums.held_out_squares, held_weights) - held_out**2, self._held_counts[folds])
        return [
            Point(
                Model(model.fold, columns, model.on(columns)),
                loss=sums.loss[at] / weights[at],
                gradient=sums.gradient[at] * (self._units[model.fold, columns] / weights[at]),
                noise=(sums.gradient_squares[at] / self._plan.outputs) ** 0.5 / weights[at],
                held_out=held_out[at],
                held_out_variance=variance[at],
            )
            for at, model in enumerate(models)
        ]

    def _gathered(self, request: PassRequest) -> LossSums:
        """Reads only the table's columns that the request needs."""
        plan, layout = self._plan, self._data.layout
        owners = np.unique(layout.owner[request.wanted[:-1]]) if len(request.wanted) > 1 else np.zeros(1, dtype=np.intp)
        data, encoded = self._data.at(owners), layout.encoded_indices(owners)
        plan = replace(
            plan,
            layout=layout.only(data.columns),
            centre=plan.centre[encoded],
            factor=plan.factor[encoded],
            gaps=plan.gaps[encoded],
        )
        used, wanted = (np.searchsorted(encoded, columns) for columns in (request.used, request.wanted))
        summarise = partial(sums_of_batch, plan, self._folds, replace(request, used=used, wanted=wanted))
        # Batches of as many rows in every pass, so that the allocator can reuse their memory.
        return data.gather(summarise, "fitting", layout.width + plan.outputs)

    def curvature(self, model: Model, exact: bool) -> tuple[Curvature, Floats]:
        size = self._sample.size if exact else SAMPLED_ROWS_FOR_A_COEFFICIENT * model.coefficients.size
        x, loss = self._sample.training(model.fold, model.columns, size)
        return of_rows(x * self._units[model.fold, model.columns, None], loss, model.coefficients)

    def shared_curvature(self, model: Model, working: Ints) -> tuple[Curvature, Floats] | None:
        if self._shared is None:
            return None
        units = self._units[model.fold, model.columns]
        gram, centres = self._shared.near(Model(ALL_ROWS, model.columns, model.coefficients * units), working)
        return Gram(gram * np.outer(units[working], units[working])), centres * units[working]

    def fingerprints(self) -> Floats:
        return self._fingerprints * self._units[ALL_ROWS, :] / math.sqrt(len(self._data.rows))


def _membership(sides: Sequence[Sequence[int]], parts: int) -> Mask:
    return np.array([np.isin(np.arange(parts), side) for side in sides])


def _with_intercept(by_column: Floats) -> Floats:
    return np.pad(by_column, ((0, 0), (0, 1)), constant_values=1.0)
