"""The run's summary, as a Markdown artifact in Prefect's UI."""

import re

from prefect.artifacts import create_markdown_artifact

from featsift.errors import counted, listed, printable
from featsift.inspection.summary import funnel
from featsift.schemas.manifest import Manifest

MOST_COLUMNS, MOST_WARNINGS = 100, 20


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
        _text(score_line(manifest)),
        f"**Selected {counted(len(manifest.selected), 'column')}** {_text(listed(manifest.selected, MOST_COLUMNS))}",
        "\n".join(f"- **Warning** {_text(warning.message)}" for warning in manifest.warnings[:MOST_WARNINGS]),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def score_line(manifest: Manifest) -> str:
    found = manifest.evaluation
    if found is None or found.score is None or found.baseline_score is None:
        return ""
    return f"{found.metric} is {found.score:.3f} on held-out rows; with all columns, {found.baseline_score:.3f}."


def _text(text: str) -> str:
    """Escape whatever could start markup, HTML or a link."""
    return re.sub(r"[\\`*_{}\[\]()<>#+!|~&$@:]|(?<=www)\.", r"\\\g<0>", printable(text))
