"""The array types that everything rests on."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Sparse: TypeAlias = Any  # a SciPy sparse array; a replay imports this module, and does not need SciPy
