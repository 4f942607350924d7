"""What each column of one file holds, going by its values: dates, numbers with their gaps, or text."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from adefgm.datasets.cells import MAX_FILE_COLUMNS, Cells, File, read_cells
from adefgm.datasets.dates import DATE_PATTERN, dates_from_numbers, not_a_date, parse_dates, show_date
from adefgm.datasets.gaps import as_numbers, clear_codes
from adefgm.datasets.header import to_frame
from adefgm.datasets.options import NO_DATES, Question, ReadOptions
from adefgm.datasets.quotes import ticker_names
from adefgm.errors import DataError
from adefgm.table.checking import MIN_ROWS, check_size, list_names

_DATE_NAME = re.compile(r"(.*[\W_])?dates?([\W_].*)?|datetime|timestamp|datum|fecha|yyyymm(dd)?", re.I)
_QUALTRICS = re.compile(
    r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration.*|Finished|ResponseId|Recipient\w+"
    r"|ExternalReference|Location\w+itude|DistributionChannel|UserLanguage"
)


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
    person: str | None = None
    """The column that says whose each row is, where the same people come back on many dates."""
    groups: dict[str, str] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def dated(self) -> bool:
        return isinstance(self.frame.index, pd.DatetimeIndex)


def read_table(file: File, options: ReadOptions) -> Table:
    cells = read_cells(file, options.sheet)
    table = Table(sheets=cells.sheets if isinstance(cells, Cells) else ())
    if others := table.sheets[1:]:
        table.notes.append(f"Read the sheet '{table.sheets[0]}', not {list_names(others)}.")
    try:
        frame = to_frame(cells, options, table.notes) if isinstance(cells, Cells) else _from_typed(cells)
        table.frame = _read_columns(frame, table, options)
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
    if days.is_unique or (joined.notna().groupby(days).sum() > 1).any(axis=None):
        return joined.set_axis(days) if days.is_unique else joined.rename_axis("date")
    return joined.groupby(days).first()


def _from_typed(frame: pd.DataFrame) -> pd.DataFrame:
    levels = [list(map(str, frame.columns.get_level_values(at))) for at in range(frame.columns.nlevels)]
    names = len(levels) == 2 and ticker_names(*levels)
    names = names or [" ".join(parts).strip() for parts in zip(*levels, strict=True)]
    columns = {}
    for at, (_, column) in enumerate(frame.set_axis(range(1, len(frame) + 1)).items()):
        is_number = column.dtype.kind in "fiu"
        columns[at] = (
            column.astype(float) if is_number else column.astype("category").cat.rename_categories(str)
        )
    return pd.DataFrame(columns).set_axis(names, axis=1)


def _read_columns(frame: pd.DataFrame, table: Table, options: ReadOptions) -> pd.DataFrame:
    given = list(frame.columns)
    table.names = names = tuple(name or f"column {at + 1}" for at, name in enumerate(given))
    frame = frame.set_axis(names, axis=1)
    dated = [int(at) for at in np.flatnonzero(frame.dtypes == "category") if _holds_dates(frame.iloc[:, at])]
    if options.date_column is None and _have_own_dates(frame, dated):
        unnamed = len({given[at + 1] for at in dated}) == 1
        heads = {at + 1: names[at] for at in dated if unnamed}
        frame = frame.set_axis([heads.get(at, name) for at, name in enumerate(names)], axis=1)
        blocks = [_with_dates(frame.iloc[:, a:b], 0, table, options) for a, b in pairwise([*dated, None])]
        table.dropped |= dict.fromkeys(names[: dated[0]], "it stands before the first dates")
        return join_on_dates([_with_numbers(block, table, options) for block in blocks])

    if options.date_column not in (None, NO_DATES, *names):
        raise DataError(
            f"There is no column '{options.date_column}' of dates. Choose among {list_names(names)}."
        )
    chosen = [names.index(options.date_column)] if options.date_column in names else []
    named = [at for at, name in enumerate(given) if _DATE_NAME.fullmatch(name)]
    numbered = [at for at in (*named, 0) if _numbered_dates(frame.iloc[:, at], at in named) is not None]
    wanted = [*options.kinds, *options.adjust_for]
    unwanted = dict.fromkeys([names[at] for at in dated], "it holds dates")
    if {"StartDate", "EndDate", "ResponseId"} <= set(names):
        unwanted |= dict.fromkeys(filter(_QUALTRICS.fullmatch, names), "Qualtrics adds it to every survey")
    found = [at for at in [at for at in named if at in dated] + dated + numbered if names[at] not in wanted]
    if options.date_column != NO_DATES and (at := next(iter(chosen + found), None)) is not None:
        try:
            frame = _with_dates(frame, at, table, options)
        except DataError:
            # A questionnaire is no time series, so nothing hangs on its time stamps.
            if chosen or len(frame) < 3 * MIN_ROWS or frame.iloc[:, :200].nunique().median() > 11:
                raise
            unwanted[names[at]] = "it holds dates"
    unwanted = {name: why for name, why in unwanted.items() if name not in wanted and name in frame}
    table.dropped |= unwanted
    return _with_numbers(frame.drop(columns=list(unwanted)), table, options)


def _have_own_dates(frame: pd.DataFrame, dated: list[int]) -> bool:
    """Terminals export series side by side, each after its own dates, and their rows need not line up."""
    if len(dated) < 2 or np.diff([*dated, frame.shape[1]]).min() < 2:
        return False
    dates = frame.iloc[:, dated].astype(object).where(lambda cells: cells != "").set_axis(dated, axis=1)
    first = dates[dated[0]]
    # A settlement date is also on the first column's calendar, but always some days later.
    meet = dates.eq(first, axis=0).any().all() or dates.count().nunique() > 1
    shared = 2 * dates.isin(set(first.dropna())).sum().sum() > dates.count().sum() + first.count()
    alike = len({re.sub(r".* \| |[\W\d]", "", frame.columns[at].lower()) for at in dated}) == 1
    return bool((alike or (meet and shared)) and dates.nunique().equals(dates.count()))


def _holds_dates(text: pd.Series) -> bool:
    return bool(
        text[text != ""].dropna().head(500).astype(str).str.lower().str.match(DATE_PATTERN).mean() > 0.5
    )


def _numbered_dates(column: pd.Series, named: bool) -> pd.Series | None:
    numbers = column if column.dtype == float else pd.to_numeric(column.astype(object), errors="coerce")
    return dates_from_numbers(numbers, named) if 2 * numbers.count() > len(numbers) else None


def _with_dates(frame: pd.DataFrame, at: int, table: Table, options: ReadOptions) -> pd.DataFrame:
    """Indexed by row number and by the dates of column `at`, less any undated rows at the end."""
    name, column, taken = frame.columns[at], frame.iloc[:, at], [at]
    text = column.astype(object).fillna("").astype(str)
    dates = _numbered_dates(column, named=True)
    is_date = text.str.lower().str.match(DATE_PATTERN) if dates is None else dates.notna()
    # A last row with digits in this column is a mistyped date rather than a footer.
    end = len(text) - int((is_date | text.str.match(r"\d")).to_numpy()[::-1].argmax())
    if not is_date.iloc[:end].all():
        raise not_a_date(text[~is_date], name)
    if frame.iloc[end:].select_dtypes(float).count().any():
        table.notes.append(f"Skipped from row {frame.index[end]} on, where the dates end.")
    if dates is None:
        clock = frame.iloc[:end, (at + 1) % frame.shape[1]].astype(str)
        if not text.is_unique and clock.str.match(r"\d\d?:\d\d").all():
            text, taken = text.iloc[:end].str.removesuffix(" 00:00:00") + " " + clock, [at, at + 1]
        dates = parse_dates(text.iloc[:end], name, options.date_order, table.notes)
    index = pd.DatetimeIndex(dates.iloc[:end], name=name).as_unit("us")
    rest = frame.iloc[:end, np.delete(np.arange(frame.shape[1]), taken)]
    return rest.set_axis(pd.MultiIndex.from_arrays([rest.index, index]))


def _with_numbers(frame: pd.DataFrame, table: Table, options: ReadOptions) -> pd.DataFrame:
    index = frame.index.get_level_values(1) if frame.index.nlevels > 1 else pd.RangeIndex(len(frame))
    frame = as_numbers(frame.set_axis(frame.index.get_level_values(0)), options, table.notes)
    return clear_codes(frame, options, table.notes).set_axis(index)
