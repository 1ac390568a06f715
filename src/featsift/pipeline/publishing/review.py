"""What a run would do to the published selection, were it to replace it."""

from collections.abc import Iterator, Mapping
from typing import Any

from featsift.errors import listed, quoted
from featsift.evaluation.verdict import as_words, score_fell
from featsift.findings import Answer, Finding
from featsift.schemas.manifest import Manifest
from featsift.spec.read import folder_name

# The keys of a spec that say which question it asks. A change to the others excuses no fall.
QUESTION_KEYS = ("input", "columns", "validation", "cv", "steps")


def against_published(manifest: Manifest, published: Manifest, output: str) -> list[Finding]:
    if is_other_selection(manifest, published):
        return [_other_selection(manifest, published, output)]
    return list(_falls(manifest, published)) if has_same_spec(manifest, published) else []


def is_other_selection(manifest: Manifest, published: Manifest) -> bool:
    """Whether it is for another target or another table. Two tables differ by name, or in most of their columns."""
    ours, theirs = _columns_of(manifest), _columns_of(published)
    shares_few = 2 * len(ours & theirs) < min(len(ours), len(theirs))
    return shares_few or (manifest.name, _target_of(manifest)) != (published.name, _target_of(published))


def has_same_spec(manifest: Manifest, published: Manifest) -> bool:
    # Patterns are recorded spelled out, so a list changes when a column comes or goes.
    passing = _columns_of(manifest) ^ _columns_of(published)

    def same(one: Any, other: Any) -> bool:
        if isinstance(one, Mapping) and isinstance(other, Mapping):
            # A key that only one has was added by a later release. The path changes with each day's `{date}`.
            return all(same(one[key], other[key]) for key in (one.keys() & other.keys()) - {"path"})
        if isinstance(one, list) and isinstance(other, list):
            one, other = (
                [item for item in side if not (isinstance(item, str) and item in passing)] for side in (one, other)
            )
            return len(one) == len(other) and all(map(same, one, other))
        return bool(one == other)

    return all(same(manifest.provenance.spec.get(key), published.provenance.spec.get(key)) for key in QUESTION_KEYS)


def _falls(manifest: Manifest, published: Manifest) -> Iterator[Finding]:
    since = f"in published run {published.run_id}"
    present = _columns_of(manifest)
    if gone := [name for name in published.selected if name not in present]:
        message = f"the table no longer has {listed(gone)}, selected {since}."
        yield Finding(code="column_lost", kind="information", columns=gone, message=message)
    if 2 * manifest.input.rows < published.input.rows:
        message = f"the table has {manifest.input.rows:,} rows, against {published.input.rows:,} {since}."
        yield Finding(code="rows_fell", kind="information", message=message)
    before, after = published.evaluation, manifest.evaluation
    if before is not None and after is not None and score_fell(before, after):
        message = f"{as_words(after.metric)} is {after.score:.3f}, against {before.score:.3f} {since}: beyond noise."
        yield Finding(code="score_fell", kind="information", message=message)


def _other_selection(manifest: Manifest, published: Manifest, output: str) -> Finding:
    if manifest.name != published.name:
        suffix = manifest.name
    else:
        suffix = "2" if _target_of(manifest) == _target_of(published) else "-".join(_target_of(manifest)) or "no target"
    message = (
        f"the output holds the selection {_described(published)}, from run {published.run_id}, and this one is "
        f"{_described(manifest)}. Jobs that read the output would get its columns instead."
    )
    own = Answer(
        when="To give it an output of its own", changes={"output": f"{output.rstrip('/')}-{folder_name(suffix)}"}
    )
    return Finding(code="other_selection", kind="information", message=message, answers=[own])


def _columns_of(manifest: Manifest) -> set[str]:
    return {*manifest.selected, *manifest.dropped, *manifest.carried}


def _target_of(manifest: Manifest) -> list[str]:
    return sorted(manifest.target.columns) if manifest.target else []


def _described(manifest: Manifest) -> str:
    target = f"target {listed(_target_of(manifest))}" if manifest.target else "no target"
    return f"{quoted(manifest.name)} ({target}, from {listed(sorted(_columns_of(manifest)), 3)})"
