"""Bytes into lines of text."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from featsift.errors import InputError, quoted
from featsift.reading.locate import first_bytes
from featsift.reading.request import cause


def _open(file: Path, encoding: str, errors: str) -> TextIO:
    start = first_bytes(file)
    encoding = "utf-8-sig" if encoding.lower().replace("_", "-") in ("utf-8", "utf8") else encoding
    if start.startswith(b"\x1f\x8b"):
        return gzip.open(file, "rt", encoding=encoding, errors=errors)
    if start.startswith(b"BZh") and start.endswith(b"1AY&SY"):
        return bz2.open(file, "rt", encoding=encoding, errors=errors)
    if start.startswith(b"\xfd7zXZ\0"):
        return lzma.open(file, "rt", encoding=encoding, errors=errors)
    return file.open(encoding=encoding, errors=errors)


@contextmanager
def open_text(file: Path, encoding: str) -> Iterator[TextIO]:
    """The file's text, unpacked, with every kind of line end as a line feed."""
    try:
        with _open(file, encoding, "strict") as stream:
            yield stream
    except UnicodeError as error:
        raise not_text(file, encoding, _first_bad_line(file, encoding)) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{quoted(file)} is damaged or cut short: {cause(error)}. Copy or write it again.") from error


def not_text(file: Path, encoding: str, line: int) -> InputError:
    return InputError(
        f"{quoted(file)}, line {line:,}: this is not {quoted(encoding)} text. Set `input.encoding` to the file's "
        "encoding, such as cp1252 or utf-16, or `input.format` if it is no text file."
    )


def _first_bad_line(file: Path, encoding: str) -> int:
    """The decoder reads ahead, so its error does not tell the line."""
    try:
        with _open(file, encoding, "replace") as stream:
            return next((number for number, line in enumerate(stream, 1) if "\ufffd" in line), 1)
    except (UnicodeError, OSError, EOFError, zlib.error, lzma.LZMAError):
        return 1
