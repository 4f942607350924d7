"""What a user can tell the file reader, and how the reader asks when a file could mean two things."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from adefgm.errors import DataError

KINDS = ("prices", "levels", "returns", "observations")
DATE_ORDERS = ("day-first", "month-first", "year-first")
DECIMAL_MARKS = ("point", "comma")
DIRECTIONS = ("columns", "rows")
CHOICES = {"kind": KINDS, "date_order": DATE_ORDERS, "decimal": DECIMAL_MARKS, "variables_in": DIRECTIONS}
ENCODINGS = ("cp1252", "cp1250", "cp1251", "cp932", "gbk", "cp949", "big5")
NO_DATES = "none"


@dataclass(frozen=True)
class ReadOptions:
    """Corrections to what the reader works out by itself. None leaves a point to the reader."""

    kind: str | None = None
    """One of KINDS. Prices become log returns and levels become changes; the others stay as they are."""
    date_column: str | None = None
    """A column's name, or NO_DATES."""
    date_order: str | None = None
    """One of DATE_ORDERS, for dates such as 01/02/2024."""
    decimal: str | None = None
    """One of DECIMAL_MARKS, for numbers such as 1,234."""
    value_column: str | None = None
    """The column to use where each ticker has several, such as Open and Close."""
    sheet: str | None = None
    encoding: str | None = None
    """Python's name for the code page of a text file, such as cp932 or gbk."""
    header_row: int | None = None
    """The row of column names, counted from 1; 0 when there is none."""
    drop: Sequence[str] = ()
    most_variable: int | None = None
    """Keep only this many columns, those of the largest variance."""
    kinds: Mapping[str, str] = field(default_factory=dict)
    """Column to numeric, ordinal, nominal or ignore."""
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Column to its answers from lowest to highest, which makes it ordinal."""
    missing: Sequence[str] = ()
    """Further words and numbers that stand for a missing value."""
    variables_in: str | None = None
    adjust_for: Sequence[str] = ()
    """Columns that the fit will hold fixed, and that are therefore not left out as ids."""
    groups_column: str | None = None
    groups_sheet: str | None = None

    def __post_init__(self) -> None:
        for option in ("drop", "missing", "adjust_for"):
            given = [value] if isinstance(value := getattr(self, option), str | int | float) else value
            object.__setattr__(self, option, tuple(map(str, given)))
        for option, allowed in CHOICES.items():
            if getattr(self, option) not in (None, *allowed):
                raise DataError(f"'{getattr(self, option)}' is no {option}. Choose {' or '.join(allowed)}.")
        if self.most_variable is not None and self.most_variable < 2:
            raise DataError("Keep at least 2 of the most variable columns.")

    def __repr__(self) -> str:
        changed = [f"{name}={value!r}" for name, value in vars(self).items() if value not in (None, (), {})]
        return f"ReadOptions({', '.join(changed)})"


class Question(DataError):
    """The reader cannot go on until the ReadOptions field `option` is set to one of `choices`."""

    def __init__(self, message: str, option: str, choices: Sequence[str]) -> None:
        super().__init__(message)
        self.option = option
        self.choices = tuple(choices)
