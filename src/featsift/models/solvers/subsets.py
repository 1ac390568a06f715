"""Least squares on a changing subset of columns, with the held-out error of every single change, from statistics."""

import numpy as np

from featsift.arrays import Floats, Ints, Mask
from featsift.statistics.linear import Dual, Linear

# Added to the diagonal of standardised columns. It is too small to move a well-posed fit, and gives collinear
# columns the solution of least norm, as scikit-learn does, with no rank to decide.
JITTER = 1e-7
# Updates are given up for a fresh solve once they have cancelled this much of a pivot.
CANCELLATION = 1e3
# Up to this many encoded columns, sweeping is cheap whatever the number of rows.
FEW_COLUMNS = 500


class Tableau:
    """The sweep operator, on encoded columns. It keeps only the rows of those in the fit, so it suits wide tables.

    Each column has a direction in which the coefficients move when it enters or leaves. The move is `cross / pivots`
    long, and `spread` is the held-out variance along it.
    """

    def __init__(self, train: Linear, test: Linear, inside: Mask) -> None:
        self.train, self.test, self.inside = train, test, inside.copy()
        self.held: Ints = np.flatnonzero(inside)
        held, unit = self.held, np.eye(inside.sum())
        gram, seen = train.gram(None, held).T, test.gram(None, held).T
        wanted = np.hstack([gram, train.xy[held]])
        wanted[:, held] = -unit
        self.rows, fitted = np.hsplit(np.linalg.solve(gram[:, held] + JITTER * unit, wanted), [len(inside)])
        self.cross = train.xy - gram.T @ fitted
        self.cross[held] = fitted
        self.pivots = np.maximum(train.variance - _dots(gram, self.rows), 0.0) + JITTER
        self.pivots[held] = np.diag(self.rows[:, held])
        self.spread = _dots(self.rows, seen[:, held] @ self.rows)
        self.spread += np.where(inside, 0.0, test.variance - 2 * _dots(seen, self.rows))
        self.peaks = np.abs(self.pivots)

    @property
    def coefficients(self) -> Floats:
        return np.where(self.inside[:, None], self.cross, 0.0)

    @property
    def worn(self) -> bool:
        return bool((self.peaks > CANCELLATION * np.abs(self.pivots))[self.held].any())

    def sweep(self, encoded_column: int) -> None:
        """Take the column into the fit, or out of it."""
        held, entering = self.held, not self.inside[encoded_column]
        direction = np.zeros(len(self.inside))
        direction[held] = -self.rows[:, encoded_column]
        if entering:
            direction[encoded_column] = 1.0
            row = self.train.times(direction)
            row[held], row[encoded_column] = self.rows[:, encoded_column], max(row[encoded_column], 0.0) + JITTER
        else:
            row = self.rows[held == encoded_column][0]
        pivot, cross = row[encoded_column], self.cross[encoded_column].copy()
        step, shared = row / pivot, self._along(self.test.times(direction)[:, None])[:, 0]
        self.spread += step * (step * shared[encoded_column] - 2 * shared)
        self.pivots -= step * row
        self.cross -= np.outer(step, cross)
        self.rows -= np.outer(row[held], step)
        self.spread[encoded_column], self.pivots[encoded_column] = shared[encoded_column] / pivot**2, -1 / pivot
        self.cross[encoded_column], self.rows[:, encoded_column] = cross / abs(pivot), row[held] / abs(pivot)
        self.inside[encoded_column] = entering
        if entering:
            step[encoded_column] = -1 / pivot
            self.rows, self.held = np.vstack([self.rows, step]), np.append(held, encoded_column)
        else:
            self.rows, self.held = self.rows[held != encoded_column], held[held != encoded_column]
        self.peaks = np.where(self.inside, np.maximum(self.peaks, np.abs(self.pivots)), 0.0)

    def changes(self, encoded: Ints, blocks: list[Ints]) -> Floats:
        """What flipping each encoded column, then each block of them, adds to each target's held-out error."""
        slope = self.test.xy - self.test.times(self.coefficients)
        length = self.cross[encoded] / self.pivots[encoded, None]
        changes = [length * (length * self.spread[encoded, None] - 2 * self._along(slope)[encoded])]
        if blocks:
            moves = np.hstack([self._move(block) for block in blocks])
            changes.append(
                _dots(moves, self.test.times(moves) - 2 * np.tile(slope, len(blocks))).reshape(len(blocks), -1)
            )
        return np.vstack(changes)

    def _move(self, block: Ints) -> Floats:
        """How the coefficients change when the block flips."""
        move, rows = np.zeros(self.cross.shape), self.rows[:, block]
        if self.inside[block[0]]:
            indices = np.flatnonzero(np.isin(self.held, block))
            length = np.linalg.solve(rows[indices], self.cross[self.held[indices]])
        else:
            left = self.train.gram(block) - self.train.gram(block, self.held) @ rows
            move[block] = length = np.linalg.solve(left + JITTER * np.eye(len(block)), self.cross[block])
        move[self.held] = -rows @ length
        return move

    def _along(self, vectors: Floats) -> Floats:
        """The product of every column's direction with these vectors."""
        return np.asarray(np.where(self.inside[:, None], 0.0, vectors) - self.rows.T @ vectors[self.held])


