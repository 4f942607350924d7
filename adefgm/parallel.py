"""Independent work (replicates, subsamples, windows), on one BLAS thread each.

It is serial unless the caller is inside `joblib.parallel_config(...)` or, like the app and the command
line, inside `all_cores()`. joblib is imported late, since that is slow and a plain fit does not need it.
"""

import os
import pickle
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from threading import Event, Lock, Thread
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from adefgm.progress import Progress, silent

Item = TypeVar("Item")
Result = TypeVar("Result")

_SHORT_SECONDS = 0.3
"""Work that ends sooner starts no process."""
_MOST_COPIED_BYTES = 2**28
"""Each worker gets a copy of the data and needs several times its size, so large data get fewer workers."""
_IDLE_SECONDS = 120
_ALL_CORES = ContextVar("all_cores", default=False)
_LIMITING = Lock()


@contextmanager
def all_cores(enabled: bool = True) -> Iterator[None]:
    """Let this thread's `parallel_map` calls hand work to processes on the other cores."""
    token = _ALL_CORES.set(enabled)
    try:
        yield
    finally:
        _ALL_CORES.reset(token)


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    progress: Progress = silent,
    ordered: bool = True,
) -> Iterator[Result]:
    """Yield function(item) for each item: in order, or perhaps as each lands if not `ordered`."""
    task = partial(_on_one_thread, function)
    results = _with_workers(task, items) if _ALL_CORES.get() else _through_joblib(task, items, ordered)
    for done, result in enumerate(results, start=1):
        progress(done / len(items))
        yield result


def _through_joblib(task: Callable[[Item], Result], items: Sequence[Item], ordered: bool) -> Iterator[Result]:
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import get_active_backend

    calls = [delayed(task)(item) for item in items]
    if get_active_backend()[0].supports_return_generator:
        yield from Parallel(return_as="generator" if ordered else "generator_unordered")(calls)
        return
    size = 4 * effective_n_jobs(None)  # "multiprocessing" returns whole lists, so progress comes by batches.
    with Parallel() as parallel:
        for first in range(0, len(calls), size):
            yield from parallel(calls[first : first + size])


def _with_workers(task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """This thread starts on the items at once, and worker processes join in when they are ready.

    So nothing ever waits for a process to start. An item that fails in a worker is done again here, which
    raises its error with the traceback, or succeeds if the worker was at fault.
    """
    from joblib import cpu_count, wrap_non_picklable_objects

    waiting, over = deque(range(len(items))), Event()
    results: list[Future[Result]] = [Future() for _ in items]

    def feed_a_worker(packed: bytes) -> None:
        if over.wait(_SHORT_SECONDS) or not waiting:
            return
        with suppress(Exception):  # Ends with an IndexError once no item is waiting.
            _WORKERS.run(packed, [])  # The worker starts and imports before it takes an item.
            while not over.is_set():
                index = waiting.popleft()
                try:
                    results[index].set_result(*_WORKERS.run(packed, [items[index]]))
                except Exception as error:
                    results[index].set_exception(error)
                    return

    if (n_workers := min(cpu_count(), len(items)) - 1) > 0:
        with suppress(pickle.PicklingError, TypeError):
            packed = pickle.dumps(wrap_non_picklable_objects(task))
            for _ in range(min(n_workers, _MOST_COPIED_BYTES // len(packed))):
                Thread(target=feed_a_worker, args=(packed,), daemon=True).start()
    try:
        for item, result in zip(items, results, strict=True):
            while not result.done():
                try:
                    index = waiting.popleft()
                except IndexError:
                    break
                results[index].set_result(task(items[index]))
            yield task(item) if result.exception() else result.result()
    finally:
        over.set()


class _Workers:
    """Processes for all cores but one, shared by all threads. They start when needed and end when idle."""

    def __init__(self) -> None:
        self._executor: Any = None
        self._lock = Lock()

    def run(self, packed: bytes, items: list[Any]) -> list[Any]:
        from joblib import cpu_count
        from joblib.externals.loky import ProcessPoolExecutor

        try:
            with self._lock:
                self._executor = self._executor or ProcessPoolExecutor(
                    cpu_count() - 1, timeout=_IDLE_SECONDS, initializer=_give_way
                )
                future = self._executor.submit(_unpack_and_run, packed, items)
            return future.result()
        except BrokenExecutor:
            self.stop()
            raise

    def stop(self) -> None:
        """End the processes now. Otherwise the program's exit waits for work that nobody wants."""
        with self._lock:
            if self._executor:
                self._executor.shutdown(kill_workers=True)
            self._executor = None


_WORKERS = _Workers()
stop_workers = _WORKERS.stop


def _give_way() -> None:
    """A worker ignores Ctrl-C, which the main program handles, and runs at a lower priority than the app."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)


def _unpack_and_run(packed: bytes, items: list[Any]) -> list[Any]:
    return list(map(pickle.loads(packed), items))


def _on_one_thread(function: Callable[[Item], Result], item: Item) -> Result:
    """Run on one BLAS thread: workers already fill the cores, and rounding is then the same everywhere."""
    with all_cores(False), ExitStack() as limit:
        # The limit is process-wide. A second thread that set it would note 1 as the number to restore.
        if _LIMITING.acquire(blocking=False):
            limit.callback(_LIMITING.release)
            limit.enter_context(_thread_pools().limit(limits=1))
        return function(item)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
