"""L1-penalised logistic regression, binary or multinomial, by proximal Newton steps on a working set.

scikit-learn's own solvers cannot share work along a path (liblinear) or are slow on it (saga). Here the rows are
read once or twice a step, and each step's small quadratic problem is a Lasso.
"""

from dataclasses import dataclass

import numpy as np

from featsift.models.solvers.quadratic import descend
from featsift.replay.encoding import Floats, Ints

# The curvature only steers the steps, never the optimum, so on a long table a sample of the rows will do.
CURVATURE_ROWS = 8000

State = tuple[Floats, Floats, float, Floats, Floats]  # logits, chances, loss, and the slopes' and intercepts' gradient


@dataclass(frozen=True)
class Coefficients:
    slopes: Floats  # encoded columns x logits. Two classes have one logit, more have one each.
    intercepts: Floats


class Softmax:
    """The mean log loss of a column-major matrix `x` against class codes."""

    def __init__(self, x: Floats, y: Ints, classes: int, weights: Floats | None) -> None:
        self._x, self._binary = x, classes == 2
        self._share = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
        self._truth = (y == np.arange(classes)[:, None])[int(self._binary) :] * 1.0
        self._spread = np.sqrt(np.vecdot(x.T, x.T) / len(y))
        self._spread[self._spread == 0] = 1.0
        self._last: tuple[Coefficients, State] | None = None

    def empty(self) -> Coefficients:
        prior = np.clip(self._truth @ self._share, 1e-9, 1 - 1e-9)
        logits = np.log(prior / (1 - prior)) if self._binary else np.log(prior)
        return Coefficients(np.zeros((self._x.shape[1], len(prior))), logits)

    def largest_penalty(self) -> float:
        """The weakest penalty that leaves no column."""
        return float(np.abs(self._gradient(self._predict(self._logits(self.empty()))[0])[0]).max())

    def chances(self, model: Coefficients) -> Floats:
        """Rows x classes."""
        chance = self._predict(self._logits(model))[0]
        return np.vstack([1 - chance, chance]).T if self._binary else chance.T

    def loss(self, model: Coefficients) -> float:
        return self._predict(self._logits(model))[1]

    def solve(self, penalty: float, start: Coefficients, exact: bool) -> tuple[Coefficients, bool]:
        """Minimise the loss plus `penalty` times the slopes' L1 norm. Also says whether it converged."""
        slopes, intercepts = start.slopes.copy(), start.intercepts.copy()
        logits, chance, loss, gradient, drift = self._state_at(start)
        slack = np.maximum(penalty * (1e-6 if exact else 2e-2), 1e-11 * self._spread[:, None])
        for _ in range(200 if exact else 20):
            excess = np.where(slopes == 0, np.abs(gradient) - penalty, np.abs(gradient + penalty * np.sign(slopes)))
            if (excess <= slack).all() and np.abs(drift).max() <= (1e-8 if exact else 1e-3):
                break
            working = _working_set(slopes, excess)
            step, shift = self._newton(working, chance, gradient, drift, slopes, penalty, exact)
            move = self._logits(Coefficients(step, shift))
            before = loss + penalty * np.abs(slopes).sum()
            for size in 0.5 ** np.arange(30):
                chance, loss = self._predict(logits + size * move)
                if loss + penalty * np.abs(slopes + size * step).sum() <= before + 1e-14:
                    break
            slopes, intercepts, logits = slopes + size * step, intercepts + size * shift, logits + size * move
            gradient, drift = self._gradient(chance)
        else:
            return Coefficients(slopes, intercepts), bool((excess <= 1000 * slack).all())
        model = Coefficients(np.where(np.abs(slopes) * self._spread[:, None] < 1e-7, 0.0, slopes), intercepts)
        if np.array_equal(model.slopes, slopes):
            self._last = model, (logits, chance, loss, gradient, drift)
        return model, True

    def _state_at(self, model: Coefficients) -> State:
        """Along a path each solve starts where the last one ended, which saves two reads of the rows."""
        if self._last is not None and self._last[0] is model:
            return self._last[1]
        logits = self._logits(model)
        chance, loss = self._predict(logits)
        return logits, chance, loss, *self._gradient(chance)

    def _logits(self, model: Coefficients) -> Floats:
        used = np.flatnonzero(model.slopes.any(axis=1))
        if 4 * len(used) < len(model.slopes):
            return model.slopes[used].T @ self._x.T[used] + model.intercepts[:, None]
        return model.slopes.T @ self._x.T + model.intercepts[:, None]

    def _predict(self, logits: Floats) -> tuple[Floats, float]:
        """Each logit's probability on each row, and the loss."""
        top = np.maximum(logits[0], 0.0) if self._binary else logits.max(axis=0)
        odds = np.exp(logits - top)
        total = odds[0] + np.exp(-top) if self._binary else odds.sum(axis=0)
        return odds / total, float(self._share @ (np.log(total) + top - (logits * self._truth).sum(axis=0)))

    def _gradient(self, chance: Floats) -> tuple[Floats, Floats]:
        residual = (chance - self._truth) * self._share
        return (residual @ self._x).T, residual.sum(axis=1)

    def _newton(
        self,
        working: tuple[Ints, Ints],
        chance: Floats,
        gradient: Floats,
        drift: Floats,
        slopes: Floats,
        penalty: float,
        exact: bool,
    ) -> tuple[Floats, Floats]:
        """The steps for the slopes and the intercepts that minimise the penalised quadratic model."""
        size = len(working[0])
        curvature = self._curvature(working, chance, exact)
        # The intercepts are free, so they are solved out. Moving all of them alike changes nothing, hence `pinv`.
        inverse = np.linalg.pinv(curvature[size:, size:], rcond=1e-12, hermitian=True)
        coupling = inverse @ curvature[size:, :size]
        step = np.zeros_like(slopes)
        if size:
            gram = curvature[:size, :size] - curvature[:size, size:] @ coupling
            gram[np.diag_indices(size)] += 1e-9 * np.diag(curvature)[:size] + 1e-14 * self._spread[working[0]] ** 2
            now = slopes[working]
            pull = gram @ now - gradient[working] + coupling.T @ drift
            yy = max(float(now @ (2 * pull - gram @ now)), 0.0) + 1
            sweeps = max(min(int((1e9 if exact else 2e7) / size**2), 2000 if exact else 100), 10)
            step[working] = descend(gram, pull, yy, penalty, 0.0, now, 1e-13 if exact else 1e-6, sweeps)[0] - now
        return step, -inverse @ drift - coupling @ step[working]

    def _curvature(self, working: tuple[Ints, Ints], chance: Floats, exact: bool) -> Floats:
        """The Hessian over the working slopes, followed by the intercepts."""
        encoded, logit = working[0], np.concatenate([working[1], np.arange(len(chance))])
        rows, share = self._curvature_sample(chance, max(CURVATURE_ROWS, 10 * len(logit)) * (4 if exact else 1))
        chance = chance[:, rows]
        values = np.ones((len(logit), len(rows)))
        for index, encoded_column in enumerate(encoded):
            np.take(self._x[:, encoded_column], rows, out=values[index], mode="clip")
        if self._binary:
            values *= np.sqrt(share * chance[0] * (1 - chance[0]))
            curvature: Floats = values @ values.T
        else:
            weighted = values * chance[logit] * np.sqrt(share)
            curvature = -(weighted @ weighted.T)
            for one in range(len(chance)):
                own = np.flatnonzero(logit == one)
                curvature[np.ix_(own, own)] += (values[own] * (share * chance[one])) @ values[own].T
        if len(rows) < len(self._share):
            # A rare flag that the sample missed would look flat, and invite a huge step.
            unseen = np.flatnonzero(
                values[: len(encoded)].std(axis=1) < 0.1 * self._spread[encoded] * values[-1].mean()
            )
            curvature[unseen, unseen] += self._spread[encoded[unseen]] ** 2 * curvature[-1, -1]
        return curvature

    def _curvature_sample(self, chance: Floats, most: int) -> tuple[Ints, Floats]:
        """Rows taken at even steps of cumulated curvature, with the shares that they stand for."""
        if len(self._share) <= most:
            return np.arange(len(self._share)), self._share
        bend = (chance * (1 - chance)).sum(axis=0) + 1e-12
        reach = np.cumsum(bend * self._share)
        rows, times = np.unique(np.searchsorted(reach, (np.arange(most) + 0.5) * reach[-1] / most), return_counts=True)
        return rows, times * reach[-1] / most / bend[rows]


def _working_set(slopes: Floats, excess: Floats) -> tuple[Ints, Ints]:
    """The slopes in use, and as many again of those that pull hardest against the penalty."""
    working = (slopes != 0).ravel()
    pull = np.where(working, 0.0, excess.ravel())
    entering = np.flatnonzero(pull > 0)
    working[entering[np.argsort(-pull[entering], kind="stable")[: max(working.sum(), 32)]]] = True
    encoded, logits = np.nonzero(working.reshape(slopes.shape))
    return encoded, logits
