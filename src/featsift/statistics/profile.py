"""What one pass learns of each encoded column by itself and against the target, over its present values."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from featsift.arrays import Floats, Ints, Mask
from featsift.statistics.centred import Centred, pooled_mean, ratio
from featsift.statistics.indicators import Levels


@dataclass(frozen=True)
class Profile:
    count: Ints
    infinite: Ints
    low: Floats
    high: Floats
    weight: Floats
    mean: Floats
    squares: Floats  # of deviations from the mean
    # One row for each target column, over the rows where the encoded column is present.
    target_mean: Floats
    target_squares: Floats
    products: Floats

    @staticmethod
    def of(block: Centred, width: int) -> "Profile":
        """The block's first `width` columns are features and the rest are the target's."""
        values, target = block.values[:, :width], block.values[:, width:]
        weight = block.weight[:width]
        target_mean = np.repeat(block.mean[width:, None], width, axis=1)
        target_squares = np.repeat((target * target).sum(axis=0)[:, None], width, axis=1)
        if block.gaps.size:
            sums, squares = np.split(
                np.vstack([target.T * block.root, target.T**2]) @ (~block.missing).astype(float), 2
            )
            offset = ratio(sums, weight[block.gaps])
            target_mean[:, block.gaps] += offset
            target_squares[:, block.gaps] = squares - sums * offset
        return Profile(
            count=block.count[:width],
            infinite=block.infinite[:width],
            low=block.low[:width],
            high=block.high[:width],
            weight=weight,
            mean=block.mean[:width],
            squares=np.vecdot(values.T, values.T),
            target_mean=target_mean,
            target_squares=target_squares,
            products=target.T @ values,
        )

    @staticmethod
    def of_levels(levels: Levels, block: Centred, width: int) -> "Profile":
        """The block's columns after the first `width` are the target's."""
        target, height, count = block.values[:, width:], len(block.root), len(levels.count)
        return Profile(
            count=np.full(count, height),
            infinite=np.zeros(count, dtype=np.intp),
            low=1.0 * (levels.count == height),
            high=1.0 * (levels.count > 0),
            weight=np.full(count, block.root @ block.root),
            mean=levels.mean,
            squares=levels.squares,
            target_mean=np.repeat(block.mean[width:, None], count, axis=1),
            target_squares=np.repeat(np.vecdot(target.T, target.T)[:, None], count, axis=1),
            products=(target.T * block.root) @ levels.differences.astype(np.float64),
        )

    def merge(self, other: "Profile") -> "Profile":
        step, target_step = other.mean - self.mean, other.target_mean - self.target_mean
        between = self.weight * ratio(other.weight, self.weight + other.weight)
        return Profile(
            count=self.count + other.count,
            infinite=self.infinite + other.infinite,
            low=np.fmin(self.low, other.low),
            high=np.fmax(self.high, other.high),
            weight=self.weight + other.weight,
            mean=pooled_mean(self.mean, self.weight, other.mean, other.weight),
            squares=self.squares + other.squares + between * step * step,
            target_mean=pooled_mean(self.target_mean, self.weight, other.target_mean, other.weight),
            target_squares=self.target_squares + other.target_squares + between * target_step * target_step,
            products=self.products + other.products + between * step * target_step,
        )

    @staticmethod
    def side_by_side(profiles: "Sequence[Profile]") -> "Profile":
        """For different columns of the same rows."""
        return Profile(*(np.hstack([getattr(one, field.name) for one in profiles]) for field in fields(Profile)))

    def take(self, encoded: Ints) -> "Profile":
        return Profile(*(getattr(self, field.name)[..., encoded] for field in fields(self)))

    @property
    def constant(self) -> Mask:
        """True too where no value is present."""
        return ~(self.high > self.low)

    @property
    def variance(self) -> Floats:
        return ratio(self.squares, self.weight)
