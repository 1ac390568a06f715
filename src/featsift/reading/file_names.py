"""What messages call a file. A download, or a copy of a query's rows, is called by the name that the user gave."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from featsift.errors import quoted

_copy: ContextVar[tuple[Path, str] | None] = ContextVar("copy", default=None)


@contextmanager
def known_as(folder: Path, name: str) -> Iterator[None]:
    """Within the block, `folder` is shown as `name`. If that ends in a slash, a file's path below it is added."""
    token = _copy.set((folder, name))
    try:
        yield
    finally:
        _copy.reset(token)


def quoted_file(file: Path | str) -> str:
    copy = _copy.get()
    if copy is None or not Path(file).is_relative_to(copy[0]):
        return quoted(file)
    folder, name = copy
    return quoted(name + Path(file).relative_to(folder).as_posix() if name.endswith("/") else name)
