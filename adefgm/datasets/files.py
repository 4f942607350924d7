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

from adefgm.datasets.cells import MAX_FILE_COLUMNS, File, open_files
from adefgm.datasets.columns import read_columns
from adefgm.datasets.dataset import Dataset
from adefgm.datasets.dates import show_date
from adefgm.datasets.groups import bundled_companies, read_groups, tidy_groups
from adefgm.datasets.layouts import to_wide
from adefgm.datasets.options import KINDS, Question, ReadOptions
from adefgm.datasets.quotes import is_price_field
from adefgm.datasets.returns import dropped_notes, log_returns, unusable_columns
from adefgm.errors import DataError
from adefgm.table.checking import MAX_COLUMNS, check_size, check_table, list_names, refuse_matrix


@dataclass(frozen=True, eq=False)
class Reading:
    """What was understood of the files. It can be shown even when no network can be fitted to it."""

    values: pd.DataFrame
    """The numbers as written, a column per series, oldest first when dated."""
    kind: str
    """One of prices, returns, observations."""
    title: str
    layout: str
    fields: tuple[str, ...]
    """The columns each series had to choose from, such as Open and Close; the one used comes first."""
    file_columns: tuple[str, ...]
    sheets: tuple[str, ...]
    groups: dict[str, str]
    dropped: dict[str, str]
    """Column to the reason it was left out."""
    notes: tuple[str, ...]
    options: ReadOptions
    code: str

    @property
    def summary(self) -> str:
        """One sentence: size, kind, dates and layout."""
        n_rows, n_columns = self.values.shape
        parts = [f"Read {n_rows:,} rows of {self.kind} in {n_columns:,} column{'s' * (n_columns != 1)}"]
        if isinstance(self.values.index, pd.DatetimeIndex):
            parts.append(f"from {show_date(self.values.index[0])} to {show_date(self.values.index[-1])}")
        source = f", using '{self.fields[0]}'" if self.fields else ""
        return f"{' '.join(parts)} ({self.layout}{source})." + " Prices become log returns." * (
            self.kind == "prices"
        )

    @cached_property
    def dataset(self) -> Dataset:
        """The table to fit, or a DataError that says why there is none."""
        if self.values.shape[1] == 1 and self.fields:
            raise DataError(
                f"There is only one series, '{self.values.columns[0]}', and a network needs at least 2. "
                "Add a file for each ticker."
            )
        table, notes = log_returns(self.values) if self.kind == "prices" else (self.values, [])
        unusable = unusable_columns(table)
        notes = [*self.notes, *dropped_notes(self.dropped | unusable), *notes]
        table = table.drop(columns=list(unusable))
        if table.shape[1] < 2:
            reasons = " ".join(dropped_notes(self.dropped | unusable))
            raise DataError(f"A network needs at least 2 columns of numbers that vary. {reasons}".strip())
        if (keep := self.options.most_variable) and keep < table.shape[1]:
            notes.append(f"Kept the {keep:,} most variable of {table.shape[1]:,} columns.")
            table = _most_variable(table, keep)
        if table.shape[1] > MAX_COLUMNS:
            raise DataError(f"A fit takes at most {MAX_COLUMNS:,} columns. Keep the most variable ones.")
        table = check_table(table)
        if n_missing := int(np.isnan(table.to_numpy()).sum()):
            notes.append(f"Missing cells: {n_missing:,}, in {list_names(table.columns[table.isna().any()])}.")

        is_returns = self.kind != "observations"
        groups = {name: self.groups[name] for name in table.columns if name in self.groups}
        companies = bundled_companies(table.columns)
        if not is_returns or 2 * len(companies) < table.shape[1]:
            companies = companies.iloc[:0]
        if not groups and len(companies):
            groups = companies["sector"].to_dict()
            notes.append("Sectors come from the bundled list of 2012 S&P 500 tickers.")
        if groups and (ungrouped := [name for name in table.columns if name not in groups]):
            notes.append(f"No group is known for {list_names(ungrouped)}.")
        labels = companies["company"].to_dict()
        return Dataset(table, self.title, groups, labels, is_returns, notes=tuple(notes), code=self.code)


