"""Read a text file, compressed or not, in chunks of whole lines."""

import codecs
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xopen

from featsift.errors import InputError, quoted
from featsift.reading.file_names import quoted_file
from featsift.reading.request import cause


def read_chunks(file: Path, encoding: str, sizes: Iterable[int], skipped: int = 0) -> Iterator[tuple[int, bytes]]:
    """UTF-8 chunks of about these sizes, each with the number of its first line. Line ends stay as they are."""
    line = 1
    # UTF-8 is passed on as it is, since decoding it and encoding it again takes a fifth of the time to read a table.
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    # Bytes that do not decode become lone surrogates, which `encode` then finds at their exact position.
    as_text: dict[str, Any] = {} if is_utf8 else {"encoding": encoding, "errors": "surrogateescape", "newline": ""}
    stream: Any
    try:
        with xopen.xopen(file, "rb" if is_utf8 else "rt", threads=0, **as_text) as stream:
            for size in sizes:
                if not (read := stream.read(size) + stream.readline()):
                    return
                chunk = (read if is_utf8 else read.encode()).removeprefix(codecs.BOM_UTF8)
                if line <= skipped:
                    above = chunk.splitlines(keepends=True)[: skipped + 1 - line]
                    chunk, line = chunk[sum(map(len, above)) :], line + len(above)
                if not chunk.isascii():
                    chunk.decode()
                if chunk:
                    yield line, chunk
                line += _line_ends(chunk)
    except UnicodeError as error:
        if isinstance(error, UnicodeEncodeError):
            line += _line_ends(error.object[: error.start].encode())
        elif is_utf8 and isinstance(error, UnicodeDecodeError):
            line += _line_ends(error.object[: error.start])
        raise not_text(file, encoding, line) from error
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
