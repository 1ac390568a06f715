"""What the caller knows about a table before it is read."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from featsift.errors import InputError, printable
from featsift.reading.file_names import quoted_file
from featsift.reading.options import InputOptions
from featsift.remote import S3Object
from featsift.replay.encoding import ColumnType

MAX_COLUMNS = 200_000
# From this width on, what Polars spends on each column to parse or write a file outweighs the cells themselves.
WIDE_COLUMNS = 20_000


@dataclass(frozen=True)
class ColumnRoles:
    """What the spec says about columns that bears on how they are read."""

    verbatim: Collection[str] = ()  # stay as written
    categorical: Collection[str] = ()  # may mix numbers and words
    unused: Collection[str] = ()  # never cause an error or a finding
    chronological: Collection[str] = ()  # order the rows, so their dates must be certain
    named: Collection[str] = ()  # all that the spec names. A pandas index becomes a column only if it is named.
    # Whether a step makes candidates from dates. If none does, the order of day and month matters little.
    uses_dates: bool = True
    # Takes the table's column names, and gives these roles with each pattern replaced by the names that it matches.
    with_patterns_expanded: "Callable[[Sequence[str]], ColumnRoles] | None" = None


NO_ROLES = ColumnRoles()


@dataclass(frozen=True)
class ReadRequest:
    options: InputOptions
    roles: ColumnRoles = NO_ROLES
    # For new data, the types that the manifest recorded. Only these columns matter.
    recorded: Mapping[str, ColumnType] | None = None
    # How the training file was read. It decides whatever this file does not show, such as its decimal mark.
    earlier: InputOptions | None = None
    # The files that hold only a Parquet footer, with the objects in S3 that hold their rows.
    objects: Mapping[Path, S3Object] = field(default_factory=dict)
    # Whether a message may advise `input` options, which a table in memory lacks.
    has_options: bool = True

    def for_columns(self, names: Collection[str]) -> Self:
        expand = self.roles.with_patterns_expanded
        return self if expand is None else replace(self, roles=expand(list(names)))

    def asks_for(self, name: str) -> bool:
        roles = self.roles
        lists = (roles.named, roles.verbatim, roles.categorical, roles.unused, roles.chronological, self.options.types)
        return any(name in names for names in (*lists, self.recorded or ()))

    @property
    def keeps_empty_rows(self) -> bool:
        """The rows that a manifest is applied to must stay in step with the rows that come out."""
        return self.recorded is not None

    def ignores(self, name: str) -> bool:
        return name in self.roles.unused or (self.recorded is not None and name not in self.recorded)


def check_width(width: int, file: Path | str) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"{quoted_file(file)} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that its rows and columns are not swapped, or split it."
        )


def cause(error: BaseException) -> str:
    """A library's complaint, short enough to go inside a sentence."""
    text = (error.strerror if isinstance(error, OSError) else None) or str(error).strip() or type(error).__name__
    return printable(text.splitlines()[0][:200].rstrip("."))
