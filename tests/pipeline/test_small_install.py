"""The packages that the manual names for a replay are enough: a Python that has only those runs one."""

import re
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support import messy

import featsift
from featsift.schemas.manifest import location_of

PAGE = (Path(__file__).parents[2] / "docs/reference/manifest.md").read_text(encoding="utf-8")
PACKAGES = re.search(r"pip install (.+)\npip install --no-deps", PAGE)[1].split()
START = """
import importlib.util, sys, polars, featsift
assert not any(map(importlib.util.find_spec, ["prefect", "sklearn", "scipy", "pandas", "yaml", "rich"]))
manifest = featsift.read_manifest(sys.argv[1])
frame = polars.DataFrame({"strong": [1.0, 99.0], "colour": ["red", None]})
"""


def install(requirement, folder):
    """Link an installed package, and all that it requires, into the folder."""
    found = distribution(requirement.name)
    for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
        if not (folder / name).exists():
            (folder / name).symlink_to(found.locate_file(name))
    for needed in map(Requirement, found.requires or ()):
        if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in requirement.extras or [""]):
            install(needed, folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("added", "rules", "program", "printed"),
    [
        (None, {}, "print(manifest.apply(frame).shape, manifest.check(frame[:1]))", "(2, 2) []"),
        (None, {"strong": {"max": 9}}, "manifest.check(frame)", "pip install 'pandera[polars]'"),
        ("pandera[polars]", {"strong": {"max": 9}}, "print(manifest.check(frame)[0].code)", "rule_failed"),
        ("pyarrow", {}, "print(manifest.apply(frame.to_arrow()).column_names)", "['pca_1', 'pca_2']"),
        (
            "sqlglot",
            {},
            "from featsift.cli import main; main(['export', sys.argv[1], '--to', 'sql', '--table', 't'])",
            'AS "pca_2"',
        ),
        (
            None,
            {},
            "from featsift.cli import main; sys.stderr = sys.stdout; main(['apply', '.', 'a.csv', '--output', 'b'])",
            "error: `featsift apply` needs the package",
        ),
    ],
    ids=["replay", "rules without Pandera", "rules", "Arrow", "SQL", "a command"],
)
def test_a_replay_needs_only_the_documented_packages(run, tmp_path, added, rules, program, printed):
    assert added is None or f"| `{added}` |" in PAGE
    frame = messy("regression")["strong", "colour"]
    manifest = run(frame, {"method": "pca", "components": 2}, validation={"columns": rules})
    (folder := tmp_path / "packages").mkdir()
    (folder / "featsift").symlink_to(Path(featsift.__file__).parent)
    (folder / "featsift-0.dist-info").mkdir()
    (folder / "featsift-0.dist-info/METADATA").write_text("Name: featsift\nVersion: 0\n")
    for name in filter(None, [*PACKAGES, added]):
        install(Requirement(name), folder)
    # -S hides the installed packages, and -E the PYTHONPATH, which leaves the standard library and this folder.
    command = [sys.executable, "-S", "-E", "-c", START + program, location_of(manifest)]
    result = subprocess.run(command, cwd=folder, text=True, capture_output=True, check=False)
    assert printed in (result.stdout or result.stderr.splitlines()[-1]), result.stderr
