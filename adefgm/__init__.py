"""Additive exponential family graphical models, beside the Gaussian classics."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from adefgm.public import *  # noqa: F403
else:
    # The names load on first use. Otherwise the command line would import NumPy and pandas before it can
    # catch Ctrl-C, or print its help.
    def __getattr__(name: str) -> object:
        if find_spec(f"adefgm.{name}"):  # a submodule, which must not wait for everything else
            return import_module(f"adefgm.{name}")
        public = import_module("adefgm.public")
        if name not in (*public.__all__, "__all__"):
            raise AttributeError(f"module 'adefgm' has no attribute {name!r}")
        return getattr(public, name)

    def __dir__() -> list[str]:
        return [*globals(), *__getattr__("__all__")]
