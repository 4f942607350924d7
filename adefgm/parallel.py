"""Independent work (replicates, subsamples, windows) through joblib, on whatever backend is active."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from adefgm.progress import Progress, silent

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    progress: Progress = silent,
    ordered: bool = True,
) -> Iterator[Result]:
    """Yield function(item), in order or as each lands. Serial unless inside `joblib.parallel_config(...)`."""
    from joblib import Parallel, delayed  # slow to import, and a plain fit does not need it

    parallel = Parallel(return_as="generator" if ordered else "generator_unordered")
    results = parallel(delayed(_on_one_thread)(function, item) for item in items)
    for done, result in enumerate(results, start=1):
        progress(done / len(items))
        yield result


def _on_one_thread(function: Callable[[Item], Result], item: Item) -> Result:
    """Workers already fill the cores, and one BLAS thread rounds the same way on every backend."""
    with _thread_pools().limit(limits=1):
        return function(item)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
