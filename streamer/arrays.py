"""Names for the array types. Kernels take only C-contiguous, writable arrays of these."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.uint8]

EMPTY_2D, EMPTY_3D = np.empty((0, 0)), np.empty((0, 0, 0))
