"""A method as the parameter of another."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, GetCoreSchemaHandler, GetJsonSchemaHandler, JsonValue
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from featsift.dataset.dataset import Dataset
from featsift.dataset.journal import Journal
from featsift.errors import InputError
from featsift.findings import Finding
from featsift.methods.base import EVERY_TARGET, Method
from featsift.methods.fit import Fit
from featsift.schemas.manifest import Kind, TargetRecord

# The registry imports the methods that nest others, so they cannot import it. It fills this in once all are defined.
KNOWN_METHODS: dict[str, type[Method]] = {}
MAKING_COLUMNS = "reduce", "derive"


def as_mapping(given: Any) -> Any:
    return {"method": given} if isinstance(given, str) else given


def _selecting(method: Method) -> Method:
    if method.family in MAKING_COLUMNS:
        raise ValueError(
            f"{method.method} makes new columns, and here a method must select. Make it a step of its own."
        )
    if method.materialize:
        raise ValueError("only a step can materialize. Move the key out to the step.")
    return method


class _AnyMethodOrName:
    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        union = reduce(operator.or_, KNOWN_METHODS.values())
        return handler.generate_schema(Annotated[union, Field(discriminator="method")])

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        names = [name for name, kind in KNOWN_METHODS.items() if kind.family not in MAKING_COLUMNS]
        return {"anyOf": [{"enum": names}, handler(schema)]}


Nested = Annotated[Method, _AnyMethodOrName(), BeforeValidator(as_mapping), AfterValidator(_selecting)]


class Served:
    """`serves` for a method that nests others: what all of them serve. Asked of the class, every kind."""

    def __get__(self, nest: "Nest | None", owner: type) -> tuple[Kind | None, ...]:
        if nest is None or not nest.members():
            return EVERY_TARGET
        return tuple(task for task in (*EVERY_TARGET, None) if all(task in one.serves for one in nest.members()))


class Nest(Method):
    family = "embed"
    serves = Served()

    def members(self) -> Sequence[Method]:
        raise NotImplementedError

    def check(self, target: TargetRecord | None) -> None:
        for member in self.members():
            member.check(target)
        super().check(target)

    def check_memory(self, rows: int, encoded_columns: int) -> None:
        for member in self.members():
            member.check_memory(rows, encoded_columns)


def fit_member(member: Method, data: Dataset) -> Fit:
    try:
        return member.fit(replace(data, journal=Journal()))
    except InputError as error:
        raise InputError(f"within it, {member.name}: {error}") from None


def as_resolved(member: Method, fit: Fit) -> JsonValue:
    return {**member.model_dump(mode="json", exclude={"materialize"}), **fit.chosen}


def passed_on(fit: Fit) -> list[Finding]:
    """A member's findings, as those of the step. A spec key cannot name a member, so their answers are left out."""
    return [finding.model_copy(update={"answers": []}) for finding in fit.warnings]
