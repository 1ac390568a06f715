"""The base of everything a user writes in a spec."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from featsift.errors import quoted, suggestion


def _as_name(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("YAML read this name as true or false. Put it in quotes.")
    return str(value) if isinstance(value, int) else value


def as_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str | int) else value


ColumnName = Annotated[str, BeforeValidator(_as_name)]
ColumnNames = Annotated[tuple[ColumnName, ...], BeforeValidator(as_list)]


class Settings(BaseModel):
    """Frozen, and closed to unknown keys: a typo must never fall back to a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        known = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key, value in given.items():
            if key not in known:
                raise ValueError(f"unknown key {quoted(key)}. {suggestion(str(key), known)}")
            # Pydantic would take true for the number 1.
            if isinstance(value, bool) and not any(word in str(known[key].annotation) for word in ("bool", "str")):
                raise ValueError(f"{key} cannot be true or false.")
        return given
