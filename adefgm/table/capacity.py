"""How large a table may be: the stated limits, and the memory that is free."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from typing import NamedTuple

from adefgm.errors import DataError

PUBLIC_HOST = "ADEFGM_PUBLIC_HOST"
"""The environment variable that names the host under which the app is served to others."""


class Limits(NamedTuple):
    megabytes: int
    rows: int
    columns: int
    cells: int
    seconds: float
    """How long the app works on one result."""
    cached_megabytes: int
    """How much of its results the app keeps."""


PRIVATE = Limits(
    megabytes=250, rows=1_000_000, columns=5_000, cells=25_000_000, seconds=inf, cached_megabytes=600
)
HOSTED = Limits(megabytes=5, rows=50_000, columns=500, cells=700_000, seconds=60, cached_megabytes=150)
MAX_FILE_COLUMNS = 60_000  # Wider than a fit may be, since the most variable columns can be kept.

_GIGABYTE = 1e9
_ADVICE = "Keep fewer rows or columns, or use a machine with more memory."
_CONTROL_GROUP = Path("/sys/fs/cgroup")
# A container's limit, its use, and the part of that which is only cached files, in each version of cgroups.
_MEMORY_FILES = (
    ("memory.max", "memory.current", "memory.stat", "inactive_file"),
    (
        "memory/memory.limit_in_bytes",
        "memory/memory.usage_in_bytes",
        "memory/memory.stat",
        "total_inactive_file",
    ),
)


def public_host() -> str:
    return os.environ.get(PUBLIC_HOST, "").strip()


def limits() -> Limits:
    return HOSTED if public_host() else PRIVATE


def check_bytes(size: int) -> None:
    if size > (most := limits().megabytes) * 2**20:
        raise DataError(f"The data is larger than the limit of {most} MB. Keep fewer rows or columns.")


def check_size(n_rows: int, n_columns: int, max_columns: int | None = None) -> None:
    """Refuse a shape past the limits, before any copy of it is made."""
    most = limits()
    for count, limit, unit, advice in (
        (n_columns, max_columns or most.columns, "columns", "Keep fewer."),
        (n_rows, most.rows, "rows", "Keep fewer."),
        (n_rows * n_columns, most.cells, "cells", "Keep fewer rows or columns."),
    ):
        if count > limit:
            raise DataError(f"The table has more than the limit of {limit:,} {unit}. {advice}")


def check_memory(n_rows: int, n_columns: int) -> None:
    """A fit holds about ten copies of the table and ten p x p matrices, and its features' Gram matrix."""
    needed = 80 * n_columns * (n_rows + n_columns) + 8 * min(5 * n_columns, 10_000) ** 2
    if needed > _GIGABYTE / 20 and needed > (free := free_memory()):
        raise DataError(
            f"A table of {n_rows:,} rows and {n_columns:,} columns needs about {needed / _GIGABYTE:.2f} GB "
            f"of memory to fit, and {free / _GIGABYTE:.2f} GB is free. {_ADVICE}"
        )


def free_memory() -> float:
    """The bytes that the machine, this process's own limit and its container all leave."""
    import psutil  # most tables are far too small to need it

    free, process = [psutil.virtual_memory().available], psutil.Process()
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(cap - process.memory_info().vms)
    for *files, cached in _MEMORY_FILES:
        with suppress(OSError, ValueError):  # There is no container, or its limit is "max".
            limit, used, details = ((_CONTROL_GROUP / name).read_text() for name in files)
            words = details.split()
            free.append(int(limit) - int(used) + int(words[words.index(cached) + 1]))
    return max(min(free), 0)


@contextmanager
def within_memory() -> Iterator[None]:
    """How much a fit needs also depends on the curves that it finds, so `check_memory` cannot foresee all."""
    try:
        yield
    except MemoryError as error:
        raise DataError(f"The fit ran out of memory. {error}. {_ADVICE}") from None
