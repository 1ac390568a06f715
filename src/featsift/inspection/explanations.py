"""All that a run says of each column, read once, so that it outlasts the run's files."""

from featsift.errors import InputError, counted, quoted, suggestion
from featsift.findings import evidence
from featsift.inspection.effects import Effect
from featsift.inspection.explain import outcomes, reasons_of
from featsift.inspection.kept import KeptColumn, kept_columns
from featsift.schemas.manifest import Manifest

WIDEST_PADDING, BAR_WIDTH = 40, 24


class Explanations:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._reasons = {step.id: reasons_of(manifest, step) for step in manifest.steps}
        self.outcomes = outcomes(manifest)
        self.kept = {one.name: one for one in kept_columns(manifest)}

    def of(self, column: str) -> list[str]:
        """What became of one column, what each step said of it and, if it was kept, what it does."""
        if column not in self.outcomes:
            raise InputError(f"the manifest knows no column {quoted(column)}. {suggestion(column, self.outcomes)}")
        outcome = self.outcomes[column]
        by = f" by {outcome.step}" if outcome.fate == "dropped" else ""
        lines = [f"{quoted(column)}: {outcome.fate}{by}: {outcome.reason}"]
        lines += [f"  {step}: {reasons[column]}" for step, reasons in self._reasons.items() if reasons.get(column)]
        if column in self.kept:
            lines += _facts(self.kept[column])
        return lines + [f"  {one.code}: {evidence(one)}" for one in self._manifest.warnings if column in one.columns]


def _facts(kept: KeptColumn) -> list[str]:
    lines = []
    for heading, fact in kept.facts.items():
        lines.append(f"  {heading}: {fact}")
        for effect in kept.effects if heading == "effect" else ():
            lines += [f"    {effect.feature}"] * (effect.feature != kept.name) + _bars(effect)
    return lines


def _bars(effect: Effect) -> list[str]:
    width, lines = min(max(len(one.bin) for one in effect.bins), WIDEST_PADDING), []
    for one, start, length in effect.bars:
        bar = " " * round(BAR_WIDTH * start) + "#" * round(BAR_WIDTH * length)
        lines.append(f"    {one.bin:<{width}}  {bar:<{BAR_WIDTH}} {one.shown:>8}  {counted(one.rows, 'row')}")
    return lines
