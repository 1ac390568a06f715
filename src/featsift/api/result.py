"""What `featsift.select` returns."""

from collections.abc import Hashable, Mapping
from html import escape
from typing import Any

import polars as pl

from featsift.errors import InputError, counted, printable
from featsift.evaluation.verdict import verdict
from featsift.inspection.explain import without_files
from featsift.inspection.explanations import Explanations
from featsift.schemas.manifest import Manifest
from featsift.store.artifacts import read_table

MOST_ROWS_SHOWN, LONGEST_CELL = 15, 70


class Text(str):
    """Lines that a notebook shows as they would be printed."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


class SelectResult:
    """A finished selection. It holds all that it shows, so it can be pickled, and needs no file.

    Attributes
    ----------
    columns : list
        The selected columns, in the table's order and by the table's own labels.
    manifest : Manifest
    """

    def __init__(self, manifest: Manifest, labels: Mapping[str, Hashable] | None, files_stay: bool) -> None:
        """`labels` has a pandas table's own label for each name, which may be an integer."""
        self._explanations, self._labels = Explanations(manifest), labels
        self._tables = {
            name: read_table(manifest, manifest.artifacts[name])
            for name in ("left_out", "frontier")
            if name in manifest.artifacts
        }
        self.manifest = manifest if files_stay else without_files(manifest)
        self.columns = [(labels or {}).get(name, name) for name in manifest.selected]

    def to_frame(self) -> Any:
        """A row for each column, the kept ones first and strongest first. pandas for pandas, and otherwise Polars.

        `loss` is how far the held-out score falls without a kept column, and `low` and `high` are its 95% interval.
        """
        rows = [(name, one.fate, one.step, one.reason) for name, one in self._explanations.outcomes.items()]
        table = pl.DataFrame(rows, schema=dict.fromkeys(("column", "fate", "step", "reason"), pl.String), orient="row")
        if "left_out" in self._tables:
            worth = self._tables["left_out"].select("loss", "low", "high", column="feature")
            table = table.join(worth, on="column", how="left", maintain_order="left")
        if self._labels is None:
            return table
        return table.to_pandas().assign(column=[self._labels.get(name, name) for name in table["column"]])

    @property
    def frontier(self) -> Any:
        """For each count or cost worth considering, the columns and their held-out score."""
        if "frontier" not in self._tables:
            raise InputError("this selection has no frontier, which `evaluate` makes from a step that ranks columns.")
        return self._tables["frontier"] if self._labels is None else self._tables["frontier"].to_pandas()

    def explain(self, column: Hashable) -> str:
        """Why one column was kept or dropped."""
        return Text("\n".join(map(printable, self._explanations.of(str(column)))))

    def transformer(self) -> Any:
        """The selection as a scikit-learn transformer that never fits again."""
        return self.manifest.transformer()

    def __repr__(self) -> str:
        headline, rows, rest = self._summary()
        width = max((len(name) for name, _ in rows), default=0)
        return "\n".join([headline, *(f"  {name:<{width}}  {why}" for name, why in rows), rest]).strip()

    def _repr_html_(self) -> str:
        headline, rows, rest = self._summary()
        cells = "".join(
            f'<tr><th>{escape(name)}</th><td style="text-align:left">{escape(why)}</td></tr>' for name, why in rows
        )
        # Without these classes, a notebook would set the text between two dollar signs as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}<p>{escape(headline)}</p><table>{cells}</table><p>{escape(rest)}</p></div>"

    def _summary(self) -> tuple[str, list[tuple[str, str]], str]:
        manifest, kept = self.manifest, list(self._explanations.kept.values())
        offered = counted(len(manifest.selected) + len(manifest.dropped), "column")
        judged = verdict(manifest.evaluation, manifest.warnings) if manifest.evaluation else ""
        headline = f"Kept {len(kept):,} of {offered}. {judged}"
        reasons = self._explanations.outcomes
        rows = [(_short(one.name), _short(reasons[one.name].reason)) for one in kept[:MOST_ROWS_SHOWN]]
        more = len(kept) - len(rows)
        return headline.strip(), rows, f"and {more:,} more: see to_frame()." * bool(more)


def _short(text: str) -> str:
    return printable(text if len(text) <= LONGEST_CELL else f"{text[: LONGEST_CELL - 1]}…")
