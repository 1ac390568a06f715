"""Pack work for another process. Tables travel as paths and datasets as statistics; feature rows never do."""

import io
import pickle
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.reading.table import FrameTable, Table

Source = Table | Dataset


class CannotTravel(Exception):
    pass


@dataclass(frozen=True)
class Parcel:
    content: bytes
    # The tables and datasets within. They go apart, once, so that a worker keeps what it has read from them.
    sources: list[Source]


def pack(value: object) -> Parcel:
    """Raises `CannotTravel` for a closure, a table in memory, or a matrix of a source's rows."""
    sources: list[Source] = []
    heights: set[int] = set()

    class Packer(pickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            if isinstance(part, FrameTable):
                raise CannotTravel
            if isinstance(part, np.ndarray) and part.ndim == 2:
                heights.add(len(part))
            if part is value or not isinstance(part, Table | Dataset):
                return None
            sources.append(part)
            return len(sources) - 1

    content = io.BytesIO()
    try:
        Packer(content, pickle.HIGHEST_PROTOCOL).dump(value)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise CannotTravel from error
    if any(isinstance(source, Dataset) and len(source.rows) in heights for source in sources):
        raise CannotTravel
    return Parcel(content.getvalue(), sources)


def unpack(content: bytes, sources: Sequence[Source]) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, index: int) -> Source:
            return sources[index]

    return Unpacker(io.BytesIO(content)).load()


def run_piece(work: bytes, work_sources: Sequence[Source], item: bytes, item_sources: Sequence[Source]) -> Any:
    """`item` is packed as a tuple of arguments."""
    do: Callable[[Any], Any] = unpack(work, work_sources)
    # The caller's warning filters do not reach a worker, and what matters comes back as a notice.
    with warnings.catch_warnings(action="ignore"):
        return do(*unpack(item, item_sources))
