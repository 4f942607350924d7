"""Reading users' files into a Dataset, with a record of what was understood.

A file becomes cells (cells.py), then named columns (header.py), then numbers, text and dates (columns.py),
and then a column per variable (layouts.py). This module joins the files and gives each column its kind.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from adefgm.datasets.bundled import listed_companies
from adefgm.datasets.cells import File, open_files
from adefgm.datasets.columns import Table, join_on_dates, read_table
from adefgm.datasets.dataset import Dataset
from adefgm.datasets.dates import show_date
from adefgm.datasets.groups import GROUP_NAME, Groups, find_groups_file, read_groups, tidy_groups
from adefgm.datasets.layouts import to_wide
from adefgm.datasets.options import ReadOptions
from adefgm.datasets.price_fields import is_price_field
from adefgm.datasets.returns import changes, guess_kind, log_returns
from adefgm.errors import DataError
from adefgm.table.capacity import limits
from adefgm.table.checking import check_names, check_table, column_notes, list_names, without_unusable
from adefgm.table.codes import without_gaps
from adefgm.table.kinds import in_order, repeating_ids, with_kinds

_TREATMENTS = {"prices": " Prices become log returns.", "levels": " Levels become changes."}


@dataclass(frozen=True, eq=False)
class Reading:
    """What was understood of the files. It can be shown even when no network can be fitted to it."""

    values: pd.DataFrame
    """The values as written, a column per variable, oldest first if each has a date of its own."""
    kind: str
    """One of prices, levels, returns, observations."""
    source: Table
    """The first file's layout, columns and sheets."""
    groups: Groups
    dropped: dict[str, str]
    """Column to the reason it was left out."""
    notes: tuple[str, ...]
    options: ReadOptions
    files: tuple[str, ...]
    groups_file: str | None

    @property
    def summary(self) -> str:
        """One sentence: size, kind, dates and layout."""
        (n_rows, n_columns), index = self.values.shape, self.values.index
        size = f"{n_rows:,} rows of {self.kind} in {n_columns:,} column{'s' * (n_columns != 1)}"
        ends = (index.min(), index.max())
        span = " from {} to {}".format(*map(show_date, ends)) if index.dtype.kind == "M" else ""
        field = f", using '{self.source.fields[0]}'" if self.source.fields else ""
        return f"Read {size}{span} ({self.source.layout}{field}).{_TREATMENTS.get(self.kind, '')}"

    @cached_property
    def dataset(self) -> Dataset:
        """The table to fit, or a DataError that says why there is none."""
        table, notes = self._table_to_fit()
        is_returns = self.kind in ("prices", "returns")
        groups = {name: self.groups.of[name] for name in table if name in self.groups.of}
        companies = listed_companies(table, table.index[-1].year if table.index.dtype.kind == "M" else None)
        # A, C, D and F are tickers, but columns that are all single letters are seldom meant so.
        if not is_returns or 2 * len(companies) < table.shape[1] or max(map(len, table)) == 1:
            companies = companies.iloc[:0]
        if not groups and len(companies):
            groups = companies["sector"].to_dict()
            notes.append("Sectors come from the bundled list of S&P 500 tickers.")
        if groups and (ungrouped := [name for name in table if name not in groups]):
            notes.append(f"No group is known for {list_names(ungrouped)}.")
        return Dataset(
            table,
            title=Path(self.files[0]).name if len(self.files) == 1 else f"{len(self.files)} files",
            groups=groups,
            labels=companies["company"].to_dict(),
            is_returns=is_returns,
            notes=(*self.notes, *notes),
            code="from adefgm.datasets import ReadOptions, read_files\n\n"
            f"dataset = read_files({list(self.files)!r}, {self.options!r}, {self.groups_file!r}).dataset\n"
            "table = dataset.table",
            files=self.files,
            groups_file=self.groups_file,
            options=self.options,
            logarithmic=self.kind == "prices",
        )

    def _table_to_fit(self) -> tuple[pd.DataFrame, list[str]]:
        """The values, differenced if they are prices or levels, less the columns that cannot be used."""
        table, calendar_notes = self.values, list[str]()
        if table.shape[1] == 1 and self.source.fields:
            raise DataError(f"There is only one series, '{table.columns[0]}'. Add a file for each ticker.")
        if self.kind in _TREATMENTS:
            difference = log_returns if self.kind == "prices" else changes
            steps, calendar_notes = difference(table.select_dtypes(float))
            table = steps.join(table.select_dtypes("category"))[table.columns]
        table, notes = without_unusable(table, self.dropped)
        numbers = table.select_dtypes(float)
        if (keep := self.options.most_variable) and keep < numbers.shape[1]:
            notes.append(f"Kept the {keep:,} most variable of {numbers.shape[1]:,} numeric columns.")
            with np.errstate(all="ignore"):  # An infinite cell stays, so that the check names it.
                kept = numbers.var().fillna(np.inf).nlargest(keep).index
            table = table.drop(columns=numbers.columns.drop(kept))
        if table.shape[1] > limits().columns:
            raise DataError(f"A fit takes at most {limits().columns:,} columns. Keep the most variable ones.")
        table.attrs = self.values.attrs  # These hold the kinds that the user set.
        table = table.iloc[check_table(table.reset_index(drop=True)).index]
        return table, notes + calendar_notes + column_notes(table)


