"""Refusing a table that the machine has too little memory to fit."""

from collections.abc import Iterator
from contextlib import contextmanager

from adefgm.errors import DataError

_GIGABYTE = 1e9
_ADVICE = "Keep fewer rows or columns, or use a machine with more memory."


def check_memory(n_rows: int, n_columns: int) -> None:
    """A fit holds about ten copies of the table and ten p x p matrices, and its features' Gram matrix."""
    needed = 80 * n_columns * (n_rows + n_columns) + 8 * min(5 * n_columns, 10_000) ** 2
    if needed < _GIGABYTE / 4:
        return
    import psutil  # most tables are far too small to need it

    free, process = psutil.virtual_memory().available, psutil.Process()
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free = min(free, cap - process.memory_info().vms)
    if needed > free:
        raise DataError(
            f"A table of {n_rows:,} rows and {n_columns:,} columns needs about {needed / _GIGABYTE:.1f} GB "
            f"of memory to fit, and {free / _GIGABYTE:.1f} GB is free. {_ADVICE}"
        )


@contextmanager
def within_memory() -> Iterator[None]:
    """How much a fit needs also depends on the curves that it finds, so `check_memory` cannot foresee all."""
    try:
        yield
    except MemoryError as error:
        raise DataError(f"The fit ran out of memory. {error}. {_ADVICE}") from None
