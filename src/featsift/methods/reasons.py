"""Adding to the reasons that a shared cut-off gave."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from featsift.methods.base import Fit


def with_remarks(fit: Fit, remarks: Sequence[str | None]) -> Fit:
    """One remark, or None, for each column."""
    reasons = [f"{why}; {more}" if more else why for why, more in zip(fit.scores["reason"], remarks, strict=True)]
    return replace(fit, scores=fit.scores.with_columns(reason=pl.Series(reasons, dtype=pl.String)))
