"""A network with one hidden layer, whose inputs are squeezed out a whole column at a time."""

import numpy as np

from featsift.arrays import Floats, Ints, Mask

LEARNING_RATE = 0.02
BATCH_ROWS = 256


class Network:
    """Trained by Adam, with a proximal step for the group penalty on each column's input weights."""

    def __init__(self, owner: Ints, hidden: int, outputs: int, softmax: bool, rng: np.random.Generator) -> None:
        self._owner, self._softmax, self._rng = owner, softmax, rng
        self.alive: Mask = np.ones(owner.max() + 1, dtype=bool)
        self._weights = [
            rng.normal(size=(len(owner), hidden)) * 0.5 / np.sqrt(len(owner)),
            rng.normal(size=hidden) * 0.1,
            rng.normal(size=(hidden, outputs)) / np.sqrt(hidden),
            np.zeros(outputs),
        ]
        self._encoded = np.arange(len(owner))
        self._speed = [np.zeros_like(part) for part in self._weights]
        self._noise = [np.zeros((len(owner), 1)), *(np.zeros_like(part) for part in self._weights[1:])]
        self._steps = 0

    @property
    def sizes(self) -> Floats:
        """The length of each column's input weights."""
        return np.sqrt(self._per_column((self._weights[0] ** 2).sum(axis=1)))

    def losses(self, x: Floats, y: Floats) -> Floats:
        """For each row."""
        made = self._forward(x[:, self._encoded])[1]
        return np.asarray(
            -np.log((made * y).sum(axis=1) + 1e-12) if self._softmax else ((made - y) ** 2).sum(axis=1) / 2
        )

    def train(self, x: Floats, y: Floats, weights: Floats, penalty: float, steps: int) -> None:
        """`weights` average 1. The columns that end with no weight are gone for good."""
        for _ in range(steps):
            rows = self._rng.integers(len(x), size=BATCH_ROWS) if len(x) > BATCH_ROWS else np.arange(len(x))
            self._step(x[rows][:, self._encoded], y[rows], weights[rows, None] / len(rows), penalty)
        self.alive = self.sizes > 0
        stays = self.alive[self._owner[self._encoded]]
        self._encoded = self._encoded[stays]
        for state in self._weights, self._speed, self._noise:
            state[0] = state[0][stays]

    def _per_column(self, per_encoded: Floats) -> Floats:
        return np.asarray(np.bincount(self._owner[self._encoded], per_encoded, len(self.alive)), dtype=np.float64)

    def _forward(self, x: Floats) -> tuple[Floats, Floats]:
        first, first_bias, second, second_bias = self._weights
        hidden = np.maximum(x @ first + first_bias, 0.0)
        made = hidden @ second + second_bias
        if self._softmax:
            made = np.exp(made - made.max(axis=1, keepdims=True))
            made /= made.sum(axis=1, keepdims=True)
        return hidden, made

    def _step(self, x: Floats, y: Floats, share: Floats, penalty: float) -> None:
        hidden, made = self._forward(x)
        miss = (made - y) * share
        back = (miss @ self._weights[2].T) * (hidden > 0)
        # Without a penalty of its own, the second layer would grow to undo the shrinking of the first.
        gradients = [x.T @ back, back.sum(axis=0), hidden.T @ miss + penalty * self._weights[2], miss.sum(axis=0)]
        owner = self._owner[self._encoded]
        # One step size for all of a column's weights, so that its proximal step is exact.
        squares = self._per_column((gradients[0] ** 2).mean(axis=1))[owner] / np.bincount(owner)[owner]
        self._steps += 1
        rates = []
        for at, square in enumerate([squares[:, None], *(gradient**2 for gradient in gradients[1:])]):
            self._speed[at] += 0.1 * (gradients[at] - self._speed[at])
            self._noise[at] += 0.01 * (square - self._noise[at])
            rates.append(LEARNING_RATE / (np.sqrt(self._noise[at] / (1 - 0.99**self._steps)) + 1e-6))
            self._weights[at] -= rates[at] * self._speed[at] / (1 - 0.9**self._steps)
        size = self.sizes[owner, None]
        # The pull eases as a column grows, so that strong columns are not shrunk to make room for weak ones.
        self._weights[0] *= np.maximum(1 - rates[0] * penalty / (0.5 + size) / (size + 1e-300), 0.0)
