"""What each column of one file holds, going by its values: dates, numbers with their gaps, or text."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from adefgm.datasets.cells import Cells, File, read_cells
from adefgm.datasets.dates import dates_from_numbers, look_like_dates, not_a_date, parse_dates, show_date
from adefgm.datasets.gaps import read_gaps
from adefgm.datasets.header import column_names, to_frame
from adefgm.datasets.options import NO_DATES, Question, ReadOptions
from adefgm.errors import DataError
from adefgm.table.capacity import MAX_FILE_COLUMNS, check_size
from adefgm.table.checking import MIN_ROWS, list_names
from adefgm.table.kinds import repeating_ids

_DATE_NAME = re.compile(r"(.*[\W_])?dates?([\W_].*)?|datetime|timestamp|datum|fecha|yyyymm(dd)?", re.I)


@dataclass
class Table:
    """One file on its way to a column per variable. Each step records here what it did."""

    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Floats and categorical text, indexed by date if there is a date column."""
    names: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    layout: str = "a column per variable"
    fields: tuple[str, ...] = ()
    """The columns each series had to choose from, such as Open and Close; the one used comes first."""
    groups: dict[str, str] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def dated(self) -> bool:
        return isinstance(self.frame.index, pd.DatetimeIndex)


def read_table(file: File, options: ReadOptions) -> Table:
    cells = read_cells(file, options)
    table = Table(sheets=cells.sheets if isinstance(cells, Cells) else ())
    if others := table.sheets[1:]:
        table.notes.append(f"Read the sheet '{table.sheets[0]}', not {list_names(others)}.")
    try:
        table.frame = _read_columns(to_frame(cells, options, table.notes), table, options)
    except DataError as error:
        if not others or isinstance(error, Question):
            raise
        raise Question(f"{error} Or read another sheet than '{table.sheets[0]}'.", "sheet", others) from error
    return table


