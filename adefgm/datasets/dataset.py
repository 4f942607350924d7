"""A table of observations together with what is known about its columns."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from adefgm.datasets.options import ReadOptions


@dataclass(frozen=True, eq=False)
class Dataset:
    """What every source (bundle, Yahoo, file, simulation) hands to the pages and the command line."""

    table: pd.DataFrame
    """Observations by variables: float or categorical columns with text names, a DatetimeIndex when dated."""
    title: str
    groups: Mapping[str, str] = field(default_factory=dict)
    """Column to sector or other category. Columns of unknown group are absent."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Column to long name, such as the company's."""
    is_returns: bool = False
    true_edges: tuple[tuple[str, str], ...] | None = None
    """The known graph, for simulated data and the Sachs consensus."""
    notes: tuple[str, ...] = ()
    """Plain sentences on what was dropped, assumed or looks suspicious."""
    code: str = ""
    """Python statements that rebuild `table` under that name, for the exported snippet."""
    files: tuple[str, ...] = ()
    """The files that it was read from with `options`, if any, for the exported command."""
    groups_file: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    logarithmic: bool = True
    """False for returns that a file gave as such, which are taken for plain price moves."""

    def __repr__(self) -> str:
        return f"<Dataset: {self.title}, {len(self.table):,} rows of {self.table.shape[1]:,} columns>"

    @cached_property
    def digest(self) -> str:
        """A hash of every cell, column name and index entry: the key of all caches."""
        content = hashlib.sha256(repr(list(self.table.columns)).encode())
        content.update(pd.util.hash_pandas_object(self.table.index).to_numpy().tobytes())
        categories = self.table.select_dtypes("category")
        for name, column in categories.items():
            content.update(repr((name, list(column.cat.categories), column.cat.ordered)).encode())
            content.update(column.cat.codes.to_numpy().tobytes())
        content.update(self.table.drop(columns=categories.columns).to_numpy(dtype=float).tobytes())
        return content.hexdigest()
