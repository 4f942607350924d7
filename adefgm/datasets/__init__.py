"""Where tables come from: the bundle, Yahoo Finance and users' files."""

from adefgm.datasets.bundled import (
    default_tickers,
    load_penguins,
    load_sachs,
    load_stocks,
    load_world_indices,
    stock_directory,
)
from adefgm.datasets.cells import File
from adefgm.datasets.dataset import Dataset
from adefgm.datasets.files import Reading, read_files
from adefgm.datasets.options import Question, ReadOptions
from adefgm.datasets.yahoo import load_yahoo

__all__ = [
    "Dataset",
    "File",
    "Question",
    "ReadOptions",
    "Reading",
    "default_tickers",
    "load_penguins",
    "load_sachs",
    "load_stocks",
    "load_world_indices",
    "load_yahoo",
    "read_files",
    "stock_directory",
]
