"""Files that appear whole or not at all."""

import errno
import os
import re
import secrets
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import polars as pl
import pyarrow.parquet

from featsift.errors import quoted

DRAFT = r"\.[0-9a-f]{12}\.draft"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def needing_room(location: str | Path) -> Iterator[None]:
    """Report a full disk as a clear OSError, even if Polars or a reader wrapped it in another error."""
    try:
        yield
    except Exception as error:
        if code := next((code for code in error_numbers(error) if code in _NO_ROOM), None):
            message = f"{quoted(location)} cannot be written: {os.strerror(code)}. Make room, and run again."
            raise OSError(message) from error
        raise


def error_numbers(error: BaseException | None) -> Iterator[int]:
    """The system's errno for an error and each of its causes. Polars gives it only in the text."""
    while error is not None:
        code_in_text = isinstance(error, pl.exceptions.PolarsError | OSError)
        match = re.search(r"\(os error (\d+)\)", str(error)) if code_in_text else None
        if code := int(match[1]) if match else getattr(error, "errno", None):
            yield code
        error = error.__cause__ or error.__context__


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, would survive a power cut."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write. It replaces `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.draft")
    try:
        with needing_room(path):
            yield draft
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_durably(path: Path) -> Iterator[Path]:
    """Like `replacing`, but flushed to the disk, so that a power cut cannot leave `path` half written."""
    with replacing(path) as draft:
        yield draft
        sync(draft)
    sync(path.parent)


def write_file(path: Path, content: bytes, durably: bool = False) -> None:
    with (replacing_durably if durably else replacing)(path) as draft:
        draft.write_bytes(content)


def write_batches(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    """One Parquet file, with only a batch or two in memory at a time."""
    rest = iter(batches)
    ahead = deque(islice(rest, 2))
    if len(ahead) == 1:
        ahead[0].write_parquet(path, compression="lz4")
        return

    schema = ahead[0].head(0).to_arrow().schema
    text = [name for name, dtype in ahead[0].schema.items() if not dtype.is_float()]
    with pyarrow.parquet.ParquetWriter(path, schema, compression="lz4", use_dictionary=text) as writer:
        while ahead:
            writer.write_table(ahead.popleft().to_arrow())
        for batch in rest:
            writer.write_table(batch.to_arrow())
