"""Open an input, on a disk or in S3, so that what is read and what is fingerprinted are one table."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from featsift.pipeline.fingerprint import Watch, file_fingerprint
from featsift.reading.load import Loaded
from featsift.reading.locate import find_files
from featsift.reading.table import ParquetTable
from featsift.store.download import as_urls, on_disk
from featsift.store.files import needing_room

DOWNLOADS = "download"


@dataclass(frozen=True)
class Opened:
    loaded: Loaded
    fingerprint: str
    watch: Watch  # over the files that the table goes on reading


def open_watched(location: str, scratch: Path, read: Callable[[str], Loaded], shared: bool = False) -> Opened:
    """`read` takes a local path. `shared` says that other processes will read the table for themselves."""
    copies, unwanted = scratch / DOWNLOADS, threading.Event()
    with needing_room(scratch), on_disk(location, copies) as path, ThreadPoolExecutor(1) as pool:
        root, files = find_files(Path(path))
        watch = Watch.over(files)
        hashing = pool.submit(file_fingerprint, root, files, unwanted)
        try:
            loaded = read(path)
            table = loaded.table
            in_place = isinstance(table, ParquetTable) and table.files == files
            resident = isinstance(table, ParquetTable) and table.is_resident
            if in_place and resident:
                # This reads all of it into memory, after which the files may change.
                table.read(list(table.schema)[:1])
            fingerprint = hashing.result()
        finally:
            unwanted.set()
            watch.check()
        # A file that came into the folder meanwhile was read, but not hashed.
        Watch({file: watch.stamps.get(file) for file in loaded.files}).check()
    warnings = [one.model_copy(update={"message": as_urls(one.message, copies)}) for one in loaded.warnings]
    at_risk = in_place and (shared or not resident)
    return Opened(replace(loaded, warnings=warnings), fingerprint, watch if at_risk else Watch({}))
