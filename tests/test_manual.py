"""The manual's examples, run in the order in which each page gives them."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
GUIDES = ["first-selection", "your-table", "your-question", "production", "how-it-works", "contributing"]
WRITTEN = [ROOT / "README.md", *(ROOT / f"docs/{name}.md" for name in GUIDES)]
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def commands(script):
    """Each featsift command with its exit status. tests/flows runs `serve`, and `run` under Prefect."""
    for line in script.splitlines():
        words = shlex.split(line.removeprefix("uv run "), comments=True)
        if words[:1] == ["featsift"] and words[1] != "serve":
            yield [*words[1:], *(["--direct"] if words[1] == "run" else [])], 3 if "# exit 3" in line else 0


@pytest.mark.slow
@pytest.mark.parametrize("page", [*WRITTEN[:5], ROOT / "docs/reference/python.md"], ids=lambda path: path.stem)
def test_the_examples_run(page, cli, monkeypatch, tmp_path):
    # A copy, since the example specs write beside their own folder.
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    blocks, names = BLOCK.findall(page.read_text()), {"__name__": "__main__"}
    assert blocks
    for language, text in blocks:
        if language == "python":
            exec(text, names)
        elif named := re.match(r"# (\w+\.yaml)\n", text):
            Path(named[1]).write_text(text)
        for words, wanted in commands(text) if language == "sh" else ():
            newest = max(Path("runs").glob("*/runs/*"), default=Path()).name
            status, _, errors = cli(*(word.replace("RUN_ID", newest) for word in words))
            assert status == wanted, (words, errors)


def test_the_guides_can_be_read_in_an_hour():
    assert sum(len(page.read_text().split()) for page in WRITTEN) <= 12_000
