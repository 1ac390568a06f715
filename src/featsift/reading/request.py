"""What the caller knows about a table before it is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from featsift.errors import InputError, printable, quoted
from featsift.reading.options import InputOptions
from featsift.remote import S3Object
from featsift.replay.encoding import ColumnType

MAX_COLUMNS = 200_000
# From this width on, what Polars spends on each column to parse or write a file outweighs the cells themselves.
WIDE_COLUMNS = 20_000


@dataclass(frozen=True)
class Request:
    options: InputOptions
    verbatim: frozenset[str] = frozenset()
    categorical: frozenset[str] = frozenset()
    unused: frozenset[str] = frozenset()
    chronological: frozenset[str] = frozenset()
    recorded: Mapping[str, ColumnType] | None = None
    # How the training file was read. It decides whatever this file does not show, such as its decimal mark.
    earlier: InputOptions | None = None
    # Every column that the spec names. A pandas index or ARFF's row weights become a column only if they are named.
    named: frozenset[str] = frozenset()
    # The files that hold only a Parquet footer, with the objects in S3 that hold their rows.
    objects: Mapping[Path, S3Object] = field(default_factory=dict)

    def asks_for(self, name: str) -> bool:
        roles = (self.named, self.verbatim, self.categorical, self.unused, self.chronological, self.options.types)
        return any(name in names for names in (*roles, self.recorded or ()))

    @property
    def keeps_empty_rows(self) -> bool:
        """The rows that a manifest is applied to must stay in step with the rows that come out."""
        return self.recorded is not None

    def ignores(self, name: str) -> bool:
        return name in self.unused or (self.recorded is not None and name not in self.recorded)


def check_width(width: int, file: object) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"{quoted(file)} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that its rows and columns are not swapped, or split it."
        )


def cause(error: BaseException) -> str:
    """A library's complaint, short enough to go inside a sentence."""
    text = (error.strerror if isinstance(error, OSError) else None) or str(error).strip() or type(error).__name__
    return printable(text.splitlines()[0][:200].rstrip("."))
