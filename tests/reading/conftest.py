import itertools
from dataclasses import dataclass

import polars as pl
import pytest

from featsift.errors import InputError
from featsift.reading.load import Loaded, load_file, load_like
from featsift.reading.options import InputOptions
from featsift.reading.request import ColumnRoles

ROLES = ("verbatim", "categorical", "unused", "chronological", "named", "uses_dates")


@dataclass
class Result:
    loaded: Loaded

    @property
    def frame(self) -> pl.DataFrame:
        return self.loaded.table.read(list(self.loaded.table.schema))

    @property
    def columns(self) -> dict:
        return {column.name: column.to_list() for column in self.frame.get_columns()}

    @property
    def codes(self) -> list[str]:
        return [warning.code for warning in self.loaded.warnings]


class Reader:
    """Reads a path, or text or bytes that it first saves."""

    def __init__(self, folder):
        self.folder, self._numbers = folder, itertools.count()

    def _saved(self, content, name):
        if not isinstance(content, str | bytes):
            return content
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.folder / name

    def _scratch(self):
        return self.folder / f".scratch{next(self._numbers)}"

    def __call__(self, content, name="data.csv", **given) -> Result:
        roles = {role: given.pop(role) for role in ROLES if role in given}
        if "recorded" in given:
            return self.as_recorded({}, content, given["recorded"], name)
        options = InputOptions(path=str(self._saved(content, name)), **given)
        return Result(load_file(options, self._scratch(), ColumnRoles(**roles)))

    def like(self, earlier, content, recorded, name="new.csv", **given) -> Result:
        return Result(load_like(self._saved(content, name), self._scratch(), earlier.loaded.reading, recorded, **given))

    def as_recorded(self, reading, content, recorded, name="new.csv") -> Result:
        return Result(load_like(self._saved(content, name), self._scratch(), reading, recorded))

    def refusal(self, content, name="data.csv", **given) -> str:
        with pytest.raises(InputError) as caught:
            self(content, name, **given)
        return str(caught.value)


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)


@pytest.fixture(scope="module")
def read_many(tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("many"))
