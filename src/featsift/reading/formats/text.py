"""Read a text file, compressed or not, in chunks of whole lines."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import xopen

from featsift.errors import InputError, quoted
from featsift.reading.file_names import quoted_file
from featsift.reading.request import cause

# A chunk is decoded in pieces that fit the processor's cache, which is about twice as fast as all at once.
PIECE_CHARACTERS = 1 << 17


def read_chunks(file: Path, encoding: str, sizes: Iterable[int], skipped: int = 0) -> Iterator[tuple[int, bytes]]:
    """UTF-8 chunks of about these sizes, each with the number of its first line. Line ends stay as they are."""
    line = skipped + 1
    try:
        # Bytes that do not decode become lone surrogates, which `encode` then finds at their exact position.
        with xopen.xopen(file, "rt", threads=0, encoding=encoding, errors="surrogateescape", newline="") as stream:
            for _ in zip(range(skipped), stream, strict=False):
                pass
            for size in sizes:
                first, pieces = line, list[bytes]()
                while size > 0 and (text := stream.read(min(size, PIECE_CHARACTERS)) + stream.readline()):
                    pieces.append((text if pieces else text.removeprefix("\ufeff")).encode())
                    line, size = line + _line_ends(pieces[-1]), size - len(text)
                if not (chunk := b"".join(pieces)):
                    return
                yield first, chunk
    except UnicodeError as error:
        above = _line_ends(error.object[: error.start].encode()) if isinstance(error, UnicodeEncodeError) else 0
        raise not_text(file, encoding, line + above) from error
    except Exception as error:  # Each decompressor has an error class of its own.
        raise InputError(
            f"{quoted_file(file)} is damaged or cut short: {cause(error)}. Copy or write it again."
        ) from error


def _line_ends(text: bytes) -> int:
    feeds = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))  # Far faster than `count`.
    return feeds + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


def read_lines(file: Path, encoding: str, skipped: int = 0) -> Iterator[tuple[int, str]]:
    """Each line with its number."""
    for first, chunk in read_chunks(file, encoding, itertools.repeat(1 << 14), skipped):
        yield from enumerate(map(bytes.decode, chunk.splitlines(keepends=True)), first)


def not_text(file: Path, encoding: str, line: int) -> InputError:
    return InputError(
        f"{quoted_file(file)}, line {line:,}: this is not {quoted(encoding)} text. Set `input.encoding` to the file's "
        "encoding, such as cp1252 or utf-16, or `input.format` if it is no text file."
    )
