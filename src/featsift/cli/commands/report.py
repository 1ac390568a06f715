"""`report`: write a run's report as one HTML file."""

from argparse import Namespace
from pathlib import Path

from featsift.cli.terminal import say, showing_progress
from featsift.errors import InputError, quoted
from featsift.inspection.history import status_of
from featsift.report.page import render
from featsift.schemas.manifest import read_manifest
from featsift.store.files import write_file
from featsift.store.untouchable import in_run_folder


def handle(options: Namespace) -> None:
    manifest = read_manifest(options.manifest)
    target = _checked_output(options.output)
    with showing_progress():
        page = render(manifest, status_of(manifest))
    try:
        write_file(target, page.encode())
    except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(f"output {quoted(target)} cannot be written: {error.strerror}. Name another.") from None
    say(f"report written to {options.output}")


def _checked_output(output: str) -> Path:
    target = Path(output).expanduser()
    if "://" in output or target.suffix.lower() not in (".html", ".htm") or target.is_dir():
        raise InputError(f"output {quoted(output)} should be the name of a local HTML file, such as report.html.")
    if in_run_folder(target):
        raise InputError(
            f"output {quoted(output)} is inside a run's folder, which never changes. Name another with --output."
        )
    return target
