"""Where a file that the user names may not be written."""

from pathlib import Path


def in_run_folder(file: Path) -> bool:
    """A run's folder, even one that was copied elsewhere, is recognised by the load task's manifest in it."""
    return any((folder / "00-load" / "manifest.json").is_file() for folder in file.resolve().parents)
