"""Where tables come from: the bundle, Yahoo Finance and users' files."""

from adefgm.datasets.bundled import default_tickers, load_sachs, load_stocks, stock_directory
from adefgm.datasets.dataset import Dataset

__all__ = ["Dataset", "default_tickers", "load_sachs", "load_stocks", "stock_directory"]
