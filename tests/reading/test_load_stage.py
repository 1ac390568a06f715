"""What the load stage makes of a spec and a file together."""

import pytest

from featsift.errors import InputError
from featsift.pipeline.direct import run_direct

WEIGHTED = "@attribute a real\n@attribute y real\n@data\n" + "".join(
    f"{row % 7}, {row % 5}, {{{1 + row % 2}}}\n" for row in range(20)
)


@pytest.fixture
def run(tmp_path):
    def run(name, content, **keys):
        (tmp_path / name).write_text(content)
        document = {"input": str(tmp_path / name), "target": "y", "steps": [{"method": "variance"}], **keys}
        return run_direct({**document, "output": str(tmp_path / "out")})

    return run


def test_an_arff_files_weights_are_used(run):
    manifest = run("d.arff", WEIGHTED)
    assert (manifest.carried, manifest.selected) == (["row_weight"], ["a"])
    (finding,) = (one for one in manifest.warnings if one.code == "file_weights")
    manifest = run("d.arff", WEIGHTED, columns={"ignore": finding.answers[0].changes["columns.ignore"]})
    assert (manifest.carried, manifest.selected) == ([], ["a"])


def test_a_table_with_only_the_target(run):
    with pytest.raises(InputError, match="no column to select from"):
        run("d.csv", "y\n1.5\n2\n3\n")


def test_patterns_act_while_reading(run):
    content = "a,tmp_1,y\n" + "".join(f"{row % 7},{row or 'oops'},{row % 5}\n" for row in range(30))
    assert run("d.csv", content, columns={"ignore": ["tmp_*"]}).selected == ["a"]
