"""From a command's options to the overrides of a spec, and to the parameters of its flow."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from featsift.cli.terminal import note
from featsift.execution.dask_setup import check_dask
from featsift.flags import FLAGS
from featsift.spec.entrances import overrides_of
from featsift.spec.overrides import Overrides, as_mapping, lost_overrides
from featsift.spec.read import absolute, read_spec


def overrides_from(options: Namespace) -> dict[str, Any]:
    """The changes to the spec that `--set` and the other flags ask for."""
    for message in lost_overrides(options.set):
        note(f"warning: {message}")
    given = vars(options)
    return overrides_of({name: given.get(name) for name in ("target", "output", *FLAGS)}, options.set)


def flow_parameters(spec: str | dict[str, Any], overrides: Overrides | None) -> dict[str, Any]:
    """The parameters for `featsift-select`. A bad spec is refused here, before Prefect is even imported."""
    checked = read_spec(spec, overrides)
    check_dask(checked.dask)
    if isinstance(spec, str) and not Path(spec := absolute(spec)).is_file():
        # A pipe cannot be read a second time.
        spec, overrides = checked.model_dump(mode="json", by_alias=True, exclude_unset=True), None
        if checked.input.database is not None:
            spec["input"]["database"] = checked.input.database.get_secret_value()
    return {"spec": spec, "overrides": as_mapping(overrides)}
