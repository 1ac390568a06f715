"""Correlations between the columns of a sparse table. Two columns' product needs only the rows where both are set."""

import numpy as np

from featsift.arrays import Floats, Ints, Mask, Sparse
from featsift.dataset.dataset import Dataset
from featsift.statistics.centred import ratio
from featsift.statistics.sparse import scaled, sparse_centre
from featsift.statistics.ties import ROUNDING


class SparseCorrelations:
    def __init__(self, data: Dataset) -> None:
        profile = data.profile
        centre = sparse_centre(profile.mean, profile.variance)
        factor = ratio(np.ones(1), np.sqrt(profile.variance))
        self._matrix = (scaled(data.sparse, centre, factor) * np.sqrt(data.rows.shares)[:, None]).tocsc()
        self._mean = (profile.mean - centre) * factor

    @staticmethod
    def of(data: Dataset) -> "SparseCorrelations | None":
        """None where the table is dense, or its cross-products serve."""
        return None if data.sparse is None or data.full_form else SparseCorrelations(data)

    def between(self, some: Ints, others: Ints) -> Floats:
        products = self._products(some, others).toarray() - np.outer(self._mean[some], self._mean[others])
        return np.asarray(np.minimum(np.abs(products), 1.0))

    def may_pass(self, some: Ints, others: Ints, limit: float) -> tuple[Mask, Mask]:
        """As `Screen.may_pass`."""
        products, limit = self._products(some, others).tocoo(), limit - ROUNDING
        one, other = some[products.row], others[products.col]
        close = (np.abs(products.data - self._mean[one] * self._mean[other]) > limit) & (one != other)
        # Two columns that are never set on the same row correlate by the product of their means.
        means, other_means = np.abs(self._mean[some]), np.abs(self._mean[others])
        passing, partners = means * other_means.max() > limit, other_means * means.max() > limit
        passing[products.row[close]] = partners[products.col[close]] = True
        return passing, partners

    def _products(self, some: Ints, others: Ints) -> Sparse:
        return self._matrix[:, some].T @ self._matrix[:, others]
