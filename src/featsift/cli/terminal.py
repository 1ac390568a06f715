"""Tables and progress for the terminal. Users' text stays text: no markup is read, and no control code passes."""

import argparse
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from featsift.errors import printable
from featsift.execution import progress

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

# Work that ends sooner than this is never mentioned.
QUIET_SECONDS = 2.0
LOG_EVERY_SECONDS = 10.0


def say(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Sequence[int] = ()) -> None:
    """`right` lists the columns to align to the right."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [min(max(map(len, column)), 40) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            cell.rjust(width) if at in right else cell.ljust(width)
            for at, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        print("  ".join(cells).rstrip())


class _Progress:
    """One line for the work in hand: redrawn in place on a terminal, and added now and then to a log."""

    def __init__(self) -> None:
        self._open: list[tuple[str, float, list[float]]] = []
        self._since = time.monotonic()
        self._live = sys.stderr.isatty()
        self._drawn = False
        self._lock = threading.Lock()
        self.finished = threading.Event()

    @contextmanager
    def __call__(self, label: str, total: float) -> Iterator[progress.Advance]:
        done = [0.0]
        entry = (label, total, done)
        with self._lock:
            self._since = self._since if self._open else time.monotonic()
            self._open.append(entry)
        try:
            yield lambda amount: done.__setitem__(0, done[0] + amount)
        finally:
            with self._lock:
                self._open = [other for other in self._open if other is not entry]
                if self._drawn and not self._open:
                    self._drawn = False
                    sys.stderr.write("\r\x1b[K")

    def watch(self) -> None:
        logged = 0.0
        while not self.finished.wait(0.2):
            with self._lock:
                now = time.monotonic()
                if not self._open or now - self._since < QUIET_SECONDS:
                    continue
                parts = [f"{label} {done[0] / total:.0%}" if total else label for label, total, done in self._open[:2]]
                line = printable(f"{': '.join(parts)} ({now - self._since:.0f} s)")
                if self._live:
                    self._drawn = True
                    sys.stderr.write(f"\r\x1b[K{line[:79]}")
                elif now - logged >= LOG_EVERY_SECONDS:
                    logged = now
                    sys.stderr.write(f"{line}\n")
                sys.stderr.flush()


@contextmanager
def showing_progress() -> Iterator[None]:
    display = _Progress()
    threading.Thread(target=display.watch, daemon=True).start()
    try:
        with progress.listening(display):
            yield
    finally:
        display.finished.set()
