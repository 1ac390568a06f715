"""Feature selection with a reason for every column and a manifest that replays it."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from featsift.errors import FeatsiftWarning, GateError, InputError

if TYPE_CHECKING:
    from featsift.api.functions import compare, run, select
    from featsift.api.selector import Selector
    from featsift.schemas.manifest import read_manifest

__all__ = ["FeatsiftWarning", "GateError", "InputError", "Selector", "compare", "read_manifest", "run", "select"]

# Loaded on first use, since neither a replay nor `--help` may need the libraries that fit.
_HOMES = {
    "Selector": "featsift.api.selector",
    "compare": "featsift.api.functions",
    "read_manifest": "featsift.schemas.manifest",
    "run": "featsift.api.functions",
    "select": "featsift.api.functions",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return version("featsift")
    if name not in _HOMES:
        raise AttributeError(f"module 'featsift' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
