"""A run's tables, as far as they can still be read."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import polars as pl

from featsift.arrays import Ints
from featsift.errors import InputError
from featsift.schemas.manifest import Artifact, Manifest
from featsift.store.artifacts import read_table, reading

MOST_POINTS = 2000


class Sources:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.gaps: list[str] = []  # what the report has to do without, and why

    @contextmanager
    def optional(self, part: str) -> Iterator[None]:
        """If the block fails, the page says that this part is missing. A figure must never fail a finished run."""
        try:
            yield
        except InputError as error:
            self.gaps.append(f"{part}: {error}")
        except Exception as error:
            self.gaps.append(f"{part}: cannot be shown ({type(error).__name__}: {error}).")

    def table(self, artifacts: Mapping[str, Artifact], name: str, owner: str) -> pl.DataFrame | None:
        if name in artifacts:
            with self.optional(f"{owner}, {name}"):
                return read_table(self.manifest, artifacts[name])
        return None

    def sample(self, artifact: Artifact, columns: list[str]) -> tuple[pl.DataFrame, int]:
        """A bounded sample of a table that may not fit in memory, and the count of all its rows."""
        with reading(self.manifest, artifact) as stream:
            scan = pl.scan_parquet(stream)
            rows = scan.select(pl.len()).collect().item()
            names = scan.collect_schema().names()
            # Columns are renamed to numbers here, so that no name is read as a pattern or clashes with the index.
            numbered = scan.select(pl.nth(names.index(name)).alias(str(at)) for at, name in enumerate(columns))
            taken = numbered.with_row_index().filter(pl.col("index").is_in(spread_rows(rows).tolist()))
            sample = taken.drop("index").collect()
        sample.columns = columns
        return sample, rows


def spread_rows(rows: int) -> Ints:
    """One row from each of many equal stretches. A fixed stride would miss a class that takes turns with another."""
    edges = np.linspace(0, rows, min(rows, MOST_POINTS) + 1).astype(np.int64)
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
