"""How long work reports back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[float], None]
"""Called now and then with the share done, from 0 to 1. It may raise, which abandons the work."""


def silent(share: float) -> None:
    """The default: report to nobody."""


def stage(progress: Progress, start: float, end: float) -> Progress:
    """For a step that takes the whole from `start` to `end`."""
    return lambda share: progress(start + share * (end - start))


@contextmanager
def reporting(progress: Progress | bool | None) -> Iterator[Progress]:
    """`progress` itself or, for True, a bar on standard error that is gone once the work ends."""
    if callable(progress) or not progress:
        yield progress or silent
        return
    from tqdm import tqdm  # tqdm.auto would warn in a notebook that lacks ipywidgets

    with tqdm(total=100, leave=False, bar_format="Fitting: {percentage:3.0f}%|{bar}| {elapsed}") as bar:
        yield lambda share: bar.update(max(round(100 * share) - bar.n, 0))
