"""The run's summary, as a Markdown artifact in Prefect's UI."""

import re

from prefect.artifacts import create_markdown_artifact

from featsift.errors import counted, listed, printable
from featsift.evaluation.verdict import verdict
from featsift.findings import shown
from featsift.inspection.summary import funnel
from featsift.schemas.manifest import Manifest

MOST_COLUMNS = 100


def post_summary(manifest: Manifest, outcome: str) -> None:
    # Artifacts with one key form a history in the UI.
    key = "-".join(["featsift", *re.findall("[a-z0-9]+", manifest.name.lower())])[:100]
    create_markdown_artifact(summary(manifest, outcome), key=key, description=f"Run {manifest.run_id}")


def summary(manifest: Manifest, outcome: str) -> str:
    rows = [
        f"| {_text(stage.name)} | {stage.before:,} | {stage.after:,} | {'cached' if stage.cached else stage.duration} |"
        for stage in funnel(manifest)
    ]
    blocks = [
        f"# {_text(manifest.name)}",
        _text(outcome),
        "\n".join(["| step | in | out | seconds |", "|---|--:|--:|--:|", *rows]),
        _text(verdict(manifest.evaluation) if manifest.evaluation else ""),
        f"**Selected {counted(len(manifest.selected), 'column')}** {_text(listed(manifest.selected, MOST_COLUMNS))}",
        "\n".join(f"- **Warning** {_text(message)}" for message in shown(manifest.warnings)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _text(text: str) -> str:
    """Escape whatever could start markup, HTML or a link."""
    return re.sub(r"[\\`*_{}\[\]()<>#+!|~&$@:]|(?<=www)\.", r"\\\g<0>", printable(text))