def join_on_dates(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Side by side, oldest first. Daily series meet on the day, whatever time each stamps it with."""
    for frame in frames:
        if frame.index.has_duplicates:
            raise DataError(
                f"The date {show_date(frame.index[frame.index.duplicated()][0])} is there more than once. "
                "Keep one row a date, or set the date column to none if the rows are not a time series."
            )
    n_dates = len(np.unique(np.concatenate([frame.index.to_numpy() for frame in frames])))
    check_size(n_dates, sum(frame.shape[1] for frame in frames), MAX_FILE_COLUMNS)
    joined = pd.concat(frames, axis=1, sort=True).sort_index()
    days = joined.index.normalize().rename("date")
    if days.is_unique:
        return joined.set_axis(days)
    is_intraday = (joined.notna().groupby(days).sum() > 1).any(axis=None)
    return joined.rename_axis("date") if is_intraday else joined.groupby(days).first()


def _read_columns(frame: pd.DataFrame, table: Table, options: ReadOptions) -> pd.DataFrame:
    """The columns with their gaps emptied, indexed by their dates if they have any."""
    given, chosen = list(frame.columns), options.date_column
    table.names = names = column_names(frame)
    if chosen not in (None, NO_DATES, *names):
        raise DataError(f"There is no column '{chosen}' of dates. Choose among {list_names(names)}.")
    frame = read_gaps(frame.set_axis(names, axis=1), options, table.notes)
    heads = {at: frame.iloc[:, at].dropna().head(500) for at in np.flatnonzero(frame.dtypes == "category")}
    dated = [int(at) for at, text in heads.items() if look_like_dates(text).mean() > 0.5]
    if chosen is None and _have_own_dates(frame, dated):
        if len({given[at + 1] for at in dated}) == 1:  # Each series' name then stands over its dates.
            frame.columns = [names[at - 1] if at - 1 in dated else name for at, name in enumerate(names)]
        table.dropped |= dict.fromkeys(names[: dated[0]], "it stands before the first dates")
        blocks = [frame.iloc[:, start:end] for start, end in pairwise([*dated, None])]
        return join_on_dates([_by_date(block, 0, table, options) for block in blocks])

    unwanted = {names[at]: "it holds dates" for at in dated}
    wanted = [*options.kinds, *options.adjust_for]
    named = [at for at, name in enumerate(names) if _DATE_NAME.fullmatch(name)]
    numbered = [at for at in (*named, 0) if dates_from_numbers(frame.iloc[:, at], at in named) is not None]
    best_first = sorted(dated, key=lambda at: at not in named) + numbered
    found = [at for at in best_first if names[at] not in wanted]
    candidates = found if chosen is None else [at for at, name in enumerate(names) if name == chosen]
    if candidates:
        try:
            frame = _by_date(frame, candidates[0], table, options)
        except DataError as error:
            # A questionnaire can do without dates, and so can people's visits unless an answer saves them.
            is_series = frame.iloc[:, :200].nunique().median() > 11
            needed = isinstance(error, Question) if repeating_ids(frame) else is_series
            if chosen or len(frame) < 3 * MIN_ROWS or needed:
                raise
            unwanted[names[candidates[0]]] = "some of its dates are missing or unclear"
    table.dropped |= {name: why for name, why in unwanted.items() if name not in wanted and name in frame}
    frame = frame.drop(columns=list(table.dropped))
    return frame if frame.index.dtype.kind == "M" else frame.reset_index(drop=True)


def _have_own_dates(frame: pd.DataFrame, dated: list[int]) -> bool:
    """Terminals export series side by side, each after its own dates, and their rows need not line up."""
    if len(dated) < 2 or np.diff([*dated, frame.shape[1]]).min() < 2:
        return False
    dates = frame.iloc[:, dated].astype(object).set_axis(dated, axis=1)
    first = dates[dated[0]]
    # A settlement date shares the first column's calendar too, but never equals it in the same row.
    meet = dates.eq(first, axis=0).any().all() or dates.count().nunique() > 1
    shared = 2 * dates.isin(set(first.dropna())).sum().sum() > dates.count().sum() + first.count()
    alike = len({re.sub(r".* \| |[\W\d]", "", frame.columns[at].lower()) for at in dated}) == 1
    return bool((alike or (meet and shared)) and dates.nunique().equals(dates.count()))


def _by_date(frame: pd.DataFrame, at: int, table: Table, options: ReadOptions) -> pd.DataFrame:
    """Indexed by the dates of column `at`, less any rows of notes before and after them."""
    name, text, taken = frame.columns[at], frame.iloc[:, at].astype("string").fillna("").astype(str), [at]
    dates = dates_from_numbers(frame.iloc[:, at], named=True)
    is_date = look_like_dates(text) if dates is None else dates.notna()
    # A row with digits in this column has a mistyped date, and is no note.
    is_row = (is_date | text.str.match(r"\d")).to_numpy()
    rows = slice((is_row | (text == "")).to_numpy().argmax(), len(text) - is_row[::-1].argmax())
    if not is_date.iloc[rows].all():
        raise not_a_date(text.iloc[rows][~is_date], name)
    if len(skipped := frame.drop(frame.index[rows]).dropna(how="all").index):
        table.notes.append(f"Skipped row {list_names(skipped, quote='')}, outside the dates.")
    if dates is None:
        # Where the dates repeat, the next column may hold the time of day.
        clock = frame.iloc[rows, (at + 1) % frame.shape[1]].astype(str)
        clock = clock.str.replace(r"^([01]?\d|2[0-3])\.(\d\d)\.(\d\d)$", r"\1:\2:\3", regex=True)
        if not text.is_unique and clock.str.match(r"\d\d?:\d\d").all():
            text, taken = text.str.removesuffix(" 00:00:00") + " " + clock, [at, at + 1]
        dates = parse_dates(text.iloc[rows], name, options.date_order, table.notes)
    rest = frame.iloc[rows, np.delete(np.arange(frame.shape[1]), taken)]
    return rest.set_axis(pd.DatetimeIndex(dates.loc[rest.index], name=name).as_unit("us"))
