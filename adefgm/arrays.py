"""Names for the array types that signatures use."""

from typing import Any

from numpy.typing import NDArray

# NumPy's stubs lose precision through most operations, so the names document rather than check.
Floats = NDArray[Any]
Ints = NDArray[Any]
Bools = NDArray[Any]
