"""The manifest: what a run decided, and all that it takes to replay it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, cast

import polars as pl
from pydantic import Field, JsonValue, PrivateAttr, ValidationError, model_validator

from featsift.errors import InputError, counted, listed, printable, quoted
from featsift.findings import Finding
from featsift.remote import is_remote, joined, read_bytes
from featsift.replay import settling
from featsift.replay.binding import Binding
from featsift.replay.chain import Replay, origins
from featsift.replay.checks import Checker, Expectations
from featsift.replay.conversion.record import Conversion, as_stored
from featsift.replay.encoding import ColumnType
from featsift.replay.ops import Op, Select
from featsift.replay.record import Record, is_none
from featsift.replay.reference import Reference, Sample, make_reference
from featsift.replay.tables import as_polars, column_names, like
from featsift.schemas.evaluation import Evaluation

FORMAT_VERSIONS = (1, 2)
Table = TypeVar("Table")
Task = Literal["classification", "regression", "count", "survival"]
Kind = Task | Literal["several"]
# These methods rank columns by their own qualities, and not by what they say of the target.
TIDYING = ("calendar", "missing", "variance", "duplicates", "vif", "drift")
_ROWS_LEFT_OUT = ("quarantined", "missing_target")


class Artifact(Record):
    path: str = Field(description="Relative to the manifest's own folder.")
    sha256: str


class InputColumn(Record):
    name: str
    type: ColumnType


class Input(Record):
    path: str | None = Field(description="Null for a table given in Python.")
    rows: int
    fingerprint: str
    columns: list[InputColumn] = Field(description="The selected and the carried columns.")
    reading: dict[str, JsonValue] = Field({}, description="How the file was read: each option, given or guessed.")
    conversions: dict[str, Conversion] = Field(
        {}, description="How the stored values became those that the run used, for each column where they differ."
    )
    date: str | None = Field(None, description="The ISO date that stood for `{date}` in the path, if it had one.")


class TargetRecord(Record):
    name: str = Field(description="The first of `columns`.")
    columns: list[str] = Field(
        default_factory=lambda given: [given.get("name")],
        description="The target's column; for survival the time and the event; or each of several targets.",
    )
    task: Task
    classes: list[str | int | float | bool] | None = None
    guessed: bool = Field(False, description="Whether the task was guessed from the values.")
    exposure: str | None = Field(None, exclude_if=is_none, description="For counts, the column of exposures.")
    parts: list["TargetRecord"] | None = Field(None, exclude_if=is_none, description="Each of several targets.")

    @property
    def kind(self) -> Kind:
        return "several" if self.parts else self.task


class Dropped(Record):
    step: str
    reason: str
    score: float | None = None
    related: str | None = None


class Step(Record):
    id: str
    method: str
    params: dict[str, JsonValue]
    op: Op
    seconds: float
    cached: bool = False
    artifacts: dict[str, Artifact] = {}
    reasons: dict[str, str] | None = Field(
        None,
        exclude_if=is_none,
        description="In a manifest without files: why the step kept each selected column and output, strongest first.",
    )


class Provenance(Record):
    spec: dict[str, JsonValue]
    seed: int
    versions: dict[str, str]
    started: str = Field(description="UTC, in ISO 8601.")
    flow_run_id: str | None = None


class Manifest(Record):
    format_version: Literal[1, 2] = Field(
        description="2 where the replay needs `derive`, or a conversion's `codes` or `bounds`. Otherwise 1."
    )
    name: str
    run_id: str
    input: Input
    target: TargetRecord | None
    selected: list[str]
    outputs: list[str]
    carried: list[str]
    dropped: dict[str, Dropped]
    steps: list[Step]
    artifacts: dict[str, Artifact]
    warnings: list[Finding]
    evaluation: Evaluation | None = None
    provenance: Provenance
    reference: Reference | None = Field(
        None, exclude_if=is_none, description="A summary of each selected column, with which new data is compared."
    )
    rolled_back: str | None = Field(
        None,
        exclude_if=is_none,
        description="Only in a published manifest, after a roll-back: when that was. UTC, in ISO 8601.",
    )

    _location: str | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _replays(self) -> Self:
        replay = replay_of(self)
        carried_dates = set(self.carried).intersection(replay.dates)
        selected = [name for name in self.selected if name not in carried_dates]
        for key, names in ("selected", selected), ("outputs", self.outputs):
            if len({*names, *self.carried}) < len(names) + len(self.carried):
                raise ValueError(f"{key} and carried name a column twice")
        typed = {column.name for column in self.input.columns}
        if untyped := [name for name in self.selected if name not in typed]:
            raise ValueError(f"input.columns gives no type for {listed(untyped)}")
        if unselected := set(replay.inputs) - set(self.selected):
            raise ValueError(f"the outputs need {listed(sorted(unselected))}, which is not in selected")
        if self.reference and (strange := self.reference.columns.keys() - set(self.selected)):
            raise ValueError(f"reference describes {listed(sorted(strange))}, which is not in selected")
        return self

    @property
    def origins(self) -> dict[str, tuple[str, ...]]:
        """For each part of a date, the input columns that it is made from."""
        return origins(step.op for step in self.steps)

    def apply(self, frame: Table) -> Table:
        """The carried columns that `frame` has, then the outputs.

        It takes a Polars, pandas or Arrow table, and gives the same kind back. A LazyFrame stays lazy.
        """
        if isinstance(frame, pl.LazyFrame):
            return cast(Table, binding(self, frame.collect_schema()).lazy(frame))
        given, bound = self._bound(frame)
        ready = bound.converted(given)
        made = bound.replay.eager(ready, bound.carried)
        if isinstance(frame, pl.DataFrame):
            return cast(Table, made)
        changed = {name for name in bound.conversions if not ready[name].equals(given[name], check_dtypes=True)}
        return cast(Table, like(frame, made, set(bound.columns), changed))

    def check(self, frame: Any) -> list[Finding]:
        """How a table differs from the training data. A finding of the kind `question` means that it is broken."""
        given, bound = self._bound(frame)
        checker = Checker(expectations(self), bound.schema, given.height)
        checker.add(checker.examine(bound.converted(given), 0))
        return list(checker.findings())

    def transformer(self) -> Any:
        """The selection as a scikit-learn transformer that never fits again."""
        from featsift.replay.transformer import FrozenSelector  # noqa: PLC0415  (scikit-learn is optional in a replay)

        return FrozenSelector(self)

    def _bound(self, table: Any) -> tuple[pl.DataFrame, Binding]:
        frame = as_polars(table, {*self.selected, *self.carried})
        # With all the table's names, so that a missing column can be matched with a misspelt one.
        return frame, binding(self, {**dict.fromkeys(column_names(table), pl.Null()), **frame.schema})

    def __repr__(self) -> str:
        lines = [f"Manifest {quoted(self.name)}, run {printable(self.run_id)}, from {counted(self.input.rows, 'row')}"]
        if self.target:
            lines.append(f"target: {listed(self.target.columns)} ({self.target.kind})")
        candidates = len(self.selected) + len(self.dropped)
        lines.append(f"selected {len(self.selected):,} of {candidates:,}: {listed(self.selected) or 'none'}")
        if self.outputs != self.selected:
            lines.append(f"outputs: {listed(self.outputs)}")
        if self.evaluation and self.evaluation.score is not None:
            lines.append(f"held-out {printable(self.evaluation.metric)}: {self.evaluation.score:.3f}")
        if self.warnings:
            lines.append(f"warnings: {listed(dict.fromkeys(one.code for one in self.warnings))}")
        return "\n  ".join(lines)

    __str__ = __repr__


def replay_of(manifest: Manifest) -> Replay:
    return Replay([step.op for step in manifest.steps], manifest.outputs)


def types_of(manifest: Manifest) -> dict[str, ColumnType]:
    return {column.name: column.type for column in manifest.input.columns}


def carried_labels(manifest: Manifest) -> list[str]:
    """The carried columns that are names, not amounts: an id that was 7 in training may be 007 or A7 now."""
    amounts = [recorded(manifest, "columns", role) for role in ("weight", "frequency", "time", "exposure")]
    return [name for name in manifest.carried if name not in amounts]


def conversions_of(manifest: Manifest) -> dict[str, Conversion]:
    """For each column that a replay converts. Ids and their like are carried untouched, so that they still join."""
    types, stored = types_of(manifest), manifest.input.conversions
    found = {name: as_stored(types[name]) for name in manifest.selected if types[name] not in ("temporal", "nested")}
    converted = types.keys() - set(carried_labels(manifest))
    return found | {name: one for name, one in stored.items() if name in converted}


def binding(manifest: Manifest, schema: Mapping[str, pl.DataType]) -> Binding:
    """The replay for tables with this schema. Refuses one that lacks a selected column, or has it in another type."""
    bound, types = Binding(replay_of(manifest), manifest.carried, conversions_of(manifest), schema), types_of(manifest)
    others = {*manifest.dropped, *manifest.carried, *(manifest.target.columns if manifest.target else ())}
    bound.check({name: types[name] for name in manifest.selected}, others)
    return bound


def ranks_by_target(method: str, op: Op) -> bool:
    """Whether a step's ranks say how much each column tells about the target."""
    return isinstance(op, Select) and method not in TIDYING


