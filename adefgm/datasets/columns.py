"""Sorting one file's columns into dates, numbers and labels."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from adefgm.arrays import Ints
from adefgm.datasets.cells import Cells, File, read_cells
from adefgm.datasets.dates import dates_from_numbers, not_a_date, parse_dates
from adefgm.datasets.header import find_header
from adefgm.datasets.numbers import Numbers, parse_numbers
from adefgm.datasets.options import NO_DATES, Question, ReadOptions
from adefgm.errors import DataError
from adefgm.table.checking import list_names

TICKER_NAME = re.compile(r"(stock.?)?(ticker|symbol|tic|permno|isin|cusip|ric)s?", re.I)
_DATE_NAME = re.compile(r"|.*\bdates?\b.*|.*_date|date_.*|datetime|timestamp|datum|fecha|yyyymm(dd)?", re.I)
_ROW_LABEL_NAME = re.compile(r"|unnamed: \d+|index|id|.*[ _]id|row|rownames|obs|no\.?|#", re.I)


@dataclass(frozen=True)
class Columns:
    """The rows of data in one file, indexed by date where there is a date column."""

    numbers: pd.DataFrame
    labels: pd.DataFrame
    """The columns of text, on the same index."""
    tickers: list[str] | None
    """Under a two-level header, the ticker of each column of `numbers`."""
    date_column: str | None
    names: list[str]
    """Every named column, used or not."""
    sheets: tuple[str, ...]
    dropped: dict[str, str]
    notes: list[str]


def read_columns(file: File, options: ReadOptions) -> Columns:
    cells = read_cells(file, options.sheet)
    try:
        return _sort_columns(cells, options)
    except DataError as error:
        if len(cells.sheets) < 2 or isinstance(error, Question):
            raise
        raise Question(
            f"{error} Or read another sheet than '{cells.sheets[0]}'.", "sheet", cells.sheets[1:]
        ) from error


def _sort_columns(cells: Cells, options: ReadOptions) -> Columns:
    parsed = parse_numbers(cells, options.decimal)
    header = find_header(cells, parsed, options.header_row)
    names = [name or f"column {at + 1}" for at, name in enumerate(header.names)]
    rows, notes = header.rows, list(header.notes)
    if len(cells.sheets) > 1:
        notes.append(f"Read the sheet '{cells.sheets[0]}', not {list_names(cells.sheets[1:])}.")
    if parsed.decimal == "comma":
        notes.append("Commas are read as decimal marks.")

    date_at = _find_date_column(cells, parsed, header.names, names, rows, options.date_column)
    index = pd.RangeIndex(len(rows))
    if date_at is not None:
        dates = _read_dates(cells, parsed, rows, date_at, names, options.date_order)
        if len(dates) < len(rows):
            notes.append(f"Skipped from row {rows[len(dates)] + 1} on, where the dates end.")
        rows, index = rows[: len(dates)], pd.DatetimeIndex(dates, name="date").as_unit("us")

    values, is_text = parsed.values[rows], (parsed.is_word | parsed.is_date)[rows]
    n_numbers, n_texts = (~np.isnan(values)).sum(axis=0), is_text.sum(axis=0)
    numeric, labels, dropped = [], {}, {}
    for at, (name, given) in enumerate(zip(names, header.names, strict=True)):
        if at == date_at or not (given or n_numbers[at] or n_texts[at]):
            continue
        is_ticker = bool(TICKER_NAME.fullmatch(name))
        if name in options.drop and not is_ticker:
            dropped[name] = "you chose to"
        elif n_texts[at] > n_numbers[at] or is_ticker:
            labels[name] = cells.column(at, rows).to_numpy()
        elif _ROW_LABEL_NAME.fullmatch(given) and _numbers_the_rows(values[:, at]):
            dropped[name] = "it numbers the rows"
        elif n_texts[at]:
            cell = cells.column(at, rows[is_text[:, at]])
            raise DataError(
                f"Column '{name}' has the text '{cell.iloc[0]}' in row {cell.index[0]}, among numbers. "
                "Correct or empty that cell, or leave the column out."
            )
        else:
            numeric.append(at)
    return Columns(
        numbers=pd.DataFrame(values[:, numeric], index=index, columns=[names[at] for at in numeric]),
        labels=pd.DataFrame(labels, index=index),
        tickers=header.tickers and [header.tickers[at] for at in numeric],
        date_column=None if date_at is None else names[date_at],
        names=list(dict.fromkeys(names)),
        sheets=cells.sheets,
        dropped=dropped,
        notes=notes,
    )


def _find_date_column(
    cells: Cells, parsed: Numbers, given: list[str], names: list[str], rows: Ints, chosen: str | None
) -> int | None:
    if chosen == NO_DATES:
        return None
    if chosen is not None:
        if chosen not in names:
            raise DataError(
                f"There is no column '{chosen}' to take dates from. Choose among {list_names(names)}."
            )
        return names.index(chosen)
    named = [at for at, name in enumerate(given) if _DATE_NAME.fullmatch(name) and (name or at == 0)]
    written = np.flatnonzero(parsed.is_date[rows].mean(axis=0) > 0.5).tolist()
    if written:
        _refuse_own_dates(cells, parsed, written, names, rows)
        return next((at for at in named if at in written), written[0])
    return next(
        (at for at in named if dates_from_numbers(pd.Series(parsed.values[rows, at])) is not None), None
    )


def _refuse_own_dates(
    cells: Cells, parsed: Numbers, written: list[int], names: list[str], rows: Ints
) -> None:
    """Terminals export series side by side, each with its own dates, and their rows need not line up."""
    for left, right in pairwise(written):
        heads_series = not np.isnan(parsed.values[rows, left:right]).all()
        if heads_series and not cells.column(left, rows).equals(cells.column(right, rows)):
            raise DataError(
                f"The dates in columns {left + 1} and {right + 1} differ. "
                "Put all series on one column of dates, give each its own file, or name the date column."
            )


def _read_dates(
    cells: Cells, parsed: Numbers, rows: Ints, at: int, names: list[str], order: str | None
) -> pd.Series:
    """The dates of `rows`, less any undated rows at the end."""
    text = cells.column(at, rows)
    serial = (
        None if parsed.is_date[rows, at].any() else dates_from_numbers(pd.Series(parsed.values[rows, at]))
    )
    is_date = parsed.is_date[rows, at] if serial is None else serial.notna().to_numpy()
    # A last row with digits in this column is a mistyped date rather than a footer.
    meant = is_date | text.str.match(r"\d").to_numpy(dtype=bool)
    end = len(rows) - int(meant[::-1].argmax())
    if not is_date[:end].all():
        raise not_a_date(text[~is_date], names[at])
    if serial is not None:
        return serial.iloc[:end]
    text = text.iloc[:end]
    if names[at + 1 : at + 2] in (["Time"], ["time"]) and not text.is_unique:
        clock = cells.column(at + 1, rows[:end])
        if clock.str.match(r"\d\d?:\d\d").all():
            text = text.str.removesuffix(" 00:00:00") + " " + clock
    return parse_dates(text, names[at], order)


def _numbers_the_rows(column: np.ndarray) -> bool:
    return bool((column == column.round()).all()) and len(set(column)) == len(column)
