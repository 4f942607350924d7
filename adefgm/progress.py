"""How long work reports back."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called now and then with the share done, from 0 to 1. It may raise, which abandons the work."""


def silent(share: float) -> None:
    """The default: report to nobody."""


def stage(progress: Progress, start: float, end: float) -> Progress:
    """For a step that takes the whole from `start` to `end`."""
    return lambda share: progress(start + share * (end - start))
