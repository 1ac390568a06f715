"""From a spec file or mapping, with overrides, to a checked spec whose paths are absolute."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import SecretStr, ValidationError

from featsift.errors import InputError, quoted, suggestion
from featsift.passwords import without_passwords
from featsift.reading.database_url import SQLITE, is_database
from featsift.reading.options import InputOptions
from featsift.remote import URL, is_remote
from featsift.schemas.spec import Spec
from featsift.spec.finding_codes import FINDING_CODES
from featsift.spec.messages import spec_error
from featsift.spec.overrides import Overrides, with_overrides
from featsift.spec.yaml_loader import read_yaml

SpecSource = str | os.PathLike[str] | Mapping[str, Any]


def read_spec(source: SpecSource, overrides: Overrides | None = None) -> Spec:
    """Relative paths start at the spec file, or for a mapping at the working folder."""
    if isinstance(source, Mapping):
        document, home, origin = dict(source), Path.cwd(), "spec"
    elif isinstance(source, str) and (URL.match(source) or is_database(source)):
        raise InputError(f"{quoted(without_passwords(source))} is no spec file. For a table, add --target COLUMN.")
    else:
        file = Path(source).expanduser().absolute()
        document, home, origin = read_yaml(file), file.parent, f"spec {quoted(source)}"
        if not isinstance(document, dict):
            raise InputError(
                f"{origin} should be a mapping with keys such as input, target and steps. "
                "For a table with no spec, add --target COLUMN."
            )
        document.setdefault("name", file.stem)
    return _with_absolute_paths(check_spec(with_overrides(document, overrides), origin), home)


def check_spec(document: Mapping[str, Any], source: str = "spec") -> Spec:
    plain = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in document.items()}
    try:
        spec = Spec.model_validate(plain)
    except ValidationError as error:
        raise spec_error(error, plain, source) from None
    for code in (*spec.gates.warnings, *spec.gates.allow):
        if code not in FINDING_CODES:
            hint = suggestion(code, FINDING_CODES, most=len(FINDING_CODES))
            raise InputError(f"{source}: gates: no finding has the code {quoted(code)}. {hint}")
    return spec


def _with_absolute_paths(spec: Spec, home: Path) -> Spec:
    output = spec.output or f"runs/{folder_name(spec.name)}"
    update: dict[str, Any] = {
        "input": with_absolute_location(spec.input, home),
        "output": absolute(output, home),
    }
    module, _, name = (spec.validation.pandera_schema or "").rpartition(":")
    if module.endswith(".py"):
        update["validation"] = spec.validation.model_copy(update={"pandera_schema": f"{absolute(module, home)}:{name}"})
    return spec.model_copy(update=update)


def with_absolute_location(options: InputOptions, home: Path | None = None) -> InputOptions:
    if options.database is None:
        is_remote(path := absolute(options.path, home))  # Refuses any other URL, which may hold a password.
        return options.model_copy(update={"path": path})
    file = options.location.removeprefix(SQLITE)
    if file == options.location or file.startswith("${"):
        return options
    return options.model_copy(update={"database": SecretStr(SQLITE + absolute(file, home))})


def folder_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:100]


def absolute(path: str, home: Path | None = None) -> str:
    """Make a path absolute, starting from `home` or the working folder. A URL stays as it is."""
    if "\0" in path:
        raise InputError(f"the path {quoted(without_passwords(path))} holds a null character.")
    if URL.match(path) or is_database(path):
        return path
    return os.path.normpath((home or Path.cwd()).resolve() / os.path.expanduser(path))  # noqa: PTH111
