"""Finding the column names and the rows of data among titles, units, totals and footnotes."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Ints
from adefgm.datasets.cells import Cells
from adefgm.datasets.numbers import Numbers
from adefgm.datasets.quotes import is_quote_field
from adefgm.errors import DataError

_SUMMARY_LABEL = re.compile(
    r"(grand )?(totals?|totaal|summe?|gesamt|average|mean|median|count|std|stdev)\b\W*", re.I
)


@dataclass(frozen=True)
class Header:
    names: list[str]
    """One per column; empty where the file gives none."""
    tickers: list[str] | None
    """Under a two-level header, each column's ticker; `names` are then fields such as Close."""
    rows: Ints
    """The rows that hold data, counted from 0."""
    notes: list[str]


def find_header(cells: Cells, numbers: Numbers, header_row: int | None) -> Header:
    """Split the rows into header and data. `header_row` counts from 1, and 0 says there is none."""
    is_value = ~np.isnan(numbers.values) | numbers.is_date
    filled = is_value | numbers.is_word
    # Headers are told from data in the columns that mostly hold values.
    telling = is_value.any(axis=0) & (is_value.sum(axis=0) + 2 >= numbers.is_word.sum(axis=0))
    if np.isnan(numbers.values).all() or not telling.any():
        raise DataError("There are no rows of numbers. Give a table with a column per variable.")
    n_words, n_values = numbers.is_word[:, telling].sum(axis=1), is_value[:, telling].sum(axis=1)
    wordy = n_words > n_values

    if header_row is None:
        block = _header_block(numbers, telling, wordy, n_words + n_values)
    elif 0 <= header_row < len(filled):
        block = [header_row - 1] if header_row else []
    else:
        raise DataError(f"There is no data below row {header_row}. Choose another header row.")
    names, tickers, used = _read_names(cells, block)

    is_data = n_values > 0
    is_data[: max(block, default=-1) + 1] = False
    rows = _without_summaries(cells, numbers, np.flatnonzero(is_data))
    if not len(rows):
        raise DataError("There are no rows of numbers below the header. Check the header row.")
    if used and cells.lengths[used[-1]] == cells.width - 1 and _has_row_names(numbers, filled, rows):
        names = ["", *names[:-1]]
    elif used:
        _refuse_long_rows(filled, rows, cells.lengths[used].max())

    _refuse_second_table(cells, rows, np.flatnonzero(wordy & (n_words > 1)), used)

    notes = [] if block else ["No header row was found, so the columns are named x0, x1, ..."]
    skipped = np.setdiff1d(np.flatnonzero(filled.any(axis=1)), [*used, *rows])
    if described := [row for row in skipped[:20] if not (tickers and row in block)]:
        notes.append(
            f"Skipped as titles, units, totals or notes: {_describe_rows(cells, described, len(skipped))}."
        )
    if cells.separator and len(short := rows[cells.lengths[rows] < np.flatnonzero(telling)[-1] + 1]):
        notes.append(
            f"Too short, and read as ending in empty cells: {_describe_rows(cells, list(short), len(short))}."
        )
    return Header(names, tickers, rows, notes)


def _header_block(numbers: Numbers, telling: Bools, wordy: Bools, n_filled: Ints) -> list[int]:
    """The run of header rows that stands just above the data."""
    full = 2 * n_filled > min(telling.sum(), n_filled.max())
    third_data_row = [*np.flatnonzero(full & ~wordy)[2:3], len(full)][0]
    candidates = np.flatnonzero((full & wordy)[:third_data_row])
    if not len(candidates):
        first = int(full.argmax())
        return [first] if _is_numeric_header(numbers, telling, first) else []
    top = bottom = int(candidates[-1])
    while top > 0 and wordy[top - 1]:
        top -= 1
    while bottom + 1 < len(wordy) and wordy[bottom + 1]:
        bottom += 1
    return list(range(top, bottom + 1))


def _is_numeric_header(numbers: Numbers, telling: Bools, row: int) -> bool:
    """Names such as 0, 1, 2 or Tokyo's ticker 7203."""
    first, below = numbers.values[row, telling], numbers.values[row + 1 : row + 50, telling]
    named = first[~np.isnan(first)]
    if numbers.is_word[row, telling].any():
        return True
    if numbers.is_date[row, telling].any():
        return bool(numbers.is_date[row, telling].sum() > 2 * numbers.is_date[row + 1 :][:1].sum() + 1)
    if len(set(named)) < max(len(named), 2) or (named != named.round()).any():
        return False
    counts_up = len(named) > 2 and named[0] == 0 and (np.diff(named) == 1).all()
    return bool(
        counts_up or (below != below.round())[~np.isnan(below)].sum() > 0.8 * np.isfinite(below[:, 1:]).sum()
    )


