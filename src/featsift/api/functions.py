"""`run`, `select` and `compare`: the commands of those names, for a script or a notebook."""

import os
import tempfile
import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from featsift.api.notices import explaining_holds, warn_of
from featsift.api.result import SelectResult
from featsift.api.tables import plain
from featsift.errors import FeatsiftWarning
from featsift.evaluation.compare import Compared
from featsift.findings import as_keywords
from featsift.pipeline.comparison import compare_lists
from featsift.pipeline.direct import run_direct
from featsift.schemas.manifest import Manifest
from featsift.settings import as_list
from featsift.spec.entrances import overrides_of, spec_source
from featsift.spec.overrides import Overrides, lost_overrides
from featsift.spec.read import SpecSource


def run(spec: SpecSource, overrides: Overrides | None = None) -> Manifest:
    """Run a spec, given as a YAML file or a mapping, and return the run's manifest.

    In a mapping, `input` may be a Polars, pandas or Arrow table. `overrides` holds dotted keys, as `--set` does.
    Raises `InputError` for a bad spec or table, and `GateError` where a question or a gate holds the run.
    """
    for message in lost_overrides(overrides):
        warnings.warn(message, FeatsiftWarning, stacklevel=2)
    with explaining_holds(_as_overrides):
        manifest = run_direct(spec, overrides)
    warn_of(manifest.warnings, _as_overrides)
    return manifest


def select(
    table: Any,
    target: Any,
    *,
    model: Any = None,
    output: str | os.PathLike[str] | None = None,
    overrides: Overrides | None = None,
    **settings: Any,
) -> SelectResult:
    """Select a table's columns by the recommended steps, and score the selection on held-out rows.

    Parameters
    ----------
    table : Polars, pandas or Arrow table, or path
    target : column, list of columns, or `{"time": ..., "event": ...}`
    model : estimator, or function from column names to one, optional
        The model to select for, and to score with.
    output : path, optional
        Where to publish the run, with its report. Without it nothing is kept on disk.
    overrides : dict, optional
        Dotted spec keys, as `--set` takes them.
    **settings
        The command's flags: time, group, weight, split, gap, task, metric, k, max_k, tolerance, budget, ignore, keep
        and known. Also any other key of the spec or of its `columns`, such as seed, ids, families and costs.

    Raises
    ------
    GateError
        Where the table raises a question, or nothing in it predicts the target. The message says what to pass.
    """
    models = {} if model is None else {"steps.*.model": model}
    if model is not None and settings.get("evaluate") is not False:
        models["evaluate.model"] = model
    given = {"target": target, "report": output is not None, **plain(settings)}
    with tempfile.TemporaryDirectory(prefix="featsift-") as scratch, explaining_holds(as_keywords, output is not None):
        changes = overrides_of({"output": output or scratch, **given}) | overrides_of(models, overrides)
        manifest = run_direct(spec_source(table, target), changes)
        result = SelectResult(manifest, _labels_of(table), files_stay=output is not None)
    warn_of(manifest.warnings, as_keywords)
    return result


def compare(
    table: Any,
    target: Any = None,
    *,
    base: Any = None,
    add: Any = (),
    drop: Any = (),
    model: Any = None,
    overrides: Overrides | None = None,
    **settings: Any,
) -> Compared:
    """What adding or dropping columns does to the held-out score. Both lists are scored on the same folds.

    `base` is a list of columns, a manifest, or what `select` returned; by default it is all candidates but those to
    add. `add` and `drop` take names, patterns and families. The other arguments are those of `select`.

    The result prints as one sentence, and has `metric`, `base`, `changed`, `difference`, `low` and `high`.
    """
    base = base.manifest if isinstance(base, SelectResult) else base
    start = None if base is None else _names(base.selected if isinstance(base, Manifest) else base)
    changes = overrides_of({"target": target, **plain(settings), "evaluate.model": model}, overrides)
    with explaining_holds(as_keywords):
        found, findings = compare_lists(spec_source(table, target), changes, start, _names(add), _names(drop))
    warn_of(findings, as_keywords)
    return found


def _names(columns: Any) -> list[str]:
    return [str(name) for name in as_list(plain(columns))]


def _labels_of(table: Any) -> dict[str, Hashable] | None:
    labels: Iterable[Hashable] | None = table.columns.tolist() if hasattr(table, "iloc") else None
    return None if labels is None else {str(label): label for label in labels}


def _as_overrides(changes: Mapping[str, Any]) -> str:
    adding = {key + "+" * (key.startswith("columns.") and isinstance(one, list)): one for key, one in changes.items()}
    return f"overrides={adding!r}"
