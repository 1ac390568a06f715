"""Drop the columns that the others, together, can predict."""

from typing import Literal

import numpy as np
from pydantic import Field

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import independent_encoded, least_squares
from featsift.dataset.measures.association import with_target
from featsift.errors import InputError, counted, quoted
from featsift.execution.progress import working
from featsift.methods.base import EVERY_TARGET, Method
from featsift.methods.fit import Fit, selection
from featsift.statistics.basis import Basis
from featsift.statistics.centred import block
from featsift.statistics.ties import above, best_first

# Taking out a column with a larger VIF cancels too many digits, so the inverse is then made afresh.
LARGEST_UPDATED = 1e5
# How far the entries of an inverted correlation matrix may be off, as a share of the largest.
INVERSE_NOISE = 1e-6


class _Inflation:
    """The inverse correlation matrix of some columns, kept up to date as they leave."""

    def __init__(self, correlations: Floats, encoded: dict[int, Ints]) -> None:
        self._correlations, self.encoded = correlations, encoded
        self._own = {column: np.linalg.slogdet(block(correlations, own, own))[1] for column, own in encoded.items()}
        self._invert()

    def _all_encoded(self) -> Ints:
        return np.concatenate([np.empty(0, dtype=np.intp), *self.encoded.values()])

    def _sizes(self) -> Ints:
        return np.array([len(own) for own in self.encoded.values()], dtype=np.intp)

    def _invert(self) -> None:
        self._inverse = np.linalg.inv(block(self._correlations, self._all_encoded(), self._all_encoded()))

    def factors(self) -> Floats:
        """Fox and Monette's generalised VIF per degree of freedom, which for a number is the plain one."""
        sizes, columns = self._sizes(), list(self.encoded)
        starts = np.cumsum(sizes) - sizes
        factors = np.diag(self._inverse)[starts]
        for index in np.flatnonzero(sizes > 1):
            own = slice(starts[index], starts[index] + sizes[index])
            logarithm = np.linalg.slogdet(self._inverse[own, own])[1] + self._own[columns[index]]
            factors[index] = np.exp(logarithm / sizes[index])
        return np.asarray(np.maximum(factors, 1.0))

    def remove(self, column: int) -> None:
        leaves = np.isin(self._all_encoded(), self.encoded.pop(column))
        own, cross = self._inverse[np.ix_(leaves, leaves)], self._inverse[leaves][:, ~leaves]
        if own.max() > LARGEST_UPDATED:
            self._invert()
        else:
            self._inverse = self._inverse[~leaves][:, ~leaves]
            self._inverse -= cross.T @ np.linalg.solve(own, cross)

    def chief_predictor(self, encoded: Ints) -> int | None:
        """The encoded column with the largest standardised coefficient where `encoded` is regressed on those left."""
        if not self.encoded:
            return None
        weights = np.abs(self._inverse @ block(self._correlations, self._all_encoded(), encoded)).max(axis=1)
        return int(self._all_encoded()[best_first(weights, noise=INVERSE_NOISE)[0]])


class Vif(Method):
    """Drops the column with the largest variance inflation factor, again and again, until none is above the threshold.

    A text column or a set has the generalised VIF per degree of freedom. The score is 1 / VIF.
    It needs more rows than columns.
    """

    family = "filter"
    serves = (*EVERY_TARGET, None)

    method: Literal["vif"] = "vif"
    threshold: float = Field(10.0, gt=1, description="The largest VIF that a kept column may have.")

    def _fit(self, data: Dataset) -> Fit:
        encoded = independent_encoded(data)
        width = sum(map(len, encoded))
        if width >= len(data.rows):
            raise InputError(
                f"vif needs more rows than columns, or any column is a combination of the others. Here are "
                f"{counted(len(data.rows), 'row')} and {width:,} encoded columns. Use `correlation`, or put a filter "
                f"first, such as {{method: mrmr, k: {max(len(data.rows) // 4, 1)}}}."
            )
        correlations = least_squares(data, standardize=True).gram()
        sets = data.column_sets
        encoded = _by_set(data, encoded, correlations)
        fixed = sets.any(data.must_keep)
        says = np.zeros(len(sets)) if not data.target else sets.largest(with_target(data).strength)
        # Of columns that make each other exactly, or that tie, the last in this order goes.
        order = best_first(fixed * 1.0, says).tolist()
        basis = Basis(correlations)
        free = {one: encoded[one] for one in order if len(encoded[one]) and basis.add_whole(encoded[one])}
        inflation = _Inflation(correlations, free)
        vif = np.array([np.inf if len(own) else np.nan for own in encoded])
        self._eliminate(fixed, inflation, vif)
        kept = np.isin(np.arange(len(encoded)), list(inflation.encoded)) & ~above(vif, self.threshold)
        related: list[str | None] = [None] * len(encoded)
        reasons = [f"VIF {factor:.4g} is not above {self.threshold:g}" for factor in vif]
        for one in np.flatnonzero(~kept).tolist():
            if np.isnan(vif[one]):
                reasons[one] = "constant or empty, so it has no VIF"
                continue
            reasons[one] = f"VIF {vif[one]:.4g} is above {self.threshold:g}"
            if np.isinf(vif[one]):
                levels = "some of its levels are" if data.layout.categorical[sets.members(one)[0]] else "it is"
                what = "part of its set is" if sets.sizes[one] > 1 else levels
                reasons[one] = f"VIF is infinite: {what} an exact linear combination of other columns"
            chief = None if one in inflation.encoded else inflation.chief_predictor(encoded[one])
            if chief is not None:
                related[one] = data.columns[data.layout.owner[chief]]
                reasons[one] += f"; of those kept, {quoted(related[one])} does most to predict it"
        ids = sets.ids
        return selection(
            data,
            1 / vif[ids],
            kept[ids],
            [reasons[one] for one in ids],
            related=[related[one] for one in ids],
            extra={"vif": vif[ids]},
        )

    def _eliminate(self, fixed: Mask, inflation: _Inflation, vif: Floats) -> None:
        """Notes in `vif` each set's factor when it left, or at the end. Those that are `fixed` never leave."""
        with working("removing columns", len(inflation.encoded)) as advance:
            while inflation.encoded:
                left = np.array(list(inflation.encoded))
                vif[left] = inflation.factors()
                rivals = left[above(vif[left], self.threshold) & ~fixed[left]]
                if not rivals.size:
                    break
                inflation.remove(int(rivals[best_first(-vif[rivals], noise=INVERSE_NOISE)[-1]]))
                advance(1)


def _by_set(data: Dataset, encoded: list[Ints], correlations: Floats) -> list[Ints]:
    """Each set's encoded columns, less those that the rest of the set implies, as the last of some indicators is."""
    sets, found = data.column_sets, []
    for members in sets.split(np.argsort(sets.ids, kind="stable")):
        own = np.concatenate([encoded[column] for column in members])
        if len(members) > 1:
            basis = Basis(block(correlations, own, own))
            own = own[[index for index in range(len(own)) if basis.add(index)]]
        found.append(own)
    return found