def _read_names(cells: Cells, block: list[int]) -> tuple[list[str], list[str] | None, list[int]]:
    """The names, the tickers if there are two levels, and the rows that gave them."""
    if not block:
        return [f"x{column}" for column in range(cells.width)], None, []
    text = {row: [" ".join(cell.split()) for cell in cells.row(row)] for row in block}

    def variety(row: int) -> int:
        return len(set(text[row][1:]) - {""})

    for row in block:
        fields = [cell for cell in text[row][1:] if cell]
        others = [other for other in block if other != row and abs(other - row) == 1 and variety(other)]
        if others and 2 * sum(map(is_quote_field, fields)) > len(fields):
            ticker_row = max(others, key=variety)
            names, tickers = _fill_merged(text[row]), _fill_merged(text[ticker_row])
            repeats = len(set(names[1:])) < len(names[1:])
            if repeats or tickers[0].lower() in ("ticker", "symbols"):
                names[0] = text[block[-1]][0] if block[-1] not in (row, ticker_row) else "Date"
                return names, tickers, sorted([row, ticker_row])

    best = max(block, key=lambda row: (variety(row), bool(text[row][0])))
    names = text[best]
    if variety(best) < sum(map(bool, names[1:])):
        for other in set(block) & {best - 1, best + 1}:
            upper, lower = sorted([best, other])
            joined = [f"{a} {b}".strip() for a, b in zip(_fill_merged(text[upper]), text[lower], strict=True)]
            if len(set(joined)) == len(joined):
                return joined, None, [upper, lower]
    return names, None, [best]


def _fill_merged(row: list[str]) -> list[str]:
    """A merged heading has its text in its first cell only."""
    cells = pd.Series(row, dtype=object)
    return list(cells.where(cells != "").ffill().where(cells.ne("").cummax(), ""))


def _without_summaries(cells: Cells, numbers: Numbers, rows: Ints) -> Ints:
    """Drop the rows at the end that are labelled Total or the like, or that add up the rows above."""
    while len(rows) > 2 and not numbers.is_date[rows[-1]].any():
        last = numbers.values[rows[-1]]
        label = next(cell for cell in cells.row(rows[-1]) if cell)
        summed = np.isfinite(last)
        with np.errstate(all="ignore"):
            totals = np.nansum(numbers.values[rows[:-1]], axis=0)
        adds_up = np.count_nonzero(last[summed]) > 1 and np.allclose(
            last[summed], totals[summed], rtol=1e-6, atol=0
        )
        if not ((adds_up and len(rows) > 8) or _SUMMARY_LABEL.fullmatch(label)):
            break
        rows = rows[:-1]
    return rows


def _has_row_names(numbers: Numbers, filled: Bools, rows: Ints) -> bool:
    """R writes no name above its row names, so its header is one cell short."""
    first = numbers.values[rows, 0]
    return bool(filled[rows, -1].mean() > 0.5 and (np.isnan(first).all() or (first[1:] > first[:-1]).all()))


def _refuse_long_rows(filled: Bools, rows: Ints, n_names: int) -> None:
    too_long = rows[filled[rows, n_names:].any(axis=1)]
    if len(too_long):
        raise DataError(
            f"Row {too_long[0] + 1} has more cells than the header has names. "
            "Name every column, and put quotes around numbers that contain the separator."
        )


def _refuse_second_table(cells: Cells, rows: Ints, wordy_rows: Ints, header_rows: list[int]) -> None:
    """A header amid the data starts another table, unless it is the same one again, as in joined files."""
    headers = [cells.row(row) for row in header_rows]
    for row in wordy_rows[(wordy_rows > rows[0]) & (wordy_rows < rows[-1])][:20]:
        text = cells.row(row)
        same_table = text in headers and (row - 1 in rows or row - 1 in wordy_rows)
        if row not in rows and len(set(text[1:]) - {""}) > 1 and not same_table:
            raise DataError(f"A second table seems to start in row {row + 1}. Keep one table in a file.")


def _describe_rows(cells: Cells, rows: list[int], count: int) -> str:
    shown = [f"row {row + 1} ('{next(cell for cell in cells.row(row) if cell)[:30]}')" for row in rows[:3]]
    return ", ".join(shown) + (f" and {count - 3:,} more" if len(rows) > 3 else "")
