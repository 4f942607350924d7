"""Bringing wide, long, two-level and one-ticker files to one shape: a column per series."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from adefgm.datasets.cells import MAX_FILE_COLUMNS
from adefgm.datasets.columns import TICKER_NAME, Columns
from adefgm.datasets.dates import DATE_PATTERN, parse_dates, show_date
from adefgm.datasets.groups import GROUP_NAME
from adefgm.datasets.options import ReadOptions
from adefgm.datasets.quotes import is_one_ticker, rank_fields, split_flat_names
from adefgm.errors import DataError
from adefgm.table.checking import check_names, check_size

_VARIABLE_NAME = re.compile(r"variable|name|series|key|measure|feature", re.I)


@dataclass(frozen=True)
class Wide:
    table: pd.DataFrame
    layout: str
    """How the file was arranged, in words."""
    fields: tuple[str, ...] = ()
    """The columns each series had to choose from, if it had several; the one used comes first."""
    groups: dict[str, str] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)


def to_wide(columns: Columns, options: ReadOptions, series_name: str, one_of_several: bool) -> Wide:
    """`series_name` names the file's series if it holds just one. `one_of_several` says that it must."""
    numbers, dated = columns.numbers, columns.date_column is not None
    names = list(numbers.columns)
    if not names:
        raise DataError("There is no column of numbers. Give a table with a column per variable.")
    if columns.tickers:
        wide = _from_two_levels(numbers, names, columns.tickers, options.value_column)
    elif _has_dates_across(columns) and options.date_column is None:
        wide = _from_rows(columns, options.date_order)
    elif (long := _from_long(columns, options.value_column)) is not None:
        wide = long
    elif dated and options.kind != "observations" and (flat := split_flat_names(names)):
        wide = _from_two_levels(numbers, *flat, options.value_column)
    elif (
        one_of_several
        or options.value_column
        or (dated and options.kind != "observations" and is_one_ticker(names))
    ):
        table = _from_two_levels(numbers, names, [series_name] * len(names), options.value_column)
        wide = Wide(table.table, "one series a file", table.fields)
    else:
        wide = Wide(numbers, "a column per variable", dropped=dict.fromkeys(columns.labels, "it holds text"))
    _refuse_repeats(wide.table, columns.date_column or "header")
    return wide


def _from_two_levels(
    numbers: pd.DataFrame, fields: list[str], tickers: list[str], chosen: str | None
) -> Wide:
    choices = list(dict.fromkeys(fields))
    ranked = rank_fields(choices, chosen)
    # yfinance adds an empty Adj Close for tickers that failed, so empty fields come last.
    has_values = numbers.notna().any().to_numpy()
    candidates = [at for at, name in enumerate(fields) if name in ranked]
    check_names(pd.Index([f"{tickers[at]} {fields[at]}" for at in candidates]))
    best: dict[str, int] = {}
    for at in sorted(candidates, key=lambda at: (not has_values[at], ranked.index(fields[at]))):
        best.setdefault(tickers[at], at)
    used = fields[next(iter(best.values()))]
    order = [ticker for ticker in dict.fromkeys(tickers) if ticker in best]
    table = numbers.iloc[:, [best[ticker] for ticker in order]].set_axis(order, axis=1)
    dropped = {ticker: f"it has no '{used}'" for ticker in tickers if ticker not in best}
    return Wide(table, "several columns a ticker", _used_first(used, choices), dropped=dropped)


def _has_dates_across(columns: Columns) -> bool:
    undated = columns.date_column is None and columns.labels.shape[1] > 0
    return undated and all(re.match(DATE_PATTERN, name.lower()) for name in columns.numbers)


def _from_rows(columns: Columns, date_order: str | None) -> Wide:
    dates = parse_dates(pd.Series(columns.numbers.columns, dtype=object), "header", date_order)
    names = list(columns.labels.iloc[:, 0])
    table = pd.DataFrame(
        columns.numbers.to_numpy().T, index=pd.DatetimeIndex(dates, name="date"), columns=names
    )
    return Wide(table, "a row per series, dates across")


def _from_long(columns: Columns, chosen: str | None) -> Wide | None:
    """Pivot a file with a row per series and date (or sample), if it is one."""
    keys = _long_keys(columns)
    if keys is None:
        return None
    rows, name_column = keys
    numbers = columns.numbers.drop(
        columns=[rows.name] if columns.date_column is None else [], errors="ignore"
    )
    check_names(numbers.columns)
    used = rank_fields(list(numbers.columns), chosen)[0]
    series = _one_spelling(columns.labels[name_column]).to_numpy()
    if (series == "").any():
        raise DataError(f"Column '{name_column}' has empty cells. Name the series on every row.")
    pairs = pd.MultiIndex.from_arrays([rows, series])
    if pairs.has_duplicates:
        when, name = pairs[pairs.duplicated()][0]
        raise DataError(f"'{name}' has more than one row for {show_date(when)}. Keep one of them.")
    (row_at, index), (column_at, names) = pd.factorize(rows), pd.factorize(series)
    check_size(len(index), len(names), MAX_FILE_COLUMNS)
    values = np.full((len(index), len(names)), np.nan)
    values[row_at, column_at] = numbers[used]
    group_columns = [name for name in columns.labels if GROUP_NAME.fullmatch(name) and name != name_column]
    return Wide(
        pd.DataFrame(
            values, index=index.rename(rows.name) if columns.date_column else None, columns=list(names)
        ),
        f"a row per '{name_column}' and '{rows.name}'",
        _used_first(used, list(numbers.columns)),
        groups=dict(zip(series, columns.labels[group_columns[0]], strict=True)) if group_columns else {},
    )


def _long_keys(columns: Columns) -> tuple[pd.Index, str] | None:
    """What identifies a row of the wide table, and the column that names the series."""
    labels, numbers = columns.labels, columns.numbers
    if columns.date_column is None:
        others = pd.concat([labels, numbers], axis=1)
        named = [name for name in labels if _VARIABLE_NAME.fullmatch(name) or TICKER_NAME.fullmatch(name)]
        if others.shape[1] != 3 or not named or not others.columns.is_unique:
            return None
        rows = pd.Index(others.drop(columns=named[0]).iloc[:, 0])
        return (rows, named[0]) if 2 * rows.nunique() <= len(rows) and not rows.hasnans else None
    if named := [name for name in labels if TICKER_NAME.fullmatch(name)]:
        return numbers.index, named[0]
    if numbers.index.duplicated().mean() > 0.25:
        for name in labels:
            repeats = pd.MultiIndex.from_arrays([labels.index, labels[name]]).duplicated().mean()
            if repeats < 0.05 and 2 * labels[name].nunique() <= len(labels):
                return numbers.index, name
    return None


def _one_spelling(names: pd.Series) -> pd.Series:
    """aapl, AAPL. and AAPL are one series, under the most frequent of these."""
    spellings = names.value_counts().index.to_series()
    keys = spellings.str.normalize("NFKC").str.casefold().str.rstrip(".")
    return names.map(spellings.groupby(keys).transform("first"))


def _used_first(used: str, fields: list[str]) -> tuple[str, ...]:
    return (used, *(name for name in fields if name != used))


def _refuse_repeats(table: pd.DataFrame, date_column: str) -> None:
    check_names(table.columns)
    if table.index.has_duplicates:
        repeated = show_date(table.index[table.index.duplicated()][0])
        raise DataError(
            f"Column '{date_column}' has {repeated} more than once. Keep one row a date, "
            "or set the date column to none if the rows are not a time series."
        )
