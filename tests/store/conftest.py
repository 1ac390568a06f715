import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import table

import featsift
from featsift.methods.selection import fit_steps
from featsift.pipeline.load import load
from featsift.pipeline.publish import publish
from featsift.pipeline.run import start_run
from featsift.pipeline.step import run_step
from featsift.pipeline.validate import validate
from featsift.spec.read import read_spec


class Begun:
    """A run that a test takes through the later stages by hand."""

    def __init__(self, run):
        self.run, self.run_id, self.output, self.was_published = run, run.run_id, run.output, False
        self.validated = validate(run, load(run))

    def fit(self):
        builder, data = self.validated.builder, self.validated.data
        selection = fit_steps(builder.spec.steps, data, partial(run_step, self.run, self.validated))
        self.builder = builder.with_steps(selection.steps)

    def publish(self):
        finished = publish(self.run, self.validated, self.builder)
        self.was_published = finished.is_published
        return finished.manifest


class Job:
    """A spec file whose last step keeps x00, x01, ... in that order, `k` of them."""

    def __init__(self, home, stack):
        self.home, self._stack = home, stack
        self.out, self.spec, self.data = home / "out", home / "job.yaml", home / "data.parquet"
        rng = np.random.default_rng(0)
        x = rng.normal(size=(400, 6))
        self.frame = table(x, x @ [16, 8, 4, 2, 0, 0] + rng.normal(size=400) / 10).with_row_index("id")
        self.frame.write_parquet(self.data)
        steps = [{"method": "variance"}, {"method": "pearson", "k": 2}]
        spec = {"input": "data.parquet", "output": "out", "target": "y", "columns": {"ids": ["id"]}, "steps": steps}
        self.spec.write_text(yaml.safe_dump(spec))

    def overrides(self, k=None, **others):
        return others if k is None else {**others, "steps.pearson.k": k}

    def run(self, k=None, **others):
        return featsift.run(self.spec, self.overrides(k, **others))

    def begun(self, k=None, scheduled=None, **others):
        """A run that has loaded and validated, and stays in progress until the test ends."""
        spec = read_spec(self.spec, self.overrides(k, **others))
        return Begun(self._stack.enter_context(start_run(spec, scheduled=scheduled)))

    def fitted(self, k=None, **others):
        """One that has only to publish."""
        begun = self.begun(k, **others)
        begun.fit()
        return begun

    def folder(self, manifest):
        return self.out / "runs" / manifest.run_id

    @property
    def published(self):
        return featsift.read_manifest(self.out)

    @property
    def run_ids(self):
        return sorted(folder.name for folder in (self.out / "runs").iterdir())

    def start(self, script, *arguments):
        """One of the scripts beside this file, in a process of its own."""
        command = [sys.executable, Path(__file__).with_name(script), *map(str, arguments)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self._stack.enter_context(subprocess.Popen(command, text=True, cwd=self.home, **pipes))
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def job(tmp_path, monkeypatch):
    for name in "PREFECT_API_URL", "PREFECT_PROFILES_PATH", "PREFECT_PROFILE":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    with ExitStack() as stack:
        yield Job(tmp_path, stack)
