import pytest

from featsift.pipeline.load import open_input
from featsift.spec.read import read_spec


@pytest.fixture
def rows(tmp_path):
    """The table that a run would see for this `input`."""

    def rows(source, **spec):
        table = open_input(read_spec({"input": source, **spec}), tmp_path / "scratch").table
        return table.read(list(table.schema))

    return rows
