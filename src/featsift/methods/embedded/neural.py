"""Select with a small network, from dense to sparse."""

from typing import Literal

import numpy as np
from pydantic import Field

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import completed, design
from featsift.execution.parallel import one_blas_thread
from featsift.execution.progress import working
from featsift.methods.ranking import Evidence, Ranker
from featsift.models.curve import Curve
from featsift.models.network import Network
from featsift.statistics.ties import best_first

PENALTIES = np.geomspace(1e-3, 3.0, 40)


class Neural(Ranker):
    """Trains a one-layer ReLU network, then raises a penalty on each column's input weights until all are gone.

    A column scores the last penalty that it survived. With no cut-off, it keeps the columns of the sparsest
    network within one standard error of the best on one held-out fold. It finds interactions, given enough rows.
    """

    family = "embed"
    holds_rows = True
    caps_levels = True
    uncut = "all"
    example = {"steps": 15}

    method: Literal["neural"] = "neural"
    hidden: int = Field(32, ge=1, le=4096, description="Hidden units.")
    steps: int = Field(100, ge=1, le=100_000, description="Training steps, of up to 256 rows, at each of 40 penalties.")

    def evidence(self, data: Dataset) -> Evidence:
        indices = data.folds.indices(data.splits[-1])
        train, test = map(data.rows.take, indices)
        x, held_x = map(np.ascontiguousarray, design(data, *indices, standardize=True))
        y, held_y = train.target.matrix(), test.target.matrix()
        if not train.target.has_indicators:
            completed([y, held_y], train.weights, standardize=True)
        weights = train.shares * len(train)
        held_weights = test.shares * len(test)
        rng = np.random.default_rng(data.seed)
        network = Network(data.layout.owner, self.hidden, y.shape[1], train.target.has_indicators, rng)
        varies = ~np.logical_and.reduceat(data.profile.constant, data.layout.starts)
        survived, last_size = np.zeros((2, len(data.columns)))
        losses = []
        with one_blas_thread(), working("training", len(PENALTIES)) as advance:
            network.train(x, y, weights, 0.0, self.steps)
            for penalty in PENALTIES:
                network.train(x, y, weights, penalty, self.steps)
                alive = network.alive & varies
                survived[alive], last_size[alive] = penalty, network.sizes[alive]
                losses.append(network.losses(held_x, held_y) * held_weights)
                advance(1)
                if not alive.any():
                    break
        # Each held-out row stands in for a fold. The curve wants the sparsest network first.
        curve, penalties = Curve(np.column_stack(losses[::-1])), PENALTIES[: len(losses)][::-1]
        index, _ = curve.choose("one_se", lambda at: bool((survived >= penalties[at]).any()))
        chosen = float(penalties[index])
        uncut = all(value is None for value in self._cut_offs().values())
        gone = f"the network let go of it before the penalty reached {chosen:.3g}, where it predicts well enough"
        return Evidence(
            survived,
            "last penalty survived",
            order=best_first(survived, last_size),
            ruled_out=dict.fromkeys(np.flatnonzero(survived < chosen).tolist(), gone) if uncut else {},
            tables={"path": curve.table(index, alpha=penalties)},
        )
