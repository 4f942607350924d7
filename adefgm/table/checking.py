"""The one gate between a user's table and the estimators."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.errors import DataError
from adefgm.table.capacity import check_size
from adefgm.table.codes import find_codes
from adefgm.table.kinds import as_nominal, holds_dates, kind_of, repeating_ids, with_kinds
from adefgm.table.rows import as_numbers, assigned

MIN_ROWS = 8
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
        raise _too_few_columns(variables, left_out)
    values = as_numbers(variables)
    has_value = ~np.isnan(values).all(axis=1)
    values = np.ascontiguousarray(values[has_value])  # A copy, so the caller's array is never shared.
    refuse_matrix(values)
    if len(values) < MIN_ROWS:
        raise DataError(
            f"A network needs at least {MIN_ROWS} rows of observations, and there are {len(values)}. "
            "Add rows or widen the dates."
        )
    _refuse_infinite(values, variables.columns)
    _refuse_infinite(as_numbers(frame[list(adjust_for)]), pd.Index(list(adjust_for)))
    if unusable := unusable_columns(values, variables.columns):
        if variables.shape[1] - len(unusable) < 2:
            raise _too_few_columns(variables.drop(columns=list(unusable)), left_out | unusable)
        checked, _ = screen_table(frame.drop(columns=list(unusable)), {}, adjust_for)
        return checked, left_out | unusable
    if (np.isfinite(values).sum(axis=1) > 1).sum() < MIN_ROWS:
        raise DataError(
            f"Columns {list_names(variables)} hardly ever have values in the same row. "
            "Give series that cover the same dates or cases."
        )
    # One block of floats is quicker to work on than a column each.
    checked = pd.DataFrame(values, index=frame.index[has_value], columns=variables.columns, copy=False)
    others = [*variables.select_dtypes("category"), *adjust_for]
    checked = assigned(checked, {name: frame[name].array[has_value] for name in others})
    checked.attrs = frame.attrs
    return checked, left_out


def left_out_notes(left_out: Mapping[str, str]) -> list[str]:
    """One sentence for each reason."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(reason, []).append(name)
    return [f"Left out {list_names(names, 40)}: {reason}." for reason, names in by_reason.items()]


def column_notes(table: pd.DataFrame) -> list[str]:
    """Which columns are categories, and which have gaps."""
    notes = []
    for kind in ("ordinal", "nominal"):
        if names := [name for name in table.select_dtypes("category") if kind_of(table[name]) == kind]:
            notes.append(f"{kind.capitalize()} columns: {list_names(names, 12)}.")
    if (gaps := table.isna().sum()).any():
        notes.append(f"Missing cells: {gaps.sum():,}, in {list_names(table.columns[gaps > 0])}.")
    return notes


def code_notes(table: pd.DataFrame) -> list[str]:
    """Only the file reader empties cells. In any other table, likely missing codes are pointed out."""
    by_value: dict[float, list[str]] = {}
    for at, value, is_sure in find_codes(table, [*table.attrs.get("kinds", ()), *repeating_ids(table)]):
        if is_sure:
            by_value.setdefault(value, []).append(table.columns[at])
    return [
        f"{value:g} lies far from the other values of {list_names(names)}, and was fitted as it is. "
        "If it stands for a missing value, replace it with NaN."
        for value, names in by_value.items()
    ]


def check_names(names: pd.Index) -> None:
    if names.has_duplicates:
        repeated = list_names(names[names.duplicated()].unique())
        raise DataError(f"More than one column is named {repeated}. Give each column its own name.")


def refuse_matrix(values: Floats, is_mirrored: bool = False) -> None:
    """Refuse a correlation or covariance matrix. `is_mirrored` says that the rows have the columns' names."""
    if not is_mirrored and 2 < len(values) == values.shape[1]:
        filled = np.nan_to_num(values)  # One triangle, or the diagonal, is often blank or zero.
        is_triangle = not (np.tril(filled, -1).any() and np.triu(filled, 1).any())
        is_mirrored = is_triangle or np.allclose(filled, filled.T, atol=0)
    if is_mirrored:
        raise DataError(
            "The table is square and symmetric, like a correlation or covariance matrix. "
            "Give the observations it was computed from, one to a row."
        )