def read_files(
    files: Iterable[File | str | Path] | File | str | Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    groups: File | str | Path | None = None,
) -> Reading:
    """Read CSV, TSV, Excel or Parquet files as one table; `.dataset.table` of the result is ready to fit.

    Several files are joined on their dates. `groups` is a file that gives each column's sector or other
    group. A file that can be read in two ways raises a Question, which `options` answers.
    """
    opened = open_files([files] if isinstance(files, File | str | Path) else files)
    if not opened:
        raise DataError("No file was given.")
    parts = []
    for file in opened:
        with _naming(file):
            parts.append(read_columns(file, options))
            if len(opened) > 1 and parts[-1].date_column is None:
                raise DataError(
                    "There are no dates to join the files on. Add them, or merge the files into one."
                )

    # Files with the same column names hold one series each, which is named after its file.
    uses = Counter(name for part in parts for name in set(part.numbers.columns))
    wides = []
    for file, part, name in zip(opened, parts, _series_names(opened), strict=True):
        with _naming(file):
            shares_names = all(uses[column] > 1 for column in part.numbers.columns)
            wides.append(to_wide(part, options, name, shares_names))
    values = _join([wide.table for wide in wides])

    file_columns = tuple(dict.fromkeys(name for part in parts for name in part.names))
    if unknown := [name for name in options.drop if name not in (*file_columns, *values.columns)]:
        raise DataError(f"There is no column {list_names(unknown)} to leave out. Check the spelling.")
    dropped = dict.fromkeys(options.drop, "you chose to")
    for part, wide in zip(parts, wides, strict=True):
        dropped |= part.dropped | wide.dropped
    values = values.drop(columns=list(options.drop), errors="ignore")
    refuse_matrix(values.to_numpy())

    known_groups = tidy_groups({name: group for wide in wides for name, group in wide.groups.items()})
    if groups is not None:
        (groups_file,) = open_files([groups])
        with _naming(groups_file):
            known_groups = read_groups(groups_file, values.columns)
    used_fields = dict.fromkeys(wide.fields[0] for wide in wides if wide.fields)
    notes = [note for part in parts for note in part.notes]
    if len(used_fields) > 1:
        notes.append(f"The files give different columns: {list_names(used_fields)}.")
    return Reading(
        values,
        kind=options.kind or ("prices" if any(map(is_price_field, used_fields)) else _guess_kind(values)),
        title=Path(opened[0].name).name if len(opened) == 1 else f"{len(opened)} files",
        layout=wides[0].layout,
        fields=wides[0].fields,
        file_columns=file_columns,
        sheets=parts[0].sheets,
        groups=known_groups,
        dropped=dropped,
        notes=tuple(dict.fromkeys(notes)),
        options=options,
        code="from adefgm.datasets import ReadOptions, read_files\n\n"
        f"table = read_files({[file.name for file in opened]!r}, {options!r}).dataset.table",
    )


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
    stems = [re.sub(r"(\.(csv|tsv|txt|xlsx|parquet|gz))+$", "", Path(f.name).name, flags=re.I) for f in files]
    words = [re.split(r"[_ ]+", stem) for stem in stems]
    start = len(os.path.commonprefix(words))  # noqa: RUF071 (lists of words, not paths)
    end = len(os.path.commonprefix([each[::-1] for each in words]))  # noqa: RUF071
    short = ["_".join(each[start : len(each) - end]) for each in words]
    return short if all(short) else stems


def _join(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if not isinstance(tables[0].index, pd.DatetimeIndex):
        return tables[0]
    names = pd.Index([name for table in tables for name in table.columns])
    if names.has_duplicates:
        raise DataError(
            f"More than one file gives {list_names(names[names.duplicated()])}. Keep one of them."
        )
    # Daily files stamp their rows with different times of day, or none.
    if all(table.index.normalize().is_unique for table in tables):
        tables = [table.set_axis(table.index.normalize()) for table in tables]
    n_dates = len(np.unique(np.concatenate([table.index.to_numpy() for table in tables])))
    check_size(n_dates, len(names), MAX_FILE_COLUMNS)
    return pd.concat(tables, axis=1, sort=True).sort_index()


def _guess_kind(values: pd.DataFrame) -> str:
    """Prices are positive and move by small steps from where they were; returns are small, around zero."""
    dated = isinstance(values.index, pd.DatetimeIndex)
    sample = values.iloc[:, :200].where(lambda table: table.abs() < 1e100).dropna(how="all")
    sample = sample.loc[:, (sample.count() > 2) & (sample.min() < sample.max())]
    if sample.empty:
        return "observations"
    logs = np.log(sample.where(sample > 0))
    # Medians, so that one bad price cannot change the verdict. Independent rows give a ratio near 1.4.
    step = logs.ffill().diff().where(logs.notna()).abs().median()
    ratio = (step / (logs - logs.median()).abs().median()).median()
    if ((sample < 0).sum() / sample.count()).median() < 0.05 and step.median() < 0.15:
        if dated and ratio < 0.9:
            return "prices"
        if dated and ratio < 1.1 + 10 / len(sample):
            raise Question(
                "These could be prices, or observations to use as they stand. Say which.", "kind", KINDS
            )
        if not dated and 0 < ratio < 0.3 and len(sample) >= 30:
            raise Question(
                "The rows have no dates, but follow one another like prices. Say whether they are prices "
                "(oldest first) or observations to use as they stand.",
                "kind",
                KINDS,
            )
    centred = (sample.mean().abs() / sample.std()).median() < 0.5
    return "returns" if dated and centred and sample.abs().median().median() < 0.1 else "observations"


def _most_variable(table: pd.DataFrame, count: int) -> pd.DataFrame:
    with np.errstate(all="ignore"):
        variance = table.var().fillna(np.inf).to_numpy()  # An infinite cell stays, to be named by the check.
    return table.iloc[:, np.sort(np.argsort(-variance, kind="stable")[:count])]
