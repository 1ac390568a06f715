"""What ships must agree with the code."""

import json
import re
import runpy
import tomllib
from pathlib import Path

import jsonschema
import pytest
import yaml
from support import messy

from featsift.methods.registry import METHODS
from featsift.schemas.manifest import location_of

ROOT = Path(__file__).parents[1]


def schema(name):
    return json.loads((ROOT / f"schemas/{name}.schema.json").read_text())


def test_the_schemas_and_the_docs_tables_are_current():
    files = runpy.run_path(ROOT / "docs/generate.py")["generated"]()
    stale = [path.name for path, text in files.items() if path.read_text() != text]
    assert not stale, "run `uv run python docs/generate.py`"


@pytest.mark.parametrize("spec", sorted(ROOT.glob("data/*.yaml")), ids=lambda path: path.stem)
def test_the_spec_schema_takes_the_examples_and_refuses_a_typo(spec):
    document, validator = yaml.safe_load(spec.read_text()), jsonschema.Draft202012Validator(schema("spec"))
    validator.validate(document)
    document["steps"][0]["treshold"] = 1
    assert not validator.is_valid(document)


@pytest.mark.slow
def test_the_manifest_schema_takes_a_real_manifest(run):
    manifest = run(messy("regression"), {"method": "lasso"}, {"method": "pca"}, evaluate=True)
    document, validator = (
        json.loads(Path(location_of(manifest)).read_text()),
        jsonschema.Draft202012Validator(schema("manifest")),
    )
    assert list(validator.iter_errors(document)) == []
    assert not validator.is_valid(document | {"selected": "strong"})


def test_the_guide_says_when_to_use_every_method():
    guide = (ROOT / "docs/reference/methods.md").read_text()
    assert set(METHODS) <= {
        name for cell in re.findall(r"^\| (.+?) \|", guide, re.MULTILINE) for name in re.findall(r"`(\w+)`", cell)
    }


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    source = ROOT / "src"
    found = {".".join(path.parent.relative_to(source).parts) for path in source.glob("featsift/**/*.py")}
    assert found | {"featsift.flows", "featsift.tasks", "featsift.schemas"} == set(listed)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda path: path.name)
def test_links_between_pages_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], file
