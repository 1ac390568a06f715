"""A test that some sums are 0, from what each independent cluster of rows adds to them."""

from dataclasses import dataclass

import numpy as np
import scipy.special

from featsift.arrays import Floats
from featsift.statistics.centred import ratio


@dataclass(frozen=True)
class ClusterScores:
    """The first axis is the columns under test. A term is one product of a column's encoding with the target's.

    Both sides are standardised, so that on independent, unweighted rows each free term's sum has variance 1.
    """

    sums: Floats  # columns x terms
    residuals: Floats  # columns x clusters x terms: each cluster's part, less what the fitted effect explains
    leverage: Floats  # columns x clusters: each cluster's share of the column's variation
    clumping: Floats  # the variance of a sum, if the target were one standard normal value for each cluster
    freedom: Floats  # how many of a column's encodings are free: 1 for a number, its levels less 1 for a category

    @property
    def statistic(self) -> Floats:
        return np.asarray(np.vecdot(self.sums, self.sums))

    @property
    def p_value(self) -> Floats:
        """Rao and Scott's F test, with the variance taken from the clusters. For one term it is a sandwich t test.

        Unlike a Wald test it inverts nothing, so it works with more terms than clusters. Its degrees of freedom come
        from the effective number of clusters, which is small where a few of them hold most of a column's variation.
        """
        residuals, turned = self.residuals, self.residuals.swapaxes(1, 2)
        # Either product has the covariance's eigenvalues, so the smaller will do.
        covariance = turned @ residuals if residuals.shape[2] <= residuals.shape[1] else residuals @ turned
        variance = np.trace(covariance, axis1=1, axis2=2)
        terms = np.maximum(ratio(variance**2, (covariance**2).sum(axis=(1, 2))), 1.0)
        clusters = ratio(np.ones(1), np.vecdot(self.leverage, self.leverage))
        f = self.statistic / np.maximum(variance, 1e-12)
        return np.asarray(scipy.special.fdtrc(terms, terms * np.maximum(clusters - 1, 1.0), f))
