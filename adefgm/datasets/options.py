"""What a user can tell the file reader, and how the reader asks when a file could mean two things."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from adefgm.errors import DataError

KINDS = ("prices", "returns", "observations")
DATE_ORDERS = ("day-first", "month-first")
DECIMAL_MARKS = ("point", "comma")
NO_DATES = "none"


@dataclass(frozen=True)
class ReadOptions:
    """Corrections to what the reader works out by itself. None leaves a point to the reader."""

    kind: str | None = None
    """One of KINDS. Prices become log returns; the others are used as they stand."""
    date_column: str | None = None
    """A column's name, or NO_DATES."""
    date_order: str | None = None
    """One of DATE_ORDERS, for dates such as 01/02/2024."""
    decimal: str | None = None
    """One of DECIMAL_MARKS, for numbers such as 1,234."""
    value_column: str | None = None
    """The column to use where each ticker has several, such as Open and Close."""
    sheet: str | None = None
    header_row: int | None = None
    """The row of column names, counted from 1; 0 when there is none."""
    drop: Sequence[str] = ()
    """Columns to leave out."""
    most_variable: int | None = None
    """Keep only this many columns, those of the largest variance."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "drop", (self.drop,) if isinstance(self.drop, str) else tuple(self.drop))
        for option, allowed in (("kind", KINDS), ("date_order", DATE_ORDERS), ("decimal", DECIMAL_MARKS)):
            if getattr(self, option) not in (None, *allowed):
                raise DataError(f"'{getattr(self, option)}' is no {option}. Choose {' or '.join(allowed)}.")
        if self.most_variable is not None and self.most_variable < 2:
            raise DataError("Keep at least 2 of the most variable columns.")

    def __repr__(self) -> str:
        changed = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        return f"ReadOptions({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"


class Question(DataError):
    """The reader cannot go on until the ReadOptions field `option` is set to one of `choices`."""

    def __init__(self, message: str, option: str, choices: Sequence[str]) -> None:
        super().__init__(message)
        self.option = option
        self.choices = tuple(choices)
