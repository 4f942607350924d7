"""Dates as people and spreadsheets write them. Where they read two ways, the user is asked."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from adefgm.datasets.options import DATE_ORDERS, Question
from adefgm.errors import DataError

_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
DATE_PATTERN = (
    r"^([a-z]{3,9},? )?("
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([t ,].*)?|(19|20)\d\d([-/m][01]\d|-?q[1-4])|\d\d?/(19|20)\d\d"
    rf"|\d{{1,4}}(st|nd|rd|th)?[-. ]*{_MONTH}[-, ]*\d{{2,4}}([ ,].*)?"
    rf"|{_MONTH}[- ](\d\d?(st|nd|rd|th)?[-, ]+\d{{2,4}}([ ,].*)?|\d\d|\d{{4}})"
    r")$"
)
"""Matches lower-case text that is meant as a date, valid or not."""

# Such as 01/02/2024 or "Mon 1.2.24 16:00", where the order of day, month and year is open.
_THREE_NUMBERS = r"^(?:[A-Za-z]+,? )?(\d\d?)(?P<mark>[-/.])(\d\d?)[-/.](\d{4}|\d\d)\b,?(?P<clock>.*)$"
_WITH_ZONE = (
    r"^(?P<local>.*?\d:\d\d[\d:.]*(?: ?[AaPp][Mm])?) ?(?![AP]M)"
    r"(?P<zone>[A-Z]{1,4})?(?:(?P<hours>[+-]\d\d?):?(?P<minutes>\d\d)?)?$"
)
# Such as 31-Jan-68, Jan 31, 68 or Jan-68.
_SHORT_YEAR = r"^(\d\d?[-. ]*[A-Za-z]+|[A-Za-z]+[- ]\d\d?,?(?=[- ])|[A-Za-z]+)[-. ]*(\d\d)(?=$| \d\d?:)"
_ZONE_HOURS = {"EST": -5, "EDT": -4, "PST": -8, "PDT": -7, "BST": 1, "CET": 1, "CEST": 2, "JST": 9}


def look_like_dates(text: pd.Series) -> pd.Series:
    return text.astype(str).str.lower().str.match(DATE_PATTERN)


def parse_dates(text: pd.Series, name: str, order: str | None, notes: list[str]) -> pd.Series:
    """Convert a column indexed by row number. Times with a zone are put in UTC, unless there is one a day."""
    spellings = text.drop_duplicates()
    stamps = spellings.str.extract(_WITH_ZONE)
    dates = _in_best_order(stamps["local"].fillna(spellings), name, order)
    if dates.isna().any():
        raise not_a_date(spellings[dates.isna()], name)
    if spellings.str.fullmatch(r"[A-Za-z]+[- ]\d\d").all():  # Jan-24 is a month, or a day without its year.
        as_days = _parse(spellings + " 2000")
        if as_days.notna().all() and 10 * _disorder(as_days) < _disorder(dates):
            raise DataError(f"The dates in column '{name}' have no year. Write them like 2024-01-31.")

    # A spreadsheet set to the other order swaps day and month wherever it can, and leaves the rest.
    parts = {"year": dates.dt.year, "month": dates.dt.day, "day": dates.dt.month}
    swapped = (pd.to_datetime(parts, errors="coerce") + (dates - dates.dt.normalize())).fillna(dates)
    if order is None and (dates.dt.day > 12).any() and 10 * _disorder(swapped) < _disorder(dates):
        notes.append(f"Day and month were swapped in some dates of '{name}', and have been put back.")
        dates = swapped

    hours = stamps["hours"].astype(float).fillna(stamps["zone"].map(_ZONE_HOURS).astype(float)).fillna(0)
    minutes = 60 * hours + np.sign(hours) * stamps["minutes"].astype(float).fillna(0)
    in_utc = dates - pd.to_timedelta(minutes, "min")
    # Whole days in UTC that were saved on a western clock would otherwise land a day early.
    if hours.any() and ((in_utc == in_utc.dt.normalize()).all() or not dates.dt.normalize().is_unique):
        notes.append("Times are given in UTC.")
        dates = in_utc
    return pd.Series(dates.to_numpy()[pd.Index(spellings).get_indexer(text)], index=text.index)


def dates_from_numbers(numbers: pd.Series, named: bool) -> pd.Series | None:
    """Read 20240131 or 202401, and in a column `named` as dates also a year, day count or Unix time."""
    if numbers.dtype != float:
        return None
    low, high = numbers.min(), numbers.max()
    if 10_000 <= low <= high <= 80_000:
        dates = pd.to_datetime(numbers, unit="D", origin="1899-12-30").dt.round("s")
        return dates if named or (high - low > len(dates) > 20 and dates.dt.day_of_week.max() < 5) else None
    for unit, per_second in (("s", 1), ("ms", 1000)):
        if 1e8 <= low / per_second <= high / per_second <= 5e9 and (named or not (numbers % 60).any()):
            return pd.to_datetime(numbers, unit=unit)
    may_be_years = named or (numbers.diff().abs().dropna() == 1).all()
    for layout, year in (("%Y%m%d", 10_000), ("%Y%m", 100), ("%Y", 1))[: 3 if may_be_years else 2]:
        if 1700 <= low / year <= high / year <= 2200:
            dates = pd.to_datetime(numbers.map("{:.10g}".format), format=layout, errors="coerce")
            return dates if dates.count() == numbers.count() else None
    return None


def not_a_date(cells: pd.Series, name: str) -> DataError:
    """The error for the first of `cells`, which are indexed by row number."""
    found = f"'{cells.iloc[0]}'" if cells.iloc[0] else "nothing"
    return DataError(
        f"Column '{name}' has {found} in row {cells.index[0]}, where a date belongs. "
        "Write it like 2024-01-31, delete the row, or set the date column to none."
    )


def as_day(given: date | str) -> pd.Timestamp:
    """A date that was passed as an argument."""
    if pd.isna(day := pd.to_datetime(given, errors="coerce")):
        raise DataError(f"'{given}' is no date. Write it like 2024-01-31.")
    return day


def show_date(row: pd.Timestamp | int) -> str:
    return f"data row {row + 1}" if isinstance(row, int | np.integer) else str(row).removesuffix(" 00:00:00")


def _in_best_order(text: pd.Series, name: str, order: str | None) -> pd.Series:
    """Of the orders of day, month and year that give the most dates, the one that keeps the rows in step."""
    parts = text.str.extract(_THREE_NUMBERS).dropna()
    others = _parse(text.drop(parts.index))
    if parts.empty:
        return others
    clock = _parse(("2000-01-01" + parts.pop("clock")).str.strip()) - pd.Timestamp("2000-01-01")
    is_dotted, readings = (parts.pop("mark") == ".").all(), {}
    for each, units in zip(DATE_ORDERS, ("day month year", "month day year", "year month day"), strict=True):
        numbers = parts.astype(int).set_axis(units.split(), axis=1)
        numbers = numbers.assign(year=_full_year(numbers["year"]), day=numbers["day"].clip(upper=32))
        readings[each] = (pd.to_datetime(numbers, errors="coerce") + clock).reindex(text.index).fillna(others)
    most = max(dates.count() for dates in readings.values())
    valid = [each for each in readings if readings[each].count() == most]
    if is_dotted and "day-first" in valid:  # Countries that put the month first do not write dots.
        valid = [each for each in valid if each != "month-first"]
    if (least := min(_disorder(readings[each]) for each in valid)) <= 0.05:
        valid = [each for each in valid if _disorder(readings[each]) == least]
    steps = {each: readings[each].drop_duplicates().sort_values().diff() for each in valid}
    valid = [each for each in valid if steps[each].max() < 1.2 * steps[each].min()] or valid  # as months are
    if order is None and (unclear := (readings[valid[0]] - readings[valid[-1]]).abs().dt.days > 0).any():
        doubt = f"In column '{name}', '{text[unclear.idxmax()]}' could be {' or '.join(valid)}."
        raise Question(f"{doubt} Say which.", "date_order", valid)
    return readings[order or valid[0]]


def _parse(text: pd.Series) -> pd.Series:
    """Dates whose order is plain. pandas reads them once quarters and two-digit years are written out."""
    text = text.str.replace(r"^(\d{4})-?[Qq]([1-4])$", lambda q: f"{q[1]}-{3 * int(q[2]) - 2:02}", regex=True)
    text = text.str.replace(r"^(\d{4})[Mm](\d\d)$", r"\1-\2", regex=True)
    text = text.str.replace(_SHORT_YEAR, lambda found: f"{found[1]} {_full_year(int(found[2]))}", regex=True)
    dates = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    return dates.dt.tz_localize(None).dt.as_unit("us")


def _full_year(year: Any) -> Any:
    """A year of two digits is the latest such year that is at most ten years ahead."""
    latest = pd.Timestamp.now().year + 10
    return np.where(year > 99, year, latest - (latest - year) % 100)


def _disorder(dates: pd.Series) -> float:
    """The share of steps that go against the general direction."""
    steps = np.diff(dates.dropna().to_numpy()).astype(float)
    return min((steps > 0).sum(), (steps < 0).sum()) / max(len(steps), 1)
