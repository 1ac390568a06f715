"""A kept column as a reviewer needs it: its effect, how surely it was chosen, what it adds, and its stand-ins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from featsift.errors import InputError, counted, quoted
from featsift.evaluation.verdict import as_words, decimals_for
from featsift.inspection.effects import Bin, Effect
from featsift.inspection.explain import repeated_by, rows_by, strongest_first
from featsift.schemas.manifest import Manifest, recorded

MOST_STAND_INS = 5


@dataclass(frozen=True)
class KeptColumn:
    name: str
    effects: list[Effect]  # its own or, for a date, one for each kept part
    facts: dict[str, str]  # a sentence under each of a few headings


def kept_columns(manifest: Manifest) -> list[KeptColumn]:
    """Strongest first. What the run's tables do not tell is left out."""
    bins, losses, stand_ins = (rows_by(manifest, name) for name in ("effects", "left_out", "stand_ins"))
    # A run with no table of stand-ins still knows which columns its steps dropped as repeats.
    repeats = {} if "stand_ins" in manifest.artifacts else repeated_by(manifest)
    origins, found = manifest.origins, []
    for name in strongest_first(manifest):
        features = [name, *(part for part, inputs in origins.items() if name in inputs)]
        effects = [Effect(one, [Bin(**row) for row in bins[one]]) for one in features if len(bins.get(one, ())) > 1]
        others = [
            f"{quoted(row['stand_in'])} (correlation {row['correlation']:+.2f})"
            for one in features
            for row in stand_ins.get(one, [])
        ]
        facts = {
            "effect": " ".join(f"By {quoted(one.feature)}, " * (one.feature != name) + one.sentence for one in effects),
            "folds": _folds(manifest, name),
            "without it": "".join(_loss_in_words(manifest, row) for row in losses.get(name, [])),
            "stand-ins": ", ".join((others or list(map(quoted, repeats.get(name, []))))[:MOST_STAND_INS]),
        }
        found.append(KeptColumn(name, effects, {heading: fact for heading, fact in facts.items() if fact}))
    return found


def family_rows(manifest: Manifest) -> list[tuple[str, str, str]]:
    """Each family, how many of its columns were kept, and what the score loses without them."""
    families, selected = recorded(manifest, "columns", "families"), set(manifest.selected)
    if not families:
        raise InputError("this run has no families. Name them in columns.families, as in {bureau: ['bureau_*']}.")
    losses, rows = rows_by(manifest, "families", key="family"), []
    for family, members in families.items():
        kept = len(selected.intersection(members))
        loss = "".join(_loss_in_words(manifest, row) for row in losses.get(family, [])) or "not measured."
        rows.append((family, f"{kept:,} of {len(members):,}", loss if kept else "nothing changes."))
    return rows


def _folds(manifest: Manifest, name: str) -> str:
    if manifest.evaluation is None or len(manifest.evaluation.folds) < 2:
        return ""
    folds = len(manifest.evaluation.folds)
    chose = round(manifest.evaluation.frequency.get(name, 0.0) * folds)
    doubt = ", so it may be chance, or one of several that would do" if 2 * chose < folds else ""
    return f"chosen by {chose} of {counted(folds, 'fold')}{doubt}."


def _loss_in_words(manifest: Manifest, row: Mapping[str, Any]) -> str:
    """Nothing for a loss that has no interval, since it could be noise."""
    found, (loss, low, high) = manifest.evaluation, (row.get(key) for key in ("loss", "low", "high"))
    if found is None or loss is None or low is None or high is None:
        return ""
    places = decimals_for(found.metric, found.score or 0.0)
    # One more digit where the interval would otherwise seem to touch 0.
    places += low > 0 and not round(low, places)
    if low <= 0 <= high:
        return f"the change in held-out {as_words(found.metric)} is within noise (±{(high - low) / 2:.{places}f})."
    least, most = sorted((abs(low), abs(high)))
    interval = f"95% interval {least:.{places}f} to {most:.{places}f}"
    return (
        f"held-out {as_words(found.metric)} {'falls' if low > 0 else 'rises'} by {abs(loss):.{places}f} ({interval})."
    )
