"""Tables and progress for the terminal. Users' text stays text: no markup is read, and no control code passes."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import rich.console
import rich.live
import rich.table
import rich.text

from featsift.errors import printable
from featsift.execution import progress
from featsift.findings import Finding, shown

# Work that ends sooner than this is never mentioned.
QUIET_SECONDS = 2.0
LOG_EVERY_SECONDS = 10.0


def say(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def show_warnings(warnings: Sequence[Finding]) -> None:
    for message in shown(warnings):
        print(message, file=sys.stderr)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A short table with names in its first column and figures in the others."""
    table = rich.table.Table(*header, box=None, pad_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*(rich.text.Text(printable(value)) for value in row))
    # With no limit on the width, rich never wraps or shortens a value.
    rich.console.Console(width=sys.maxsize).print(table)


@dataclass(eq=False)
class _Work:
    label: str
    total: float
    done: float = 0.0
    started: float = field(default_factory=time.monotonic)

    def advance(self, amount: float) -> None:
        self.done += amount


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show one line on stderr for the work in hand: redrawn on a terminal, and added now and then to a log."""
    running: list[_Work] = []

    @contextmanager
    def track(label: str, total: float) -> Iterator[progress.Advance]:
        running.append(work := _Work(label, total))
        try:
            yield work.advance
        finally:
            running.remove(work)

    def line() -> str:
        current = running[:2]
        if not current or (seconds := time.monotonic() - current[0].started) < QUIET_SECONDS:
            return ""
        parts = [f"{work.label} {work.done / work.total:.0%}" if work.total else work.label for work in current]
        return printable(f"{': '.join(parts)} ({seconds:.0f} s)")

    with progress.listening(track), (_redrawing if sys.stderr.isatty() else _logging)(line):
        yield


@contextmanager
def _redrawing(line: Callable[[], str]) -> Iterator[None]:
    with rich.live.Live(
        console=rich.console.Console(stderr=True),
        get_renderable=lambda: rich.text.Text(line(), no_wrap=True, overflow="ellipsis"),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as live:
        live.console.show_cursor()  # Otherwise a run that is killed would leave it hidden.
        yield


@contextmanager
def _logging(line: Callable[[], str]) -> Iterator[None]:
    """rich draws nothing live into a pipe or a file."""
    finished = threading.Event()

    def log() -> None:
        text = ""
        while not finished.wait(LOG_EVERY_SECONDS if text else 0.2):
            if text := line():
                note(text)

    threading.Thread(target=log, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
