"""Keep the solvers' own warnings from the user. What matters in them is reported as a notice."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def quiet_solvers() -> Iterator[None]:
    """Enter it outside any threads: warning filters belong to the whole process."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        show = warnings.showwarning

        # scikit-learn's forests clear the filters for a moment, and another thread may warn just then.
        def show_others(message: Warning | str, category: type[Warning], filename: str, *rest: Any) -> None:
            if "sklearn" not in filename:
                show(message, category, filename, *rest)

        if show.__name__ != show_others.__name__:
            warnings.showwarning = show_others  # type: ignore[assignment]
        yield
