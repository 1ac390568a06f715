"""How the target varies with one feature, taken alone, in words and as bars."""

from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Mask
from featsift.errors import quoted

# Two bins differ where their means are this many standard errors apart.
STANDARD_ERRORS = 2.5
# A bin with fewer rows is drawn, but no sentence rests on it.
FEWEST_ROWS = 20


@dataclass(frozen=True)
class Bin:
    bin: str
    ordered: bool  # a range of numbers, as against a level or the missing values
    rows: int
    measure: str
    value: float
    standard_error: float

    @property
    def shown(self) -> str:
        if self.measure.startswith("share"):
            return f"{self.value:.0%}" if not 0 < self.value < 0.1 else f"{self.value:.1%}"
        return f"{self.value:,.0f}" if 1000 <= abs(self.value) < 1e12 else f"{self.value:.3g}"


@dataclass(frozen=True)
class Effect:
    feature: str  # a column, or a part of a date
    bins: list[Bin]

    @property
    def bars(self) -> list[tuple[Bin, float, float]]:
        """Each bin with where its bar starts and how long it is, as shares of the plot's width. Bars start at 0."""
        values = [0.0, *(one.value for one in self.bins)]
        low, span = min(values), (max(values) - min(values)) or 1.0
        return [(one, (min(one.value, 0) - low) / span, abs(one.value) / span) for one in self.bins]

    @property
    def sentence(self) -> str:
        bins, subject = [one for one in self.bins if one.rows >= FEWEST_ROWS], f"the {self.bins[0].measure}"
        if len(bins) < 2:
            return "it has too few rows of each value to say."
        values, higher = np.array([one.value for one in bins]), _clearly_higher(bins)
        if not higher.any():
            return f"taken alone, {subject} does not clearly vary with it."
        ranges = [one for one in self.bins if one.ordered]
        if len(ranges) > 1 and ranges[0] in bins and ranges[-1] in bins:
            first, last = bins.index(ranges[0]), bins.index(ranges[-1])
            steps = np.diff([one.value for one in ranges])
            for word, differ, sign in ("rises", higher[first, last], 1), ("falls", higher[last, first], -1):
                if differ and (sign * steps >= 0).all():
                    return f"{subject} {word} as it grows, from {ranges[0].shown} to {ranges[-1].shown}."
        low, high = bins[int(values.argmin())], bins[int(values.argmax())]
        return (
            f"{subject} is highest at {quoted(high.bin)} ({high.shown}), and lowest at {quoted(low.bin)} ({low.shown})."
        )


def _clearly_higher(bins: list[Bin]) -> Mask:
    """For each pair of bins, whether the second's mean is above the first's beyond noise."""
    figures: Floats = np.array([[one.value, one.standard_error, one.rows] for one in bins])
    values, errors, rows = figures.T
    # A bin whose few rows all agree has no error of its own, so none counts as surer than its rows allow.
    errors = np.maximum(errors, np.sqrt(np.average(errors**2 * rows, weights=rows) / rows))
    return np.asarray(values[None, :] - values[:, None] > STANDARD_ERRORS * np.hypot(errors[None, :], errors[:, None]))
