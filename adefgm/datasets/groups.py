"""Sectors and other groups of columns: from a file or the bundle, one spelling each."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from adefgm.datasets.bundled import stock_directory
from adefgm.datasets.cells import File, read_cells
from adefgm.datasets.numbers import MISSING_WORDS
from adefgm.errors import DataError
from adefgm.table.checking import list_names

GROUP_NAME = re.compile(r"(gics.?)?(sector|group|category|industry|cluster|class)s?", re.I)
_SPACING = re.compile(r"[\s_,]|(?<=[a-z])-(?=[a-z])")
_UNKNOWN = (*MISSING_WORDS, "#n/a", "unknown")
# Yahoo's names and today's GICS names for the bundle's sectors.
_SYNONYMS = {
    "technology": "informationtechnology",
    "tech": "informationtechnology",
    "it": "informationtechnology",
    "financialservices": "financials",
    "financial": "financials",
    "finance": "financials",
    "consumercyclical": "consumerdiscretionary",
    "consumerdefensive": "consumerstaples",
    "basicmaterials": "materials",
    "communicationservices": "telecommunicationsservices",
    "telecommunicationservices": "telecommunicationsservices",
    "telecommunications": "telecommunicationsservices",
}


def tidy_groups(groups: Mapping[str, object]) -> dict[str, str]:
    """Give each group the first of its spellings, and leave out the columns whose group is unknown."""
    spelling: dict[str, str] = {}
    tidy = {}
    for name, group in groups.items():
        text = " ".join(str(group).split())
        if (key := group_key(text)) not in _UNKNOWN:
            tidy[name] = spelling.setdefault(key, text)
    return tidy


def group_key(group: str) -> str:
    """What all spellings of one group have in common."""
    key = _SPACING.sub("", group.casefold().replace("&", "and"))
    return _SYNONYMS.get(key, key)


def bundled_companies(names: Iterable[str]) -> pd.DataFrame:
    """The bundle's `sector` and `company` for those of `names` that are its tickers."""
    directory = stock_directory()
    known = [name for name in names if name.upper() in directory.index]
    return directory.loc[[name.upper() for name in known]].set_axis(known)


def read_groups(file: File, names: Iterable[str]) -> dict[str, str]:
    """Read a table with a row per variable: its name in one column and its group in another."""
    cells = read_cells(file)
    name_of = {_fold(name): name for name in names}
    if cells.width < 2 or cells.width > 100:
        raise DataError("A file of groups needs a row per variable and two columns: its name and its group.")
    table = pd.DataFrame({at: cells.column(at, np.arange(len(cells.lengths))) for at in range(cells.width)})
    matched = table.map(lambda cell: name_of.get(_fold(cell)))
    key = matched.nunique().idxmax()
    is_listed = matched[key].notna()
    if not is_listed.any():
        raise DataError(
            f"None of the data's columns ({list_names(name_of.values())}) is listed. Check the names."
        )

    others = table.drop(columns=key)
    above = others.iloc[: is_listed.to_numpy().argmax()].head(10)
    headed = [at for at in others if above[at].map(GROUP_NAME.fullmatch).any()]
    variety = others[is_listed].nunique()
    column = headed[0] if headed else variety.where(variety > 1, np.inf).idxmin()

    listed = pd.Series(tidy_groups(others.loc[is_listed, column].to_dict()), dtype=object)
    by_name = listed.groupby(matched[key], sort=False)
    if len(conflicts := by_name.nunique().loc[lambda count: count > 1]):
        raise DataError(
            f"{list_names(conflicts.index)} is listed in more than one group. Keep one row for it."
        )
    return by_name.first().to_dict()


def _fold(name: str) -> str:
    """BRK.B and brk-b are one name."""
    return name.casefold().replace(".", "-")
