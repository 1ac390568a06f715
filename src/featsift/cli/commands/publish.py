"""`publish`: accept a held run, or roll back to an older one."""

import os
from argparse import Namespace
from pathlib import Path

from featsift.cli.terminal import say
from featsift.inspection.history import status_of
from featsift.schemas.manifest import read_manifest
from featsift.store.published import publish_by_hand


def handle(options: Namespace) -> None:
    given = read_manifest(options.manifest)
    found = status_of(given)
    overriding = found is None or found.status not in ("published", "superseded")
    reason = options.reason and options.reason.encode(errors="replace").decode()
    manifest, entry = publish_by_hand(given, overriding, reason)
    replaced = f" in place of {entry.replaced}" if entry.replaced not in (None, manifest.run_id) else ""
    say(f"published run {manifest.run_id}{replaced}")
    if _has_prefect_server():
        from featsift.cli.launch import announce_published  # noqa: PLC0415

        try:
            announce_published(manifest, entry)
        except OSError as error:
            raise OSError(f"the run is published, but no event tells of it: {error}") from error


def _has_prefect_server() -> bool:
    if os.environ.get("PREFECT_API_URL"):
        return True
    home = os.environ.get("PREFECT_HOME", "~/.prefect")
    files = os.environ.get("PREFECT_PROFILES_PATH", f"{home}/profiles.toml"), "prefect.toml", ".env"
    # Prefect takes a second or two to import, so it is asked only if one of its settings files exists.
    if not any(Path(file).expanduser().is_file() for file in files):
        return False
    from prefect.settings import get_current_settings  # noqa: PLC0415

    return bool(get_current_settings().api.url)
