"""The one gate between a user's table and the estimators."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from adefgm.arrays import Bools, Floats
from adefgm.errors import DataError

MIN_ROWS = 8
MAX_ROWS = 1_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 25_000_000
# Squares of larger numbers overflow, so no variance could be taken.
_LARGEST_VALUE = 1e150


def check_table(table: pd.DataFrame | ArrayLike) -> pd.DataFrame:
    """Return observations by variables as float64 under unique text names, or raise DataError.

    The columns of an array are named x0, x1, ... The index is kept. NaN marks a missing cell and is
    allowed; rows with no value at all are dropped.
    """
    frame = _as_frame(table)
    check_size(*frame.shape)
    if frame.shape[1] < 2:
        raise DataError(f"A network needs at least 2 columns, and there are {frame.shape[1]}. Add columns.")
    names = pd.Index([str(name) for name in frame.columns])
    check_names(names)

    values = _as_floats(frame, names)
    observed = ~np.isnan(values)
    has_value = observed.any(axis=1)
    if not has_value.all():
        values, observed = values[has_value], observed[has_value]
    refuse_matrix(values)
    if len(values) < MIN_ROWS:
        raise DataError(
            f"A network needs at least {MIN_ROWS} rows of observations, and there are {len(values)}. "
            "Add rows or widen the dates."
        )
    _check_columns(values, observed, names)
    return pd.DataFrame(values, index=frame.index[has_value], columns=names, copy=False)


def check_size(n_rows: int, n_columns: int, max_columns: int = MAX_COLUMNS) -> None:
    """Refuse a shape past the limits, before any copy of it is made."""
    if n_columns > max_columns:
        raise DataError(f"The table has more than the limit of {max_columns:,} columns. Keep fewer.")
    if n_rows > MAX_ROWS:
        raise DataError(f"The table has more than the limit of {MAX_ROWS:,} rows. Keep fewer.")
    if n_rows * n_columns > MAX_CELLS:
        raise DataError(
            f"The table has more than the limit of {MAX_CELLS:,} cells. Keep fewer rows or columns."
        )


def check_names(names: pd.Index) -> None:
    if names.has_duplicates:
        repeated = list_names(names[names.duplicated()].unique())
        raise DataError(f"More than one column is named {repeated}. Give each column its own name.")


def refuse_matrix(values: Floats) -> None:
    """Refuse a correlation or covariance matrix given in place of observations."""
    if values.shape[0] != values.shape[1] or not (np.diag(values) > 0).all():
        return
    filled = np.where(np.isnan(values), values.T, values)  # One triangle is often left blank.
    if np.allclose(filled, filled.T, atol=0):
        raise DataError(
            "The table is square and symmetric, like a correlation or covariance matrix. "
            "Give the observations it was computed from, one to a row."
        )


def find_twins(values: Floats, names: Iterable[str]) -> dict[str, str]:
    """Map each column that repeats an earlier one to the name of that one."""
    first_with_content: dict[bytes, str] = {}
    twins = {}
    for name, column in zip(names, values.T, strict=True):
        first = first_with_content.setdefault((column + 0.0).tobytes(), name)  # Adding 0 turns -0.0 into 0.0.
        if first != name:
            twins[name] = first
    return twins


def list_names(names: Iterable[object], most: int = 5) -> str:
    """Quote names for a message: 'a', 'b' and 3 more."""
    quoted = [f"'{name}'" for name in names]
    hidden = len(quoted) - most
    return ", ".join(quoted[:most]) + (f" and {hidden:,} more" if hidden > 0 else "")


def _as_frame(table: pd.DataFrame | ArrayLike) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    advice = "Pass a DataFrame or a 2-D array, with a row per observation and a column per variable."
    try:
        array = np.asanyarray(table)
    except ValueError as error:
        raise DataError(f"The rows differ in length. {advice}") from error
    if array.ndim != 2:
        raise DataError(f"The data is not a table. {advice}")
    return pd.DataFrame(array, columns=[f"x{column}" for column in range(array.shape[1])], copy=False)


def _as_floats(frame: pd.DataFrame, names: pd.Index) -> Floats:
    if all(dtype.kind in "fiub" for dtype in frame.dtypes):
        return frame.to_numpy(dtype=float, na_value=np.nan, copy=True)
    return np.column_stack([_column_as_floats(frame.iloc[:, at], name) for at, name in enumerate(names)])


def _column_as_floats(column: pd.Series, name: str) -> Floats:
    if column.dtype.kind in "mM":
        raise DataError(f"Column '{name}' holds dates or times. Make it the index, or remove it.")
    numbers = pd.to_numeric(column.astype(object), errors="coerce")
    if numbers.dtype.kind == "c":
        raise DataError(f"Column '{name}' holds complex numbers. Keep their real part or their size.")
    text = column[numbers.isna().to_numpy() & column.notna().to_numpy()]
    if len(text):
        raise DataError(
            f"Column '{name}' holds text, such as '{text.iloc[0]}'. Remove it, or code it as numbers."
        )
    return numbers.to_numpy(dtype=float, na_value=np.nan)


def _check_columns(values: Floats, observed: Bools, names: pd.Index) -> None:
    counts = observed.sum(axis=0)
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    for faulty, problem, remedy in (
        (counts == 0, "No values", "Remove empty columns."),
        (
            np.maximum(-lowest, highest) > _LARGEST_VALUE,
            "Infinite or astronomically large values",
            "Correct those cells or leave them empty.",
        ),
        (counts < MIN_ROWS, f"Fewer than {MIN_ROWS} values", "Fill such columns or remove them."),
        (lowest == highest, "The same value throughout", "Remove constant columns."),
    ):
        if faulty.any():
            raise DataError(f"{problem} in column {list_names(names[faulty])}. {remedy}")

    if (observed.sum(axis=1) > 1).sum() < MIN_ROWS:
        raise DataError(
            f"Columns {list_names(names)} hardly ever have values in the same row. "
            "Give series that cover the same dates or cases."
        )
    if twins := find_twins(values, names):
        name, first = next(iter(twins.items()))
        raise DataError(f"Columns '{first}' and '{name}' hold the same values. Remove one of them.")
