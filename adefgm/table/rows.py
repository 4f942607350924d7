"""The numbers that an estimator is given, with what it must know about their columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats, Ints
from adefgm.table.timeline import subjects_of


@dataclass(frozen=True, eq=False)
class Rows:
    names: tuple[str, ...]
    values: Floats
    """n x p, with NaN for a missing cell. A category's value is the number of its level, from 0."""
    index: pd.Index
    categories: tuple[pd.CategoricalDtype | None, ...]
    """The labels of each ordinal or nominal column's values."""
    straight: Bools
    """The columns whose links may only be straight lines."""
    timed: bool = False
    """Whether the rows are in time order, and may depend on those before them."""
    covariates: Floats | None = None
    """n x m orthonormal terms that are held fixed for every pair."""
    recorded: Floats | None = None
    """The values before the background was removed, if that changed any."""
    blur: float = 0.0
    """The share of a column's variance that errors in the background's estimate move."""
    alike: bool = False
    """Whether neighbouring rows resemble each other although they are not in time order."""

    @classmethod
    def of(cls, table: pd.DataFrame, timed: bool = False, covariates: Floats | None = None) -> "Rows":
        """From a table that has passed `check_table`."""
        categories = tuple(
            dtype if isinstance(dtype, pd.CategoricalDtype) else None for dtype in table.dtypes
        )
        straight = np.zeros(len(categories), bool)
        values = as_numbers(table)
        return cls(tuple(table.columns), values, table.index, categories, straight, timed, covariates)

    @classmethod
    def named(cls, names: Sequence[str], n: int = 0) -> "Rows":
        """Blank rows, for a graph that comes without its table."""
        p = len(names)
        return cls(
            tuple(names), np.broadcast_to(np.nan, (n, p)), pd.RangeIndex(n), (None,) * p, np.zeros(p, bool)
        )

    @property
    def nominal(self) -> Bools:
        return np.array([is_nominal(dtype) for dtype in self.categories], bool)

    @property
    def serial(self) -> bool:
        """Whether the tests must allow for dependence between neighbouring rows."""
        return self.timed or self.alike

    @property
    def in_time(self) -> bool:
        return self.timed or isinstance(self.index, pd.DatetimeIndex | pd.PeriodIndex)

    @property
    def subjects(self) -> Ints | None:
        """In a panel, each row's subject as a number from 0."""
        return subjects_of(self.index)

    def __len__(self) -> int:
        return len(self.values)

    def with_columns(self, columns: Ints, values: Floats, straight: Bools) -> "Rows":
        """With these columns replaced by plain numbers."""
        changed = replace(
            self, values=self.values.copy(), straight=self.straight.copy(), recorded=self.values
        )
        changed.values[:, columns], changed.straight[columns] = values, straight
        replaced = set(columns.tolist())
        categories = tuple(None if s in replaced else dtype for s, dtype in enumerate(self.categories))
        return replace(changed, categories=categories)

    def take(self, rows: Ints) -> "Rows":
        covariates = None
        if self.covariates is not None:
            some = self.covariates[rows]
            vectors, sizes, _ = np.linalg.svd(some - some.mean(axis=0), full_matrices=False)
            covariates = vectors[:, sizes > 1e-6] * len(some) ** 0.5
        recorded = None if self.recorded is None else self.recorded[rows]
        return replace(
            self, values=self.values[rows], index=self.index[rows], covariates=covariates, recorded=recorded
        )

    def thinned(self, at_most: int) -> "Rows":
        """Evenly spaced rows."""
        return self if len(self) <= at_most else self.take(np.linspace(0, len(self) - 1, at_most).astype(int))

    def select(self, columns: Ints) -> "Rows":
        return replace(
            self,
            names=tuple(self.names[s] for s in columns),
            values=self.values[:, columns],
            categories=tuple(self.categories[s] for s in columns),
            straight=self.straight[columns],
            recorded=None if self.recorded is None else self.recorded[:, columns],
        )

    def labelled(self, values: Floats) -> pd.DataFrame:
        """A table of such values, with each category's labels in place of their numbers."""
        table = pd.DataFrame(values, columns=list(self.names))
        for name, dtype in zip(self.names, self.categories, strict=True):
            if dtype is not None:
                table[name] = pd.Categorical.from_codes(
                    table[name].round().fillna(-1).astype(int), dtype=dtype
                )
        return table


def is_nominal(dtype: object) -> bool:
    """Two levels are as good as 0 and 1, so only unordered categories with more need indicators."""
    return isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered and len(dtype.categories) > 2


def assigned(table: pd.DataFrame, columns: Mapping[Any, Any] | pd.DataFrame) -> pd.DataFrame:
    """`table.assign(**columns)`, which cannot take a column named self."""
    table = table.copy(deep=False)
    for name, column in columns.items():
        table[name] = column
    return table


def as_numbers(table: pd.DataFrame) -> Floats:
    """n x p floats, with each category's level numbers."""
    categories = table.select_dtypes("category")
    codes = {name: column.cat.codes.where(column.notna()) for name, column in categories.items()}
    return (assigned(table, codes) if codes else table).to_numpy(dtype=float)
