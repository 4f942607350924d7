"""Users' files in, a Dataset out, with a record of what was understood. App and command line share it."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from adefgm.datasets.cells import File, open_files
from adefgm.datasets.columns import Table, join_on_dates, read_table
from adefgm.datasets.dataset import Dataset
from adefgm.datasets.dates import show_date
from adefgm.datasets.gaps import without_gaps
from adefgm.datasets.groups import Groups, bundled_companies, read_groups, split_groups, tidy_groups
from adefgm.datasets.layouts import to_wide
from adefgm.datasets.options import KINDS, Question, ReadOptions
from adefgm.datasets.quotes import is_price_field
from adefgm.datasets.returns import changes, log_returns, unusable_columns
from adefgm.errors import DataError
from adefgm.table.checking import MAX_COLUMNS, check_names, check_table, left_out_notes, list_names
from adefgm.table.kinds import kind_of, with_kinds

_TREATMENTS = {"prices": " Prices become log returns.", "levels": " Levels become changes."}


@dataclass(frozen=True, eq=False)
class Reading:
    """What was understood of the files. It can be shown even when no network can be fitted to it."""

    values: pd.DataFrame
    """The values as written, a column per variable, oldest first when dated."""
    kind: str
    """One of prices, levels, returns, observations."""
    title: str
    source: Table
    """The first file's layout, columns and sheets."""
    groups: Groups
    dropped: dict[str, str]
    """Column to the reason it was left out."""
    notes: tuple[str, ...]
    options: ReadOptions
    files: tuple[str, ...]

    @property
    def summary(self) -> str:
        """One sentence: size, kind, dates and layout."""
        (n_rows, n_columns), index = self.values.shape, self.values.index
        size = f"{n_rows:,} rows of {self.kind} in {n_columns:,} column{'s' * (n_columns != 1)}"
        span = f" from {show_date(index[0])} to {show_date(index[-1])}" if index.dtype.kind == "M" else ""
        field = f", using '{self.source.fields[0]}'" if self.source.fields else ""
        return f"Read {size}{span} ({self.source.layout}{field}).{_TREATMENTS.get(self.kind, '')}"

    @cached_property
    def dataset(self) -> Dataset:
        """The table to fit, or a DataError that says why there is none."""
        table, notes = self.values, list[str]()
        if table.shape[1] == 1 and self.source.fields:
            raise DataError(f"There is only one series, '{table.columns[0]}'. Add a file for each ticker.")
        if self.kind in _TREATMENTS:
            steps, notes = (log_returns if self.kind == "prices" else changes)(table.select_dtypes(float))
            table = steps.join(table.select_dtypes("category"))[table.columns]
        unusable = unusable_columns(table)
        table, left_out = table.drop(columns=list(unusable)), left_out_notes(self.dropped | unusable)
        if table.shape[1] < 2:
            raise DataError(" ".join(["A network needs at least 2 columns that vary.", *left_out]))
        notes, numbers = [*self.notes, *left_out, *notes], table.select_dtypes(float)
        if (keep := self.options.most_variable) and keep < numbers.shape[1]:
            notes.append(f"Kept the {keep:,} most variable of {numbers.shape[1]:,} numeric columns.")
            with np.errstate(all="ignore"):  # An infinite cell stays, to be named by the check.
                kept = numbers.var().fillna(np.inf).nlargest(keep).index
            table = table.drop(columns=numbers.columns.drop(kept))
        if table.shape[1] > MAX_COLUMNS:
            raise DataError(f"A fit takes at most {MAX_COLUMNS:,} columns. Keep the most variable ones.")
        table.attrs = self.values.attrs  # The kinds that were set by hand.
        table = table.loc[check_table(table).index]
        for kind in ("ordinal", "nominal"):
            if names := [name for name, c in table.select_dtypes("category").items() if kind_of(c) == kind]:
                notes.append(f"{kind.capitalize()} columns: {list_names(names, 12)}.")
        if (gaps := table.isna().sum()).any():
            notes.append(f"Missing cells: {gaps.sum():,}, in {list_names(table.columns[gaps > 0])}.")

        is_returns, companies = self.kind in ("prices", "returns"), bundled_companies(table.columns)
        groups = {name: self.groups.of[name] for name in table.columns if name in self.groups.of}
        if not is_returns or 2 * len(companies) < table.shape[1]:
            companies = companies.iloc[:0]
        if not groups and len(companies):
            groups = companies["sector"].to_dict()
            notes.append("Sectors come from the bundled list of S&P 500 tickers.")
        if groups and (ungrouped := [name for name in table.columns if name not in groups]):
            notes.append(f"No group is known for {list_names(ungrouped)}.")
        labels = companies["company"].to_dict()
        code = "from adefgm.datasets import ReadOptions, read_files\n\n"
        code += f"table = read_files({list(self.files)!r}, {self.options!r}).dataset.table"
        return Dataset(
            table,
            self.title,
            groups,
            labels,
            is_returns,
            None,
            tuple(notes),
            code,
            self.files,
            self.options,
            logarithmic=self.kind == "prices",
        )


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
    opened, groups_file = split_groups(opened) if groups is None else (opened, open_files([groups])[0])
    tables = _read_tables(opened, options)
    values = join_on_dates([table.frame for table in tables]) if tables[0].dated else tables[0].frame
    check_names(values.columns)

    dropped = {name: why for table in tables for name, why in table.dropped.items()}
    known = {*values.columns, *(name for table in tables for name in table.names)}
    if unknown := sorted({*options.drop, *options.kinds, *options.adjust_for} - known):
        raise DataError(f"There is no column {list_names(unknown)}. Check the spelling.")
    kinds = {**options.kinds, **dict.fromkeys(options.drop, "ignore")}
    for name, text in values.select_dtypes("category").items():
        values[name] = without_gaps(text)
    keep = [*options.adjust_for, *filter(None, [tables[0].person])]
    values, left_out = with_kinds(values, {name: kinds[name] for name in kinds if name in values}, keep)

    notes = [note for table in tables for note in table.notes]
    grouping = Groups(tidy_groups({name: group for table in tables for name, group in table.groups.items()}))
    if groups_file is not None:
        with _naming(groups_file):
            grouping = read_groups(groups_file, values.columns, options)
        place = "".join(f"sheet '{sheet}' of " for sheet in grouping.sheets[:1]) + Path(groups_file.name).name
        notes.append(f"Groups come from '{grouping.columns[0]}' in {place}.")
    used_fields = dict.fromkeys(table.fields[0] for table in tables if table.fields)
    notes += [f"The files give different columns: {list_names(used_fields)}."] * (len(used_fields) > 1)
    kind = options.kind or ("prices" if any(map(is_price_field, used_fields)) else _guess_kind(values))
    title = Path(opened[0].name).name if len(opened) == 1 else f"{len(opened)} files"
    names = tuple(file.name for file in opened)
    dropped, unique_notes = dropped | left_out, tuple(dict.fromkeys(notes))
    return Reading(values, kind, title, tables[0], grouping, dropped, unique_notes, options, names)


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
            frame, told = table.frame, options.date_column or len(files) > 1 or table.fields
            repeats = table.dated and not told and frame.index.has_duplicates
            if repeats and (options.kind or _guess_kind(frame)) == "observations":
                table.dropped[frame.index.name] = "its dates repeat, so the rows are no time series"
                table.frame = frame.reset_index(drop=True)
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
    stems = [re.sub(r"(?i)(\.(csv|tsv|txt|xlsx?|ods|parquet|gz))+$", "", Path(f.name).name) for f in files]
    words = [re.split(r"[_ ]+", stem) for stem in stems]
    start = len(os.path.commonprefix(words))  # noqa: RUF071 (lists of words, not paths)
    end = len(os.path.commonprefix([each[::-1] for each in words]))  # noqa: RUF071
    short = ["_".join(each[start : len(each) - end]) for each in words]
    return short if all(short) else stems