class Kernel:
    """The same answers from a rows x rows matrix, for a fit with far more columns than rows."""

    def __init__(self, train: Dual, test: Dual, inside: Mask) -> None:
        self.train, self.test, self.inside = train, test, inside.copy()
        self.x = train.x[:, inside]
        self.kernel = self.x @ self.x.T + JITTER * np.eye(train.count)
        self.duals = np.linalg.solve(self.kernel, train.y)
        self.coefficients = np.zeros_like(train.xy)
        self.coefficients[inside] = self.x.T @ self.duals

    def changes(self, encoded: Ints, blocks: list[Ints]) -> Floats:
        x, seen = self.train.x, self.test.x
        solved = np.linalg.solve(self.kernel, x)
        shifts = (seen[:, self.inside] @ self.x.T) @ solved - seen
        residual = self.test.y - seen @ self.coefficients
        sign, pull = np.where(self.inside, -1.0, 1.0), x.T @ self.duals
        length = (pull / (sign + _dots(x, solved))[:, None])[encoded]
        changes = [length * (length * _dots(shifts, shifts)[encoded, None] + 2 * (shifts.T @ residual)[encoded])]
        for block in blocks:
            pivot = np.diag(sign[block]) + x[:, block].T @ solved[:, block]
            shift = shifts[:, block] @ np.linalg.solve(pivot, pull[block])
            changes.append(_dots(shift, shift + 2 * residual)[None])
        return np.vstack(changes)


class SubsetFit:
    """One standardised split. A candidate is a block of encoded columns that enters or leaves the fit whole.

    Subsets that differ by one encoded column cost a rank-one update.
    """

    def __init__(self, train: Linear, test: Linear, owner: Ints) -> None:
        """`owner` gives the number of each encoded column's candidate."""
        self.train, self.test, self._owner, self._sizes = train, test, owner, np.bincount(owner)
        self._by_owner, self._starts = np.argsort(owner, kind="stable"), np.cumsum(self._sizes) - self._sizes
        self._last: Tableau | Kernel | None = None

    def _block(self, candidate: int) -> Ints:
        return self._by_owner[self._starts[candidate] :][: self._sizes[candidate]]

    def errors(self, inside: Mask) -> Floats:
        """The held-out mean squared error of each target."""
        coefficients = self._solved(inside).coefficients
        return np.diag(self.test.yy) + _dots(coefficients, self.test.times(coefficients) - 2 * self.test.xy)

    def trials(self, inside: Mask, candidates: Ints) -> Floats:
        """Candidates x targets: the errors after each candidate by itself enters or leaves."""
        single = self._sizes[candidates] == 1
        blocks = [self._block(candidate) for candidate in candidates[~single]]
        changes = self._solved(inside).changes(self._by_owner[self._starts[candidates[single]]], blocks)
        return np.asarray(self.errors(inside) + changes[np.argsort(np.argsort(~single, kind="stable"))])

    def strengths(self, inside: Mask, units: Floats) -> Floats:
        """The standard deviation of each candidate's part of the prediction: for a number, its coefficient's size.

        Each target's prediction is divided by its entry in `units`.
        """
        coefficients = self._solved(inside).coefficients / units
        variances = np.bincount(self._owner, (coefficients**2).sum(axis=1))
        for candidate in np.flatnonzero(inside & (self._sizes > 1)).tolist():
            block = self._block(candidate)
            variances[candidate] = np.vdot(coefficients[block], self.train.gram(block) @ coefficients[block])
        return np.sqrt(np.maximum(variances, 0.0))

    def _solved(self, candidates: Mask) -> Tableau | Kernel:
        inside, last, train, test = candidates[self._owner], self._last, self.train, self.test
        if last is not None:
            flipped = np.flatnonzero(inside != last.inside)
            if not flipped.size:
                return last
            if flipped.size == 1 and isinstance(last, Tableau):
                last.sweep(int(flipped[0]))
                if not last.worn:
                    return last
        if isinstance(train, Dual) and isinstance(test, Dual) and inside.sum() > max(train.count, FEW_COLUMNS):
            self._last = Kernel(train, test, inside)
        else:
            self._last = Tableau(train, test, inside)
        return self._last


def _dots(one: Floats, other: Floats) -> Floats:
    """Column by column."""
    return np.asarray(np.einsum("ij,ij->j", one, other))
