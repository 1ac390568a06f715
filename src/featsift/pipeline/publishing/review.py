"""The checks that need the finished selection, or the one that it would replace."""

import shlex

from featsift.errors import listed, printable, quoted
from featsift.findings import Finding
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.validate import Validated
from featsift.schemas.manifest import Manifest
from featsift.spec.read import folder_name
from featsift.validation.findings.proxies import find_proxies


def reviewed(validated: Validated, builder: ManifestBuilder, published: Manifest | None) -> Manifest:
    """The run's manifest, with the warnings of these checks."""
    manifest = builder.manifest()
    warnings = find_proxies(validated.data, builder.spec, manifest.selected)
    if published is not None:
        warnings += _other_selection(manifest, published, builder.spec.output or "")
    return manifest.model_copy(update={"warnings": list(builder.plus(warnings).warnings)})


def _other_selection(manifest: Manifest, published: Manifest, output: str) -> list[Finding]:
    if (manifest.name, target_of(manifest)) == (published.name, target_of(published)):
        return []
    suffix = manifest.name if manifest.name != published.name else "-".join(target_of(manifest)) or "no target"
    own = f"{output.rstrip('/')}-{folder_name(suffix)}"
    # Not a `fix`, since `--set output=` would lose to an `--output` that the command has already.
    message = (
        f"the output holds the selection {_described(published)}, from run {published.run_id}, and this one is "
        f"{_described(manifest)}. Once it is published, jobs that read the output get its columns instead. "
        f"If these are two selections, give this one an output of its own: --output {printable(shlex.quote(own))}"
    )
    return [Finding(code="other_selection", message=message)]


def target_of(manifest: Manifest) -> list[str]:
    return sorted(manifest.target.columns) if manifest.target else []


def _described(manifest: Manifest) -> str:
    return f"{quoted(manifest.name)} ({f'target {listed(target_of(manifest))}' if manifest.target else 'no target'})"
