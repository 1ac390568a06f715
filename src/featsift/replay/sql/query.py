"""A whole replay as one SELECT, or as a dbt model."""

import re
import secrets
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.dialects import Dialects

from featsift.errors import InputError, listed, quoted, suggestion
from featsift.replay.chain import Replay
from featsift.replay.conversion.record import Conversion
from featsift.replay.encoding import ColumnType
from featsift.replay.sql import syntax
from featsift.replay.sql.dates import derived
from featsift.replay.sql.projection import projected
from featsift.replay.sql.values import ValueWriter

# sqlglot also writes languages that are no database's SQL.
DIALECTS = sorted({one.value for one in Dialects} - {"", "dax", "prql", "solr", "tableau"})
_POSTGRES_NAME_BYTES = 63


@dataclass(frozen=True)
class ReplayQuery:
    replay: Replay
    carried: Sequence[str]
    types: Mapping[str, ColumnType]  # of the input columns
    conversions: Mapping[str, Conversion]
    exact: Collection[str]  # the columns of whole numbers that must not pass through a double

    def sql(self, table: str, dialect: str) -> str:
        if dialect not in DIALECTS:
            raise InputError(f"there is no SQL dialect {quoted(dialect)}. {suggestion(dialect, DIALECTS)}")
        replay, wanted = self.replay, [*self.carried, *self.replay.outputs]
        if not replay.outputs:
            raise InputError("the manifest selects no columns, so there is no SELECT to write.")
        for names in replay.reads(self.carried), wanted:
            _refuse_confusable(names, dialect)
        scope = syntax.Scope(
            syntax.table(table), {name: self._value(name, dialect) for name in replay.reads(self.carried)}
        )
        if replay.computed and not all(isinstance(value, exp.Column) for value in scope.columns.values()):
            scope, _ = scope.nested([], dialect)  # So that each conversion is written out only once.
        for derivation in replay.derivations:
            scope = derived(scope, derivation, self.types, dialect)
        for index, op in enumerate(replay.projections):
            later = {*wanted, *(name for one in replay.projections[index + 1 :] for name in one.inputs)}
            scope = projected(scope, op, self.types, later, dialect, fenced=index > 0)
        made = [scope.columns[name].as_(syntax.identifier(name), copy=False) for name in wanted]
        text = exp.select(*made, copy=False).from_(scope.source, copy=False).sql(dialect, pretty=True, copy=False)
        if "\0" in text:
            raise InputError("a name or a level holds the character NUL, which SQL cannot. Remove it, and run again.")
        return text

    def dbt_model(self, model: str, dialect: str) -> str:
        """`model` is a model's name, or `source.table`."""
        if len(parts := syntax.name_parts(model)) > 2:
            raise InputError(f"--table {quoted(model)} should be a dbt model's name, or a source's name and its table.")
        stand_in = secrets.token_hex(16)
        # Jinja would run a name or a level that holds {{, {% or {#, and would change a carriage return.
        text = re.sub(r"\{(?=[{%#\r])|\r", lambda found: f"{{{{ {found[0]!a} }}}}", self.sql(stand_in, dialect))
        call = f"{'ref' if len(parts) == 1 else 'source'}({', '.join(map(ascii, parts))})"
        return text.replace(syntax.identifier(stand_in).sql(dialect), f"{{{{ {call} }}}}")

    def _value(self, name: str, dialect: str) -> exp.Expr:
        value, conversion = syntax.column(name), self.conversions.get(name)
        if conversion is None:
            return value
        # A column that is only carried is no feature, so where it cannot be converted it is passed on as it is.
        with suppress(*(() if name in self.replay.inputs else (InputError,))):
            return ValueWriter(dialect).converted(name, value, conversion, name in self.exact)
        return value


def _refuse_confusable(names: Sequence[str], dialect: str) -> None:
    """The database would silently read one of two such columns in place of the other."""
    alike = defaultdict(list)
    for name in names:
        alike[name.encode()[:_POSTGRES_NAME_BYTES] if dialect == "postgres" else name.encode().lower()].append(name)
    if twins := next((group for group in alike.values() if len(group) > 1), None):
        why = f"reads only {_POSTGRES_NAME_BYTES} bytes of a name" if dialect == "postgres" else "may ignore case"
        raise InputError(f"{dialect} {why}, and so cannot tell {listed(twins)} apart. Rename one, and run again.")
