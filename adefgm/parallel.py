"""Independent work (replicates, subsamples, windows) through joblib, on whatever backend is active."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from threading import Lock
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from adefgm.progress import Progress, silent

Item = TypeVar("Item")
Result = TypeVar("Result")


class ProcessWide:
    """A setting of the whole process, held while any thread is inside: the last to leave restores it."""

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self._setting, self._restore = setting, ExitStack()
        self._lock, self._n_inside = Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_inside:
                self._restore.enter_context(self._setting())
            self._n_inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_inside -= 1
            if not self._n_inside:
                self._restore.close()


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
    with _ONE_THREAD:
        return function(item)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


_ONE_THREAD = ProcessWide(lambda: _thread_pools().limit(limits=1))
