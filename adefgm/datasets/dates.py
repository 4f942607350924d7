"""Dates as people and spreadsheets write them. Where day and month could swap, the user is asked."""

import pandas as pd

from adefgm.datasets.options import DATE_ORDERS, Question
from adefgm.errors import DataError

_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
DATE_PATTERN = (
    r"^([a-z]{3,9},? )?("
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([t ,].*)?|(19|20)\d\d([-/][01]\d|-?q[1-4])|\d\d?/(19|20)\d\d"
    rf"|\d{{1,4}}(st|nd|rd|th)?[-. ]*{_MONTH}[-, ]*\d{{2,4}}([ ,].*)?"
    rf"|{_MONTH}[- ](\d\d?(st|nd|rd|th)?[-, ]+\d{{2,4}}([ ,].*)?|\d\d|\d{{4}})"
    r")$"
)
"""Matches lower-case text that is meant as a date, valid or not."""

_DAY_AND_MONTH = r"^(?:[A-Za-z]+,? )?(\d\d?)([-/.])(\d\d?)[-/.]\d{2,4}"
_QUARTER = r"^(\d{4})-?[Qq]([1-4])$"
_TIME_ZONE = r"(\d:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[AaPp][Mm])?) ?(?:Z|[+-]\d\d:?\d\d|(?![AP]M)[A-Z]{2,4})$"


def parse_dates(text: pd.Series, name: str, order: str | None) -> pd.Series:
    """Convert a column indexed by row number. Times stay on the local clock, so no day shifts."""
    spellings = text.drop_duplicates()
    starts = spellings.str.replace(
        _QUARTER, lambda found: f"{found[1]}-{3 * int(found[2]) - 2:02}", regex=True
    )
    in_utc = pd.to_datetime(starts, format="ISO8601", errors="coerce", utc=True)
    # Whole days in UTC that were saved on a western clock would otherwise land a day early.
    whole_days = (in_utc == in_utc.dt.normalize()).all()
    local = starts if whole_days else starts.str.replace(_TIME_ZONE, r"\1", regex=True)
    dates = pd.Series(pd.NaT, index=local.index, dtype="datetime64[us]")
    day_first = _is_day_first(local, name, order)
    for layout in ("ISO8601", "%b-%y", "mixed"):
        # Only the day-and-month spellings may be swapped: 2024/01/02 never is.
        todo = local[dates.isna()]
        parsed = pd.to_datetime(
            todo, format=layout, dayfirst=day_first and layout == "mixed", errors="coerce", utc=True
        )
        dates[todo.index] = parsed.dt.tz_localize(None).dt.as_unit("us")
    if dates.isna().any():
        raise not_a_date(spellings[dates.isna()], name)
    return pd.Series(dates.to_numpy()[pd.Index(spellings).get_indexer(text)], index=text.index)


def dates_from_numbers(numbers: pd.Series) -> pd.Series | None:
    """Read 20240131, 202401, a spreadsheet's day count or a Unix time; None if the range fits none."""
    low, high = numbers.min(), numbers.max()
    if 10_000 <= low <= high <= 80_000:
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").dt.round("s")
    for unit, per_second in (("s", 1), ("ms", 1000)):
        if 1e8 <= low / per_second <= high / per_second <= 5e9:
            return pd.to_datetime(numbers, unit=unit)
    for layout, year in (("%Y%m%d", 10_000), ("%Y%m", 100), ("%Y", 1)):
        if 1700 <= low / year <= high / year <= 2200:
            dates = pd.to_datetime(numbers.map("{:.10g}".format), format=layout, errors="coerce")
            return dates if dates.count() == numbers.count() else None
    return None


def not_a_date(cells: pd.Series, name: str) -> DataError:
    """The error for the first of `cells`, which are indexed by row number."""
    found = f"'{cells.iloc[0]}'" if cells.iloc[0] else "nothing"
    return DataError(
        f"Column '{name}' has {found} in row {cells.index[0]}, where a date belongs. "
        "Write it like 2024-01-31, or delete the row."
    )


def show_date(moment: pd.Timestamp) -> str:
    return str(moment).removesuffix(" 00:00:00")


def _is_day_first(text: pd.Series, name: str, order: str | None) -> bool:
    parts = text.str.extract(_DAY_AND_MONTH).dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    if order is None:
        if (first > 12).any() or (len(parts) and (parts[1] == ".").all() and (second <= 12).all()):
            order = "day-first"
        elif (second > 12).any() or (first == second).all():
            order = "month-first"
        else:
            raise Question(
                f"In column '{name}', '{text[(first != second).idxmax()]}' could have the day or the month "
                "first. Say which.",
                "date_order",
                DATE_ORDERS,
            )
    impossible = (second if order == "day-first" else first) > 12
    if impossible.any():
        row = impossible.idxmax()
        raise DataError(
            f"Column '{name}' is read {order}, which '{text[row]}' in row {row} cannot be. "
            "Use one order throughout, best 2024-01-31."
        )
    return order == "day-first"
