"""The one gate between a user's table and the estimators."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats
from adefgm.errors import DataError
from adefgm.table.kinds import holds_dates, with_kinds
from adefgm.table.rows import as_numbers

MIN_ROWS = 8
MAX_ROWS = 1_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 25_000_000
# Squares of larger numbers overflow, so no variance could be taken.
_LARGEST_VALUE = 1e150

AnyTable: TypeAlias = Any
"""A pandas, Polars or Arrow table, a 2-D array or a `Dataset`."""


def check_table(table: AnyTable) -> pd.DataFrame:
    """The columns that `screen_table` keeps."""
    return screen_table(table)[0]


def screen_table(
    table: AnyTable, kinds: Mapping[str, str] = {}, adjust_for: Collection[str] = ()
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Observations by variables, and the columns left out with the reason for each; or raise DataError.

    Columns have unique text names (x0, x1, ... for an array) and are float64 or categorical. The index is
    kept. NaN marks a missing cell and is allowed; rows with no value at all are dropped.
    """
    frame = as_frame(table, kinds, adjust_for)
    if unknown := [name for name in adjust_for if name not in frame.columns or kinds.get(name) == "ignore"]:
        raise DataError(f"There is no column {list_names(unknown)} to adjust for. Check its spelling.")
    frame, left_out = with_kinds(frame, kinds, adjust_for)
    variables = frame.drop(columns=list(adjust_for))
    if variables.shape[1] < 2:
        found = " ".join(
            [
                f"A network needs at least 2 columns, and there are {variables.shape[1]}.",
                *left_out_notes(left_out),
            ]
        )
        raise DataError(f"{found} Add columns.")
    if infinite := [name for name in adjust_for if np.isinf(as_numbers(frame[[name]])).any()]:
        raise DataError(
            f"Infinite values in column {list_names(infinite)}. Correct those cells or leave them empty."
        )

    values = as_numbers(variables)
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
    _check_columns(values, observed, variables.columns)
    # One block of floats is quicker to work on than a column each.
    checked = pd.DataFrame(values.copy(), index=frame.index[has_value], columns=variables.columns, copy=False)
    others = [*variables.select_dtypes("category"), *adjust_for]
    return checked.assign(**{name: frame[name].array[has_value] for name in others}), left_out


def left_out_notes(left_out: Mapping[str, str]) -> list[str]:
    """One sentence for each reason."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(reason, []).append(name)
    return [f"Left out {list_names(names, 40)}: {reason}." for reason, names in by_reason.items()]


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
    if not 2 < len(values) == values.shape[1]:
        return
    filled = np.nan_to_num(values)  # One triangle, or the diagonal, is often blank or zero.
    if np.allclose(filled, filled.T, atol=0) or not (np.tril(filled, -1).any() and np.triu(filled, 1).any()):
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


def as_frame(table: AnyTable, kinds: Collection[str] = (), adjust_for: Collection[str] = ()) -> pd.DataFrame:
    """A pandas table with text names. Its one column of dates, if that tells the rows apart, is the index.

    Dates may repeat where `adjust_for` can name a person or place. A column that is named stays a column.
    """
    frame = _in_pandas(table)
    check_size(*frame.shape)
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    check_names(frame.columns)
    dated = [
        name
        for name, dtype in frame.dtypes.items()
        if dtype.kind in "MO" and name not in (*kinds, *adjust_for) and holds_dates(frame[name])
    ]
    if len(dated) != 1 or isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        return frame
    dates = pd.Index(frame[dated[0]])
    if dates.hasnans or (dates.has_duplicates and not adjust_for):
        return frame
    if not isinstance(dates, pd.DatetimeIndex | pd.PeriodIndex):
        dates = pd.to_datetime(dates.astype(object), utc=getattr(dates[0], "tzinfo", None) is not None)
    return frame.drop(columns=dated).set_axis(dates)


def _in_pandas(table: AnyTable) -> pd.DataFrame:
    for candidate in (table, getattr(table, "table", None)):  # a Dataset has its table under that name
        if isinstance(candidate, pd.DataFrame):
            return candidate
    if not isinstance(table, np.ndarray):
        import narwhals as nw  # slow to import, and pandas users never need it

        other = nw.from_native(table, pass_through=True)
        if isinstance(other, nw.DataFrame | nw.LazyFrame):
            return other.lazy().collect().to_pandas()
    advice = "Pass a DataFrame or a 2-D array, with a row per observation and a column per variable."
    try:
        array = np.asanyarray(table)
    except ValueError as error:
        raise DataError(f"The rows differ in length. {advice}") from error
    if array.ndim != 2:
        raise DataError(f"The data is not a table. {advice}")
    return pd.DataFrame(array, columns=[f"x{column}" for column in range(array.shape[1])], copy=False)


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
