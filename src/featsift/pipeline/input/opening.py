"""Open an input, wherever it is, so that what is read and what is fingerprinted are one table."""

import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from featsift.execution.parallel import cluster
from featsift.pipeline.input.fetching import fetched
from featsift.pipeline.input.fingerprint import Watch, file_fingerprint
from featsift.reading.loaded import Loaded
from featsift.reading.locate import find_files
from featsift.reading.options import InputOptions
from featsift.reading.table import ParquetTable
from featsift.remote import S3Object
from featsift.store.files import needing_room


@dataclass(frozen=True)
class Opened:
    loaded: Loaded
    fingerprint: str
    watch: Watch  # over the files that the table goes on reading


def open_watched(
    options: InputOptions,
    scratch: Path,
    read: Callable[[str, Mapping[Path, S3Object]], Loaded],
    *,
    day: str | None = None,
    labels: Collection[str] = (),
) -> Opened:
    """`read` takes a local path, and the objects of `Fetched`. `day` and `labels` are those of `fetched`."""
    unwanted = threading.Event()
    with needing_room(scratch), fetched(options, scratch, day, labels) as local, ThreadPoolExecutor(1) as pool:
        root, files = find_files(Path(local.path))
        watch = Watch.over(files)
        hashing = pool.submit(file_fingerprint, root, files, unwanted, local.objects, cluster.get())
        try:
            loaded = read(local.path, local.objects)
            table = loaded.table
            in_place = isinstance(table, ParquetTable) and table.files == files
            resident = isinstance(table, ParquetTable) and table.is_resident
            if in_place and resident and not cluster.get():
                # This reads all of it into memory, after which the files may change.
                table.read(list(table.schema)[:1])
            fingerprint = hashing.result()
        finally:
            unwanted.set()
            watch.check()
        # A file that came into the folder meanwhile was read, but not hashed.
        Watch({file: watch.stamps.get(file) for file in loaded.files}).check()
    # Workers read the files for themselves, however small they are.
    at_risk = in_place and (cluster.get() or not resident)
    loaded = replace(loaded, files=[*loaded.files, *local.originals], reading=loaded.reading | local.reading)
    return Opened(loaded, fingerprint, watch if at_risk else Watch({}))
