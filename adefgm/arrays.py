"""Names for the array types that signatures use."""

from typing import Any

from numpy.typing import NDArray

# NumPy's stubs lose precision through most operations, so the names document rather than check.
Floats = NDArray[Any]
Ints = NDArray[Any]
Bools = NDArray[Any]

BLOCK_ROWS = 16_384
"""A longer table is worked through in blocks, so that intermediate results stay small."""


def row_blocks(n_rows: int) -> list[slice]:
    return [slice(first, first + BLOCK_ROWS) for first in range(0, max(n_rows, 1), BLOCK_ROWS)]
