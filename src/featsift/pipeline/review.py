"""The checks that need the finished selection, or the one that it would replace."""

from featsift.errors import listed, quoted
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.validate import Validated
from featsift.schemas.manifest import Manifest, RunWarning
from featsift.spec.read import folder_name
from featsift.validation.warnings.proxies import find_proxies


def reviewed(validated: Validated, builder: ManifestBuilder, published: Manifest | None) -> Manifest:
    """The run's manifest, with the warnings of these checks."""
    manifest = builder.manifest()
    warnings = find_proxies(validated.data, builder.spec, manifest.selected)
    if published is not None:
        warnings += _other_selection(manifest, published, builder.spec.output or "")
    return builder.plus(warnings).manifest()


def _other_selection(manifest: Manifest, published: Manifest, output: str) -> list[RunWarning]:
    if (manifest.name, target_of(manifest)) == (published.name, target_of(published)):
        return []
    message = (
        f"the output holds the selection {_described(published)}, and this run is {_described(manifest)}. "
        f"Jobs that read it would get the other's columns; `featsift publish` goes back to run {published.run_id}. "
        "If they are two selections, give this one its own output:"
    )
    suffix = manifest.name if manifest.name != published.name else "-".join(target_of(manifest)) or "no target"
    own = f"{output.rstrip('/')}-{folder_name(suffix)}"
    return [RunWarning(code="other_selection", message=message, fix={"output": own})]


def target_of(manifest: Manifest) -> list[str]:
    return sorted(manifest.target.columns) if manifest.target else []


def _described(manifest: Manifest) -> str:
    return f"{quoted(manifest.name)} ({f'target {listed(target_of(manifest))}' if manifest.target else 'no target'})"