def recorded(manifest: Manifest, section: str, key: str) -> Any:
    """A setting of the spec that made the manifest, or None if it has no such setting."""
    settings = manifest.provenance.spec.get(section)
    return settings.get(key) if isinstance(settings, dict) else None


def sampled_columns(manifest: Manifest) -> list[str]:
    """Those that its reference is made from."""
    group = recorded(manifest, "columns", "group")
    return [*manifest.selected, *([group] if group in manifest.carried else [])]


def with_reference(manifest: Manifest, rows: pl.DataFrame) -> Manifest:
    """The manifest with a summary of its selected columns. `rows` are the training rows, or a `Sample` of them."""
    if not manifest.selected:
        return manifest
    sample = Sample(sampled_columns(manifest), rows.height)
    sample.add(rows)
    categorical, group = recorded(manifest, "columns", "categorical"), recorded(manifest, "columns", "group")
    dates = replay_of(manifest).dates
    reference = make_reference(sample.frame(), manifest.selected, set(categorical or ()), group, dates)
    return manifest.model_copy(update={"reference": reference})


def expectations(manifest: Manifest) -> Expectations:
    """`validation.schema` is left out on purpose: it names code, and a manifest never runs any."""
    return Expectations(
        types=types_of(manifest),
        selected=manifest.selected,
        ids=[name for name in recorded(manifest, "columns", "ids") or () if name in manifest.carried],
        rules=recorded(manifest, "validation", "columns") or {},
        reference=manifest.reference or Reference(rows=1, columns={}),
    )