def _guess_kind(values: pd.DataFrame) -> str:
    """Prices and levels move by small steps, and prices stay above zero. Returns are small, around zero."""
    dated, numbers = isinstance(values.index, pd.DatetimeIndex), values.select_dtypes(float).iloc[:, :200]
    sample = numbers.where(numbers.abs() < 1e100).dropna(how="all")
    sample = sample.loc[:, sample.nunique() > min(11, len(sample) / 2)]  # Ratings are never prices.
    if 2 * sample.shape[1] <= values.iloc[:, :200].shape[1]:
        return "observations"
    (_, ratio), logs = _steps(sample), np.log(sample.where(sample > 0))
    # One price of 0 is a slip, but a series that walks down to 0 is no price.
    walks_to_zero = (sample.where(sample > 0).min() < 5 * sample.diff().abs().mean()) & (sample.min() <= 0)
    if dated and ratio < 0.4 and (walks_to_zero | (sample.max() <= 0)).any():
        return "levels"
    step, ratio = _steps(logs)
    if ((sample < 0).sum() / sample.count()).median() < 0.05 and step < 0.15:
        if dated and ratio < 0.9:
            return "prices"
        if ratio < 1.1 + 10 / len(sample) if dated else 0 < ratio < 0.3 and len(sample) >= 30:
            doubt = "These could be prices" + ("" if dated else " (oldest first)")
            raise Question(f"{doubt}, or observations to use as they stand. Say which.", "kind", KINDS)
    centred = (sample.mean().abs() / sample.std()).median() < 0.5
    return "returns" if dated and centred and sample.abs().median().median() < 0.1 else "observations"


def _steps(table: pd.DataFrame) -> tuple[float, float]:
    """The median step between rows, and its ratio to the spread, which is near 1.4 for independent rows."""
    step = table.ffill().diff().where(table.notna()).abs().median()
    return step.median(), (step / (table - table.median()).abs().median()).median()
