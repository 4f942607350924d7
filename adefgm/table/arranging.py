"""Finding a table's subject and time, and putting its rows in their order under the index of `timeline`."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from adefgm.arrays import Ints
from adefgm.errors import DataError
from adefgm.settings import Settings
from adefgm.table.checking import AnyTable, as_frame, list_names
from adefgm.table.kinds import as_nominal, holds_dates, repeating_ids, with_kinds

_PERSON = re.compile(
    r"(?i)id|(subj(ect)?|participant|respondent|person|patient|user)([\W_]?(id|no|nr|number))?"
)
_TIME = re.compile(
    r"(?i)(t|time(point)?|wave|year|quarter|qtr|month|week|day|period|visit|session|occasion|beep|prompt|trial)"
    r"([\W_]?(no|nr|num|number|var))?"
)
CENTRED = "centred block"
"""The subject of a table that was centred on each person's means, and then lost its id."""
_FEWEST_IDS = 10
"""A column with fewer values, and a name such as party_id, is a category."""


def arranged(table: AnyTable, settings: Settings) -> tuple[pd.DataFrame, Settings, list[str]]:
    """The table by subject and then by time, the settings with the subject that was found, and notes.

    Nothing is looked for where the settings ask for no background.
    """
    frame = as_frame(table, dict(settings.kinds), settings.adjust_for)
    keys, searching = _index_columns(frame.index, frame.columns), settings.background not in (None, "none")
    if settings.subject == CENTRED or (searching and settings.subject is None):
        keys = keys.assign(**_centred_blocks(frame))
    dates = [name for name in keys if holds_dates(keys[name])][:1]
    named = [settings.time] if isinstance(settings.time, str) else []
    for name in [*named, *[settings.subject] * isinstance(settings.subject, str)]:
        if name not in keys and name not in frame:
            raise DataError(f"There is no column {name!r} to take the subject or time from. Check its name.")
    candidates = pd.concat([keys, frame.reset_index(drop=True)], axis=1)
    free = candidates.drop(columns=[name for name, _ in dict(settings.kinds).items() if name in candidates])

    times, subject = named or dates, settings.subject or None
    clocks = [name for name in free if _TIME.fullmatch(name) and name not in settings.adjust_for]
    clocks = [name for name in clocks if searching and _as_times(free[name]) is not None]
    if settings.subject is None and searching:
        subject = _find_subject(
            free.drop(columns=[CENTRED, *clocks], errors="ignore"),
            candidates[times or clocks[:1]],
            settings.adjust_for,
        )
        others = frame.drop(columns=[*times, *clocks, *settings.adjust_for], errors="ignore")
        if subject and not _leaves_a_network(others, candidates[subject], dict(settings.kinds)):
            # Its rows are then taken as they are, since they are no single series either.
            subject, settings = None, replace(settings, time=settings.time or False)
        subject = subject or (CENTRED if CENTRED in keys else None)
    assert subject is not True
    if subject and not named:
        times = _find_times(candidates, subject, dates, clocks)
    if settings.time is False:
        times = []

    if subject is None and times == dates and not isinstance(frame.index, pd.MultiIndex):
        if dates and not frame.index.hasnans:
            frame = frame.sort_index(kind="stable")
        return frame, settings, []
    if subject is None and not times:
        return frame.reset_index(drop=True), settings, []
    frame, notes = _indexed(frame, candidates, subject, times)
    adjust_for = [name for name in settings.adjust_for if name in frame or name not in candidates]
    kinds = {name: kind for name, kind in dict(settings.kinds).items() if name not in (subject, *times)}
    return frame, replace(settings, subject=subject, adjust_for=adjust_for, kinds=kinds), notes


def _index_columns(index: pd.Index, taken: pd.Index) -> pd.DataFrame:
    """The levels of an index that have a name or hold dates."""
    columns = {}
    for level in map(index.get_level_values, range(index.nlevels)):
        dated = isinstance(level, pd.DatetimeIndex | pd.PeriodIndex)
        name = "date" if level.name is None else str(level.name)
        if dated or (level.name is not None and name not in taken):
            columns[f"{name} of the row" if name in taken else name] = level.array
    return pd.DataFrame(columns, pd.RangeIndex(len(index)))


def _centred_blocks(frame: pd.DataFrame) -> dict[str, Ints]:
    """A column that numbers the runs of rows in which all columns add up to zero, if there are any."""
    values = np.nan_to_num(frame.select_dtypes(float).iloc[:, :20].to_numpy(), posinf=0, neginf=0)
    ends = (np.abs(values.cumsum(axis=0)) <= np.abs(values).mean(axis=0) / 100).all(axis=1) & values.any(
        axis=1
    )
    if values.shape[1] < 3 or not (ends[-1:].all() and 2 < ends.sum() < len(ends) / 3):
        return {}
    return {CENTRED: np.cumsum(ends) - ends}