def read_files(
    files: Iterable[File | str | Path] | File | str | Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    groups: File | str | Path | None = None,
) -> Reading:
    """Read text, Excel, Parquet, SPSS or Stata files as one table; the result's `.dataset` is ready to fit.

    Several files are joined on their dates. `groups` is a file that gives each column's sector or other
    group. A file that can be read in two ways raises a Question, which `options` answers.
    """
    opened = open_files([files] if isinstance(files, File | str | Path) else files)
    if not opened:
        raise DataError("No file was given.")
    groups_file = open_files([groups])[0] if groups else find_groups_file(opened, options.encoding)
    opened = [file for file in opened if groups or file is not groups_file]
    tables = _read_tables(opened, options)
    values = tables[0].frame
    is_series = len(tables) > 1 or tables[0].fields or values.index.is_unique
    if tables[0].dated and (is_series or (options.kind or guess_kind(values)) != "observations"):
        values = join_on_dates([table.frame for table in tables])
    check_names(values.columns)

    dropped = {name: why for table in tables for name, why in table.dropped.items()}
    known = {*values.columns, *(name for table in tables for name in table.names)}
    if unknown := sorted({*options.drop, *options.kinds, *options.levels, *options.adjust_for} - known):
        raise DataError(f"There is no column {list_names(unknown)}. Check the spelling.")
    kinds = {**options.kinds, **dict.fromkeys(options.drop, "ignore")}
    for name, text in values.select_dtypes("category").items():
        values[name] = without_gaps(text)
    for name in values.columns.intersection(list(options.levels)):
        values[name] = in_order(values[name], options.levels[name])
    keep = [*options.adjust_for, *repeating_ids(values)]
    values, left_out = with_kinds(values, {name: kinds[name] for name in kinds if name in values}, keep)

    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    grouping = Groups(tidy_groups({name: group for table in tables for name, group in table.groups.items()}))
    if groups_file is not None:
        with _naming(groups_file):
            grouping = read_groups(groups_file, values.columns, options)
    elif len(tables[0].sheets) > 1 and not grouping.of:  # Another sheet of the workbook may have them.
        with suppress(DataError):
            found = read_groups(opened[0], values.columns, options)
            grouping = found if GROUP_NAME.search(found.columns[0]) and len(found.of) > 1 else grouping
    if grouping.columns:
        name = Path((groups_file or opened[0]).name).name
        source = [f"sheet '{sheet}'" for sheet in grouping.sheets[:1]] + [name]
        notes.append(f"Groups come from '{grouping.columns[0]}' in {' of '.join(source)}.")
    used_fields = dict.fromkeys(table.fields[0] for table in tables if table.fields)
    if len(used_fields) > 1:
        notes.append(f"The files give different columns: {list_names(used_fields)}.")
    kind = options.kind or ("prices" if any(map(is_price_field, used_fields)) else guess_kind(values))
    names = tuple(file.name for file in opened), groups_file.name if groups_file else None
    return Reading(values, kind, tables[0], grouping, dropped | left_out, tuple(notes), options, *names)


def _read_tables(files: list[File], options: ReadOptions) -> list[Table]:
    tables = []
    for file in files:
        with _naming(file):
            tables.append(read_table(file, options))
    # Files with the same column names hold one series each, which is named after its file.
    uses = Counter(name for table in tables for name in set(table.frame.columns))
    for file, table, name in zip(files, tables, _series_names(files), strict=True):
        with _naming(file):
            to_wide(table, options, name, all(uses[field] > 1 for field in table.frame.select_dtypes(float)))
            if len(files) > 1 and not table.dated:
                raise DataError("There are no dates to join the files on. Add them, or merge the files.")
    return tables


@contextmanager
def _naming(file: File) -> Iterator[None]:
    """Put the file's name in front of any complaint about it."""
    try:
        yield
    except DataError as error:
        error.args = (f"{Path(file.name).name}: {error}",)
        raise


def _series_names(files: list[File]) -> list[str]:
    """File names less the words they all share: yahoo_AAPL.csv and yahoo_XOM.csv give AAPL and XOM."""
    stems = [re.sub(r"(?i)(\.([ct]sv|txt|xlsx?|ods|parquet|gz|zip))+$", "", Path(f.name).name) for f in files]
    words = [re.split(r"[_ ]+", stem) for stem in stems]
    start = len(os.path.commonprefix(words))  # noqa: RUF071 (lists of words, not paths)
    end = len(os.path.commonprefix([each[::-1] for each in words]))  # noqa: RUF071
    short = ["_".join(each[start : len(each) - end]) for each in words]
    return short if all(short) else stems
