"""How long work reports back."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called now and then with the share done, from 0 to 1. It may raise, which abandons the work."""


def silent(share: float) -> None:
    """The default: report to nobody."""