def unusable_columns(values: Floats, names: pd.Index) -> dict[str, str]:
    """The columns that no estimator could use, each with the reason."""
    if len(values) < MIN_ROWS:
        return {}  # The fault is the table's, not any column's.
    reasons, first_with_content = {}, dict[bytes, str]()
    for name, column in zip(names, values.T, strict=True):
        first = first_with_content.setdefault((column + 0.0).tobytes(), name)  # Adding 0 turns -0.0 into 0.0.
        if first != name:
            reasons[name] = f"it repeats '{first}'"
    counts = len(values) - np.isnan(values).sum(axis=0)
    reasons |= dict.fromkeys(names[np.fmin.reduce(values) == np.fmax.reduce(values)], "it is constant")
    reasons |= dict.fromkeys(names[counts < MIN_ROWS], f"it has fewer than {MIN_ROWS} values")
    return reasons | dict.fromkeys(names[counts == 0], "it is empty")


def without_unusable(table: pd.DataFrame, left_out: dict[str, str]) -> tuple[pd.DataFrame, list[str]]:
    """Drop the columns that no estimator could use, with notes on them and on those in `left_out`."""
    unusable = unusable_columns(as_numbers(table), table.columns)
    table = table.drop(columns=list(unusable))
    if table.shape[1] < 2:
        raise _too_few_columns(table, left_out | unusable)
    return table, left_out_notes(left_out | unusable)


def _too_few_columns(table: pd.DataFrame, left_out: Mapping[str, str]) -> DataError:
    found = f"A network needs at least 2 columns, and there are {table.shape[1]}."
    return DataError(" ".join([found, *left_out_notes(left_out), "Add columns."]))


def list_names(names: Iterable[object], most: int = 5, quote: str = "'") -> str:
    """Quote names for a message: 'a', 'b' and 3 more."""
    quoted = [f"{quote}{name}{quote}" for name in names]
    hidden = len(quoted) - most
    return ", ".join(quoted[:most]) + (f" and {hidden:,} more" if hidden > 0 else "")


def as_frame(table: AnyTable, kinds: Collection[str] = (), adjust_for: Collection[str] = ()) -> pd.DataFrame:
    """A pandas table with text names. Its one column of dates, if that has no gaps, is the index.

    Dates may repeat, as in a diary of several people. A column that is named stays a column.
    """
    frame = _in_pandas(table)
    check_size(*frame.shape)
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    check_names(frame.columns)
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        is_mixed = pd.api.types.infer_dtype(frame[name]) in ("mixed", "mixed-integer", "unknown-array")
        if is_mixed and name not in kinds and frame[name].map(pd.api.types.is_list_like).any():
            raise DataError(f"Column '{name}' holds lists or records. Give each value a column of its own.")
    dated = [
        name
        for name, dtype in frame.dtypes.items()
        if dtype.kind in "MO" and name not in (*kinds, *adjust_for) and holds_dates(frame[name])
    ]
    if len(dated) != 1 or isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        return frame
    dates = pd.Index(frame[dated[0]])
    if dates.hasnans or dates.nunique() < 2:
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


def _refuse_infinite(values: Floats, names: pd.Index) -> None:
    largest = np.fmax(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))
    if (too_large := largest > _LARGEST_VALUE).any():
        raise DataError(
            f"Infinite or astronomically large values in column {list_names(names[too_large])}. "
            "Correct those cells or leave them empty."
        )


def typed_like(table: pd.DataFrame, fitted: pd.DataFrame) -> pd.DataFrame:
    """New rows in the columns and dtypes of a checked table, with a gap for each level that it lacks."""
    if absent := [name for name in fitted if name not in table]:
        raise DataError(f"The table has no column {list_names(absent)}. Give the columns that were fitted.")
    labels = {}
    for name, column in fitted.select_dtypes("category").items():
        levels = column.cat.categories
        # Read beside the fitted levels, so that another spelling of one is known for what it is.
        both = as_nominal(pd.Series([*levels, *table[name]], dtype=object)).cat.codes.to_numpy()
        codes = pd.Index(both[: len(levels)]).get_indexer(both[len(levels) :])
        labels[name] = pd.Categorical.from_codes(codes, dtype=column.dtype)
    numbers = table[fitted.columns.drop(list(labels))]
    if not (numbers.dtypes == np.float64).all():
        numbers = numbers.apply(pd.to_numeric, errors="coerce").astype(float)
    _refuse_infinite(numbers.to_numpy(float), numbers.columns)
    return assigned(numbers, labels)[fitted.columns]
