"""Findings, as a Python caller hears of them."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from featsift.errors import FeatsiftWarning, GateError
from featsift.findings import Finding, Spelling, shown


def warn_of(findings: Iterable[Finding], spell: Spelling) -> None:
    """For a public function to call itself, so that each warning points at its caller's line."""
    for text in shown(findings, spell):
        warnings.warn(text, FeatsiftWarning, stacklevel=3)


@contextmanager
def explaining_holds(spell: Spelling, files_stay: bool = True) -> Iterator[None]:
    """Put a held run's findings, with their answers, into the error's message."""
    try:
        yield
    except GateError as error:
        lines = [*shown(error.manifest.warnings, spell), *([str(error)] if files_stay else error.reasons)]
        raise GateError("\n".join(lines), error.manifest, error.reasons) from None
