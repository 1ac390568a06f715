"""What is fixed when a run starts. The stages read it, and each returns what it made."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from threading import Event

import polars as pl

from featsift.reading.sources.query import uses_date
from featsift.schemas.manifest import Manifest
from featsift.schemas.spec import Spec
from featsift.spec.dates import dated, dated_input
from featsift.store.output import MANIFEST, Output, open_output
from featsift.store.published import parse_published
from featsift.store.run_folder import RunFolder, new_run_id


@dataclass(frozen=True)
class Run:
    spec: Spec
    run_id: str
    started: datetime
    output: Output
    folder: RunFolder
    published: Manifest | None  # as it stood at the start
    published_is_damaged: bool
    date: str | None  # what stood for `{date}` in the input
    frame: pl.DataFrame | None  # stands in for the spec's input
    flow_run_id: str | None
    # A run that fails leaves nothing behind, unless it has written something to look at or a step to reuse.
    worth_keeping: Event = field(default_factory=Event)


@contextmanager
def start_run(
    spec: Spec, frame: pl.DataFrame | None = None, scheduled: date | None = None, flow_run_id: str | None = None
) -> Iterator[Run]:
    assert spec.output is not None, "read_spec settles the output"
    today = (scheduled or date.today()).isoformat()
    source, location = dated_input(spec.input, today), dated(spec.output, today)
    day = today if source != spec.input or uses_date(source.query or "") else None
    spec = spec.model_copy(update={"input": source, "output": location})
    output = open_output(location)
    # Read before the clock, so that whatever is found here is older than this run.
    found = output.read(MANIFEST)
    published = parse_published(output, found)
    damaged, started = found is not None and published is None, datetime.now(UTC)
    run_id = new_run_id(started)
    run = Run(spec, run_id, started, output, RunFolder(output, run_id), published, damaged, day, frame, flow_run_id)
    try:
        yield run
        run.worth_keeping.set()
    finally:
        run.folder.close(keep=run.worth_keeping.is_set())
