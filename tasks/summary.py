"""The run's summary, as a Markdown artifact in Prefect's UI."""

import re

from prefect.artifacts import create_markdown_artifact

from featsift.errors import counted, listed, printable
from featsift.evaluation.verdict import verdict
from featsift.findings import MOST_SHOWN, Finding, as_flags, evidence, questions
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
        _text(verdict(manifest.evaluation, manifest.warnings) if manifest.evaluation else ""),
        f"**Selected {counted(len(manifest.selected), 'column')}** {_text(listed(manifest.selected, MOST_COLUMNS))}",
        "\n".join(_findings(manifest.warnings)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _findings(findings: list[Finding]) -> list[str]:
    """Every question, and then the first of the other findings."""
    others = list(dict.fromkeys(_finding(one) for one in findings if one.kind != "question"))
    if len(others) > MOST_SHOWN:
        others[MOST_SHOWN:] = [f"- {len(others) - MOST_SHOWN:,} more findings are in the manifest."]
    return [*map(_finding, questions(findings)), *others]


def _finding(finding: Finding) -> str:
    answers = (f"  - {_text(answer.when)}: {_code(as_flags(answer.changes))}" for answer in finding.answers)
    return "\n".join([f"- **{finding.kind.capitalize()}** {_code(finding.code)} {_text(evidence(finding))}", *answers])


def _code(text: str) -> str:
    """Shown exactly as it is, to be pasted. The fence is longer than any run of backticks inside it."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {printable(text)} {fence}"


def _text(text: str) -> str:
    """Escape whatever could start markup, HTML or a link."""
    return re.sub(r"[\\`*_{}\[\]()<>#+!|~&$@:]|(?<=www)\.", r"\\\g<0>", printable(text))
