"""Modules that are imported when first used, because importing them takes longer than a small run does.

This is the only way in which an import is put off. Ruff refuses an import inside a function.
"""

from importlib import import_module
from typing import Any


class _Deferred:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        module = import_module(self.__name)
        # A package does not always import its own submodules, as with `pyarrow.parquet`.
        return getattr(module, attribute) if hasattr(module, attribute) else import_module(f"{self.__name}.{attribute}")


def deferred(name: str) -> Any:
    """Stands in for the module of that name, and imports it when one of its attributes is first read."""
    return _Deferred(name)


pyarrow = deferred("pyarrow")
scipy = deferred("scipy")
sklearn = deferred("sklearn")
