"""TRANSITION: until publish.py calls `featsift.evaluation.effects` itself."""

from collections.abc import Sequence

import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.evaluation import effects
from featsift.methods.selection import Selection


def effect_tables(data: Dataset, selected: Sequence[str]) -> dict[str, pl.DataFrame]:
    return effects.effect_tables(data, Selection(data.only(set(selected).intersection(data.columns))), selected)
