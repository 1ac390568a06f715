"""A run in progress: the handle that the tasks pass along."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from types import TracebackType
from typing import Self

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import batch_rows, batches
from featsift.dataset.rows import Rows
from featsift.methods.base import Method
from featsift.pipeline.fingerprint import Watch
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.reading.table import Table
from featsift.replay.encoding import Ints
from featsift.schemas.manifest import Manifest
from featsift.schemas.spec import Spec
from featsift.store.output import MANIFEST, open_output
from featsift.store.published import parse_published
from featsift.store.run_folder import RunFolder, new_run_id


class Run:
    """Use it in a `with` block, and call load, validate, each step, evaluate and publish on it, in that order."""

    # Set by load.
    table: Table
    builder: ManifestBuilder
    # Set by validate.
    accepted: Ints  # the rows that were not quarantined
    candidates: Dataset  # as the first step sees it
    data: Dataset  # as the next step will see it

    def __init__(
        self,
        spec: Spec,
        frame: pl.DataFrame | None = None,
        scheduled: date | None = None,
        flow_run_id: str | None = None,
    ) -> None:
        """`frame` stands in for the spec's input."""
        assert spec.output is not None, "read_spec settles the output"
        self.output = open_output(spec.output)
        # Read before the clock, so that whatever is found here is older than this run.
        found = self.output.read(MANIFEST)
        self.published = parse_published(self.output, found)  # as it stood at the start
        self.found_damage = found is not None and self.published is None
        self.started = datetime.now(UTC)
        self.date = (scheduled or date.today()).isoformat() if "{date}" in spec.input.path else None
        path = spec.input.path.replace("{date}", self.date or "")
        self.spec = spec.model_copy(update={"input": spec.input.model_copy(update={"path": path})})
        self.frame, self.flow_run_id = frame, flow_run_id
        self.run_id = new_run_id(self.started)
        self.folder = RunFolder(self.output, self.run_id)
        self.watch = Watch({})
        # A run that fails leaves nothing behind, unless it wrote something to look at, or a step to reuse.
        self.worth_keeping = False
        self.finished: Manifest | None = None  # the run's own manifest, once it is written
        self.was_published = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            # A file that changes under a reader fails in any number of ways, none of which names the cause.
            if isinstance(error, Exception) and self.finished is None:
                self.watch.check()
        finally:
            self.folder.close(keep=error is None or self.worth_keeping)

    @property
    def steps(self) -> tuple[Method, ...]:
        """Known once the table is loaded, as the default ones depend on the task."""
        return self.builder.spec.steps or ()

    def features(self) -> Iterator[pl.DataFrame]:
        """The carried columns, the outputs so far and the target, in the input's row order."""
        builder, replay = self.builder, self.builder.replay()
        target = [] if builder.target is None else [builder.target.name]
        columns = [*builder.carried, *replay.inputs, *target]
        if not columns:
            yield pl.DataFrame()
            return
        for batch in batches(self.table, columns, Rows(np.asarray(self.accepted)), batch_rows(len(columns))):
            made = replay.eager(batch.frame, [*builder.carried, *target])
            yield made[[*builder.carried, *builder.outputs, *target]]
