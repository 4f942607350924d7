"""Sectors and other groups of columns: read from a file, and given one spelling each."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from adefgm.datasets.cells import File, as_text
from adefgm.datasets.dates import look_like_dates
from adefgm.datasets.options import ReadOptions
from adefgm.errors import DataError
from adefgm.table.checking import list_names
from adefgm.table.codes import MISSING

GROUP_NAME = re.compile(r"sector|group|category|industry|cluster|\bclass", re.I)
_SPACING = re.compile(r"[\s_,]|(?<=[a-z])-(?=[a-z])")
# Yahoo's names and today's GICS names for the bundle's sectors.
_SYNONYMS = {
    "informationtechnology": "technology|tech|it",
    "financials": "financialservices|financial|finance",
    "consumerdiscretionary": "consumercyclical",
    "consumerstaples": "consumerdefensive",
    "materials": "basicmaterials",
    "telecommunicationsservices": "(tele)?communicationservices|telecommunications",
}


class Groups(NamedTuple):
    of: dict[str, str]
    columns: tuple[str, ...] = ()
    """The columns that the groups could come from, and likewise the sheets; the one used comes first."""
    sheets: tuple[str, ...] = ()


def tidy_groups(groups: Mapping[str, object]) -> dict[str, str]:
    """Give each group the first of its spellings, and leave out the columns whose group is unknown."""
    spelling: dict[str, str] = {}
    tidy = {}
    for name, group in groups.items():
        text = " ".join(str(group).split())
        if not re.fullmatch(f"{MISSING}|none|unknown", key := group_key(text)):
            tidy[name] = spelling.setdefault(key, text)
    return tidy


def group_key(group: str) -> str:
    """What all spellings of one group have in common."""
    key = _SPACING.sub("", group.casefold().replace("&", "and"))
    return next((name for name, others in _SYNONYMS.items() if re.fullmatch(others, key)), key)


def find_groups_file(files: list[File], encoding: str | None = None) -> File | None:
    """Tell the groups file from the data: it is the smallest with a column of names and no dated header."""
    for file in sorted(files, key=lambda file: len(file.content)) if len(files) > 1 else ():
        with suppress(DataError):
            text = as_text(file, None, 20, encoding)[0]
            is_date = text.apply(look_like_dates)
            names = text.where(~is_date & text.map(lambda cell: cell[:1].isalpha()))
            if len(text) > 1 and not is_date.iloc[0].any() and (names.nunique() > 0.7 * len(text)).any():
                return file
    return None


def read_groups(file: File, names: Iterable[str], options: ReadOptions) -> Groups:
    """Read a table with a row per variable: its name in one column and its group in another."""
    name_of = {_fold(name): name for name in names}
    best, sheets = 0.0, as_text(file, None, 1, options.encoding)[1]
    for sheet in [options.groups_sheet] if options.groups_sheet else sheets or [None]:
        page = as_text(file, sheet, 60_000, options.encoding)
        found = page[0].map(lambda cell: name_of.get(_fold(cell)))
        # A sheet of prices names the variables too, but across its top or on many rows each.
        listing = found.nunique() ** 2 / found.count().clip(1)
        if len(listing) > 1 and listing.max() > best:
            best, (table, sheets), matched, key = listing.max(), page, found, listing.idxmax()
    if not best:
        raise DataError(f"None of the data's columns ({list_names(name_of.values())}) has a group here.")
    is_listed = matched[key].notna()
    # The header is the fullest row above the first variable.
    above = table.iloc[: is_listed.argmax()].head(10)
    heads = above.loc[(above != "").sum(axis=1).idxmax()] if len(above) else [""] * table.shape[1]
    headed = {heads[at] or f"column {at + 1}": at for at in table if at != key}
    variety = table[is_listed].nunique().replace(1, np.inf)
    # A column named like a group goes first, and otherwise the one with the fewest different values.
    columns = sorted(headed, key=lambda head: 0 if GROUP_NAME.search(head) else variety[headed[head]])
    if (column := options.groups_column or columns[0]) not in headed:
        raise DataError(f"There is no column '{column}' of groups. Choose among {list_names(columns)}.")
    listed = pd.Series(tidy_groups(table.loc[is_listed, headed[column]].to_dict()), dtype=object)
    by_name = listed.groupby(matched[key], sort=False)
    if len(conflicts := by_name.nunique().loc[lambda count: count > 1]):
        raise DataError(f"{list_names(conflicts.index)} is in more than one group. Keep one row for it.")
    return Groups(by_name.first().to_dict(), tuple(dict.fromkeys([column, *columns])), sheets)


def _fold(name: str) -> str:
    """BRK.B and brk-b are one name."""
    return name.casefold().replace(".", "-")