def _find_subject(columns: pd.DataFrame, times: pd.DataFrame, adjust_for: Collection[str]) -> str | None:
    """A repeating column that is named as an id, or the one that tells apart the rows of each time."""
    ids = [name for name in repeating_ids(columns) if name.lower().endswith("id")]
    ids = [name for name in ids if columns[name].nunique() >= _FEWEST_IDS]
    people = [name for name in columns if _PERSON.fullmatch(name)]
    fewest = 2 if times.shape[1] else 3  # without a time, two values are a flag
    named = [
        name for name in [*people, *ids] if fewest <= columns[name].nunique() <= columns[name].count() / 2
    ]
    if named:
        return max(named, key=lambda name: (name in people, columns[name].nunique()))
    if not times.shape[1]:
        return None
    moments = pd.factorize(times.iloc[:, 0])[0] + 1
    fitting = {}
    for name in columns.columns.drop(times.columns, errors="ignore") if _ties(moments) or adjust_for else ():
        codes, levels = pd.factorize(columns[name])
        if not 1 < len(levels) <= len(codes) / 2:
            continue
        # A measurement would tie within a time as often as chance has it, and a subject hardly ever.
        by_chance = _ties(moments) * _ties(codes) / _ties(np.zeros_like(codes))
        ties = _ties(moments * (len(levels) + 1) + codes)
        if 10 * (ties + (name not in adjust_for)) < by_chance:
            fitting[name] = len(levels)
    return min(fitting, key=fitting.__getitem__, default=None)


def _leaves_a_network(variables: pd.DataFrame, subjects: pd.Series, kinds: dict[str, str]) -> bool:
    """Whether at least two variables change within a subject."""
    kinds = {name: kind for name, kind in kinds.items() if name in variables}
    within = with_kinds(variables, kinds)[0].groupby(pd.factorize(subjects)[0]).nunique()
    return bool((within.max() > 1).sum() >= 2)


def _ties(codes: Ints) -> float:
    """The number of pairs of equal codes."""
    counts = np.unique(codes, return_counts=True)[1].astype(float)
    return float(counts @ (counts - 1) / 2)


def _find_times(columns: pd.DataFrame, subject: str, dates: list[str], clocks: list[str]) -> list[str]:
    """The column that tells a subject's rows apart, or two such as the day and the prompt within it."""
    clocks = [name for name in clocks if name not in (subject, *dates)]
    pairs = [[first, second] for first in [*dates, *clocks] for second in clocks if first != second]
    pairs.sort(key=lambda pair: not (pair[0] in dates or "day" in pair[0].lower()))
    for names in [*([name] for name in [*dates, *clocks]), *pairs]:
        if columns.duplicated([subject, *names]).mean() < 0.1:
            return names
    return dates


def _as_times(column: pd.Series) -> pd.Series | None:
    """As dates or numbers, where the column holds such, or labels like 'wave 3'."""
    if column.dtype.kind in "fiuM" or isinstance(column.dtype, pd.PeriodDtype):
        return column
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return column.cat.codes.where(column.notna())
    text = column.astype(str).where(column.notna())
    numbers = pd.to_numeric(text.str.replace(r"^[^\W\d]+\s*", "", regex=True), errors="coerce")
    for times in (numbers, pd.to_datetime(text, errors="coerce", format="ISO8601", utc=True)):
        if times.count() == column.count():
            return times
    return None


def _indexed(
    frame: pd.DataFrame, columns: pd.DataFrame, subject: str | None, times: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    clock = _as_times(columns[times[0]]) if times else pd.Series(np.arange(len(frame)))
    if clock is None:
        raise DataError(f"Column {times[0]!r} holds no dates or numbers, so it cannot order the rows.")
    if len(times) == 2:  # with room between one day and the next, so that no lag crosses the night
        prompts = columns[times[1]].rank(method="dense")
        clock = clock.rank(method="dense") * (prompts.max() + 1) + prompts
    people = as_nominal(columns[subject]) if subject else pd.Series(np.zeros(len(frame), int))
    index = pd.MultiIndex.from_arrays([people, clock], names=[subject, times[-1] if times else None])
    if subject is None and index.duplicated().mean() > 0.1:
        raise DataError(
            f"Many rows have the same {times[0]!r}. Name the column that tells them apart as the subject."
        )
    used = [*filter(None, [subject]), *times]
    # A second column of dates would otherwise be taken for the index.
    spare = [name for name, dtype in frame.dtypes.items() if dtype.kind == "M" and name not in used]
    placed = (people.notna() & clock.notna()).to_numpy()
    frame = frame.drop(columns=[*used, *spare], errors="ignore").set_axis(index)[placed]
    frame = frame.iloc[np.lexsort(frame.index.codes[::-1])]
    notes = [f"Left out {list_names(spare)}: it holds dates or times."] * bool(spare)
    if not placed.all():
        notes.append(f"Left out {np.sum(~placed):,} rows without a value of {list_names(used)}.")
    return frame.droplevel(0) if subject is None and holds_dates(clock) else frame, notes
