"""The optional extras. One module imports each of them, and is itself imported only after `require_extra`."""

from importlib.util import find_spec

from featsift.errors import InputError


def require_extra(extra: str, modules: list[str], needed_by: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(f"{needed_by} needs a package that is not installed. Install the extra featsift[{extra}].")
