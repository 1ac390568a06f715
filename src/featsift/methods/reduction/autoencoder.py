"""Learned components, from the encoder half of a small network that rebuilds its own input."""

from typing import Literal

import numpy as np
import sklearn.neural_network
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import design
from featsift.execution.parallel import one_blas_thread
from featsift.methods.base import EVERY_TARGET
from featsift.methods.fit import Fit
from featsift.methods.reduction.base import Reducer, fewer_components
from featsift.replay.ops import Layer
from featsift.statistics.linear import unit_scale

BATCH_ROWS = 128


class Autoencoder(Reducer):
    """Replaces the standardised columns by the narrow middle of a tanh network that learns to rebuild them."""

    serves = (*EVERY_TARGET, None)
    holds_rows = True
    example = {"components": 2, "steps": 100}

    method: Literal["autoencoder"] = "autoencoder"
    components: int = Field(ge=1, description="The width of the middle layer.")
    hidden: int = Field(
        32, ge=1, le=4096, description="Units on each side of it; at least twice `components` are used."
    )
    steps: int = Field(
        3000, ge=1, le=10_000_000, description="Training steps of 128 rows, rounded up to whole passes over the rows."
    )

    def _reduce(self, data: Dataset) -> Fit:

        count = min(self.components, int((~data.profile.constant).sum()))
        hidden = max(self.hidden, 2 * count)
        x = np.ascontiguousarray(design(data, np.arange(len(data.rows)), standardize=True)[0])
        batch = min(BATCH_ROWS, len(x))
        passes = -(-self.steps * batch // len(x))
        network = sklearn.neural_network.MLPRegressor(
            hidden_layer_sizes=(hidden, count, hidden),
            activation="tanh",
            batch_size=batch,
            learning_rate_init=3e-3,
            max_iter=passes,
            n_iter_no_change=passes,
            random_state=data.seed,
        )
        with one_blas_thread():
            network.fit(x, x if x.shape[1] > 1 else x[:, 0], data.rows.weights)
        middle = Layer(activation="tanh", weights=network.coefs_[1].T.tolist(), bias=network.intercepts_[1].tolist())
        scale = unit_scale(data.profile.squares / data.rows.weight, standardize=True)
        loadings = network.coefs_[0] * ~data.profile.constant[:, None]
        fit = self._project(data, data.profile.mean, scale, loadings, network.intercepts_[0], [middle])
        return fit.plus(warnings=fewer_components(self.name, self.components, count))