def located(manifest: Manifest, location: str | os.PathLike[str]) -> Manifest:
    """The manifest, knowing which file it is."""
    manifest._location = os.fspath(location)
    return manifest


def location_of(manifest: Manifest) -> str:
    if manifest._location is None:
        raise InputError("this manifest was never saved, so it has no files.")
    return manifest._location


def read_manifest(path: str | os.PathLike[str]) -> Manifest:
    """Read a manifest file, or the `manifest.json` in a folder. Either may be an `s3://` URL."""
    location = os.fspath(path)
    remote = is_remote(location)
    try:
        if remote:
            location = location if location.endswith(".json") else joined(location, "manifest.json")
        else:
            file = Path(location).absolute()
            location = str(file / "manifest.json" if file.is_dir() else file)
        content = read_bytes(location)
    except OSError as error:
        if remote and not isinstance(error, FileNotFoundError):
            raise
        cause = error.strerror or "No such object"
        raise InputError(f"manifest {quoted(location)} cannot be read: {cause}. Check the path.") from error
    return located(parse_manifest(content, location), location)


def as_bytes(manifest: Manifest) -> bytes:
    return f"{manifest.model_dump_json(indent=1)}\n".encode()


def parse_manifest(content: bytes, location: str) -> Manifest:
    prefix, advice = f"manifest {quoted(location)}", "Use a manifest.json as `featsift run` wrote it."
    try:
        document: Any = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{prefix} is not JSON: {error}. {advice}") from error
    if not isinstance(document, dict) or "format_version" not in document:
        raise InputError(f"{prefix} has no format_version. {advice}")
    if document["format_version"] not in FORMAT_VERSIONS:
        raise InputError(
            f"{prefix} has format_version {printable(str(document['format_version']))}, "
            f"but this featsift reads versions up to {FORMAT_VERSIONS[-1]}. Upgrade featsift."
        )
    if isinstance(warnings := document.get("warnings"), list):
        document["warnings"] = list(map(settling.with_answers, warnings))
    try:
        return _settled(Manifest.model_validate(document), location)
    except ValidationError as error:
        fault = error.errors()[0]
        where = printable(".".join(map(str, fault["loc"]))) or "its content"
        if fault["type"] == "union_tag_invalid":
            kind = quoted(fault["ctx"]["tag"])
            raise InputError(
                f"{prefix}: {where} has kind {kind}, which this featsift cannot replay. Upgrade it."
            ) from None
        raise InputError(f"{prefix}: {where}: {fault['msg'].removeprefix('Value error, ')}. {advice}") from None


def _settled(manifest: Manifest, location: str) -> Manifest:
    """With its conversions and a reference, whether or not it was stored with them."""
    source, reference = manifest.input, manifest.reference
    if "conversions" not in source.model_fields_set:
        conversions = settling.conversions_from_reading(types_of(manifest), source.reading)
        source = source.model_copy(update={"conversions": conversions})
    if reference is None and manifest.selected:
        profile, artifact = None, manifest.artifacts.get("profile")
        # The profile counts only the rows that were fitted on, and their number is known only if none was left out.
        if artifact and all(one.code not in _ROWS_LEFT_OUT for one in manifest.warnings):
            profile = settling.read_profile(location, artifact.path)
        projections = replay_of(manifest).projections
        reference = settling.recover_reference(max(source.rows, 1), manifest.selected, projections, profile)
    reference = reference and settling.with_unnamed_counts(reference)
    return manifest.model_copy(update={"input": source, "reference": reference})
