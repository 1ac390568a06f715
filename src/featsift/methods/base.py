"""What every method is: frozen parameters, and `fit(dataset)`, which gives an operation and a score table."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import Field, JsonValue

from featsift.dataset.dataset import Dataset, require_memory
from featsift.errors import InputError, quoted
from featsift.findings import Finding
from featsift.methods.fit import Fit
from featsift.methods.guarantees import doubt
from featsift.methods.many_levels import with_level_statistics
from featsift.methods.preference import with_published_back
from featsift.models.quiet import quiet_solvers
from featsift.schemas.manifest import Kind, TargetRecord
from featsift.settings import Settings

Family = Literal["filter", "search", "embed", "reduce", "derive"]
EVERY_TARGET: tuple[Kind, ...] = ("classification", "regression", "count", "survival", "several")


class Method(Settings):
    family: ClassVar[Family]
    # The kinds of target that it can serve; None stands for a table with no target.
    serves: ClassVar[tuple[Kind | None, ...]] = ("classification", "regression")
    # Whether it always holds the rows in memory. If so, a table that is too large is refused before any work.
    holds_rows: ClassVar[bool] = False
    # Whether it skips the zeros of a sparse table. If not, it is given only as many columns as fit in memory dense.
    takes_sparse: ClassVar[bool] = False
    # Whether it sees only a column's commonest levels. If so, a column with many more is given to it as a number.
    caps_levels: ClassVar[bool] = False
    # Parameters that make a working step. The docs show them and the contract tests run them.
    example: ClassVar[Mapping[str, JsonValue]] = {}

    method: str
    id: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$",
        description="The step's name; by default the method's, numbered where it repeats.",
    )
    materialize: bool = Field(False, description="Also write the data as it stands after this step.")

    @property
    def name(self) -> str:
        return self.id or self.method

    def check(self, target: TargetRecord | None) -> None:
        """Refuse a target that these parameters cannot serve. Called before any feature is read."""
        if target is None and None not in self.serves:
            raise InputError(f"{self.method} needs a target. Name one with `target`.")
        if target is not None and target.kind not in self.serves:
            raise InputError(
                f"{self.method} does not serve {target.task}, which is the task of target {quoted(target.name)}. "
                "Choose another method, or set `task`."
            )

    def check_size(self, data: Dataset, encoded_columns: int) -> None:
        """Refuse so many of this dataset's columns, where they would not fit in memory."""
        if data.sparse is None:
            self.check_memory(len(data.rows), encoded_columns)
        elif not self.takes_sparse:
            require_memory(len(data.rows), encoded_columns, "the sparse table made dense, with ")

    def check_memory(self, rows: int, encoded_columns: int) -> None:
        if self.holds_rows:
            require_memory(rows, encoded_columns)

    def fewest_kept(self, columns: int) -> int:
        """Of so many columns, how many it is certain to keep, whatever they hold."""
        return 0

    def fit(self, data: Dataset) -> Fit:
        self.check(data.target.record)
        self.check_size(data, data.layout.width)
        seen, findings = with_level_statistics(data) if self.caps_levels else (data, [])
        with quiet_solvers():
            fit = self._fit(seen)
        fit = fit.plus(warnings=[*findings, *self._check_guarantee(data, fit)])
        return with_published_back(data, fit) if data.published and self._takes_stand_ins else fit

    def guarantee(self, fit: Fit) -> str | None:
        """What it promises about false columns, if anything, in words that can start a sentence."""
        return None

    @property
    def _asked_rate(self) -> str | None:
        """The parameter by which the user asks for the guarantee, where it is set."""
        return None

    def _allows_for_earlier_steps(self, data: Dataset) -> bool:
        """Whether the guarantee holds even though earlier steps chose these columns by the target."""
        return False

    def _check_guarantee(self, data: Dataset, fit: Fit) -> list[Finding]:
        """A rate that was asked for and does not hold is refused. One that comes as a side remark is taken back."""
        if (guarantee := self.guarantee(fit)) is None:
            return []
        kept = [name for name in fit.op.produces if name not in data.keep]
        if (why := doubt(data, kept, self._allows_for_earlier_steps(data))) is None:
            return []
        if self._asked_rate:
            raise InputError(
                f"{guarantee} cannot be held: {why} Or select with no `{self._asked_rate}`, as `k` and `auto` do."
            )
        message = f"the step selects as usual, but {guarantee} is no promise here: {why}"
        return [Finding(code="error_not_controlled", kind="information", message=message)]

    def chose_by_target(self, fit: Fit) -> bool:
        """Whether the target shaped what is left, so that a later test on the same rows would be too hopeful."""
        return None not in self.serves and (self.family == "reduce" or not fit.scores["kept"].all())

    @property
    def _takes_stand_ins(self) -> bool:
        """Whether a published column may replace a near copy. Not where columns go for faults of their own."""
        return None not in self.serves

    def _fit(self, data: Dataset) -> Fit:
        raise NotImplementedError
