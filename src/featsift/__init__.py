"""Feature selection with a reason for every column and a manifest that replays it."""

from importlib import import_module
from typing import Any

from featsift.errors import GateError, InputError

__all__ = ["GateError", "InputError", "Selector", "read_manifest", "run"]

# Loaded on first use, so that a replay or `--help` does not pay for the solvers.
_HOMES = {
    "Selector": "featsift.api.selector",
    "read_manifest": "featsift.schemas.manifest",
    "run": "featsift.pipeline.direct",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'featsift' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
