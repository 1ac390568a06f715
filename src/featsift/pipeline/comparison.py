"""`compare`: load and validate as a run does, then score two lists of columns on the same folds."""

import tempfile
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from featsift.errors import GateError, InputError, listed, quoted, suggestion
from featsift.evaluation.compare import Compared, compare
from featsift.findings import Finding, questions
from featsift.pipeline.direct import started
from featsift.pipeline.load import load
from featsift.pipeline.validate import Validated, validate_table
from featsift.schemas.spec import Evaluate
from featsift.spec.overrides import Overrides, as_mapping
from featsift.spec.read import SpecSource


def compare_lists(
    source: SpecSource, overrides: Overrides, base: Sequence[str] | None, add: Sequence[str], drop: Sequence[str]
) -> tuple[Compared, list[Finding]]:
    """Without a `base`, it is all candidates but those to add. Raises `GateError` for a question about the lists."""
    if not (add or drop):
        raise InputError("compare needs a column to add or to drop.")
    with (
        tempfile.TemporaryDirectory(prefix="featsift-") as scratch,
        started(source, as_mapping(overrides) | {"output": scratch}) as run,
    ):
        if run.spec.target is None:
            raise InputError("compare needs a target. Name one with `target`.")
        validated = validate_table(load(run))
        before, after = _lists(validated, base, add, drop)
        # A leak in a column that neither list has cannot reach either score.
        findings = [one for one in validated.builder.warnings if one.code != "leak" or one.column in {*before, *after}]
        if asked := questions(findings):
            manifest = validated.builder.manifest().model_copy(update={"warnings": findings})
            reason = f"the comparison depends on the answer about {listed(one.column for one in asked)}."
            raise GateError(reason, manifest, [reason])
        with validated.watch.blaming_changes():
            return compare(validated.data, before, after, run.spec.evaluation or Evaluate()), findings


def _lists(
    validated: Validated, base: Sequence[str] | None, add: Sequence[str], drop: Sequence[str]
) -> tuple[list[str], list[str]]:
    offered = list(dict.fromkeys([*validated.data.columns, *validated.data.dates]))
    added, dropped = (_named(validated, offered, role, names) for role, names in (("add", add), ("drop", drop)))
    before = (
        [name for name in offered if name not in added] if base is None else _named(validated, offered, "base", base)
    )
    if base is not None and added and set(added) <= set(before):
        raise InputError(f"add: the base has {listed(added)} already. To see what that is worth, drop it instead.")
    if dropped and set(dropped).isdisjoint(before):
        raise InputError(f"drop: the base does not have {listed(dropped)}. To see what that is worth, add it instead.")
    return before, [name for name in dict.fromkeys([*before, *added]) if name not in dropped]


def _named(validated: Validated, offered: Sequence[str], role: str, entries: Iterable[str]) -> list[str]:
    """The candidates that these names, families and patterns stand for."""
    builder, usable, found = validated.builder, set(offered), []
    for entry in entries:
        if entry in builder.types:
            members: Sequence[str] = [entry]
        else:
            members = builder.spec.columns.families.get(entry) or [name for name in offered if fnmatchcase(name, entry)]
        if not members:
            raise InputError(f"{role}: no column matches {quoted(entry)}. {suggestion(entry, offered)}")
        if usable.isdisjoint(members):
            why = builder.unusable[entry].reason if entry in builder.unusable else "it has another role in the spec"
            raise InputError(f"{role}: {quoted(entry)} cannot be a feature: {why}.")
        found += [name for name in members if name in usable]
    return list(dict.fromkeys(found))
