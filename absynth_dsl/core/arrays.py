"""Names for array types, and the decorator of the compiled loops that work on them."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Image = NDArray[np.uint8]
"""(height, width, 3) sRGB, or (height, width) grey."""
Lines = NDArray[np.uint8]
"""(height, width), dark lines on white."""
Rng = np.random.Generator


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with Numba, cached on disk. A cached kernel does not see edits to kernels of other files, so it calls
    only those of its own."""
    import numba

    return cast(Function, numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A piece of a kernel that is pasted into its callers, which spares the reference counting of a call."""
    import numba

    return cast(Function, numba.njit(inline="always", fastmath=True, error_model="numpy")(function))
