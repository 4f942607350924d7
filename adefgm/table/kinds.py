"""The kind of each column, from its values: a number, a ranked answer, a category, or no variable."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Ints
from adefgm.errors import DataError
from adefgm.table.rows import is_nominal
from adefgm.table.scales import NON_ANSWER, scale_places

KINDS = ("numeric", "ordinal", "nominal", "ignore")
MAX_LEVELS = 60
"""Text with more different values than this is taken for names or free text."""

_COUNTER_ROWS = 20  # In fewer rows, a counter cannot be told from a measurement.
_SHUFFLED = "it gives each row a number of its own, like an id"
_UNTICKED = "(not ticked)"  # The bracket sorts it before the label.
_DURATION = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_QUALTRICS = re.compile(
    r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration.*|Finished|ResponseId|Recipient\w+"
    r"|ExternalReference|Location\w+itude|DistributionChannel|UserLanguage"
)
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|(subject|participant|respondent|person|patient)([\W_]?(id|no|number))?)"
    r"|.*[a-z]I[dD]"
)


def with_kinds(
    frame: pd.DataFrame, kinds: Mapping[str, str] = {}, keep: Collection[str] = ()
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Give each column the dtype of its kind, and return the columns left out, each with the reason.

    Numeric columns become float64, ordinal ones ordered Categoricals and nominal ones unordered Categoricals
    with sorted levels. `kinds` sets a column's kind by hand. Columns in `keep` are never left out as ids.
    Columns are named by their text, so the key "3" stands for the column 3. The result remembers the kinds
    that were set by hand, in `attrs`, so a second call leaves them alone.
    """
    names = [str(name) for name in frame.columns]
    kinds, keep = {str(name): kind for name, kind in kinds.items()}, {str(name) for name in keep}
    for name, kind in kinds.items():
        if name not in names:
            raise DataError(f"There is no column '{name}' to make {kind}. Check its spelling.")
        if kind not in KINDS:
            raise DataError(f"'{kind}' is no kind of column. Choose {', '.join(KINDS[:-1])} or {KINDS[-1]}.")

    kinds = {name: kind for name, kind in frame.attrs.get("kinds", {}).items() if name in names} | kinds
    columns, left_out = {}, {}
    if {"ResponseId", "Progress"} <= set(names) or {"ResponseId", "EndDate"} <= set(names):
        added = [name for name in names if _QUALTRICS.fullmatch(name) and name not in (*kinds, *keep)]
        left_out = dict.fromkeys(added, "Qualtrics adds it to every survey")
    for at in np.flatnonzero(~_plain_numbers(frame, names) | pd.Index(names).isin(list(kinds))).tolist():
        name, column = names[at], frame.iloc[:, at]
        typed = left_out.get(name) or _typed(column, name, kinds.get(name), name in keep)
        if isinstance(typed, str):
            left_out[name] = typed
        elif typed is not column:
            columns[at] = typed.array
    ranks = [name for name, reason in left_out.items() if reason == _SHUFFLED]
    if len(ranks) > 1:  # Several such columns are rankings.
        return with_kinds(frame, kinds | dict.fromkeys(ranks, "numeric"), keep)
    columns |= _shared_scales({at: column for at, column in columns.items() if names[at] not in kinds})
    columns |= _tick_boxes(frame, {at: columns[at] for at in columns if names[at] not in kinds})
    if columns:
        typed_columns = {at: columns.get(at, frame.iloc[:, at].array) for at in range(len(names))}
        frame = pd.DataFrame(typed_columns, index=frame.index).set_axis(frame.columns, axis=1)
    if left_out or kinds:
        frame = frame.loc[:, [name not in left_out for name in names]]
        frame.attrs = {"kinds": {name: kind for name, kind in kinds.items() if name not in left_out}}
    return frame, left_out


def kind_of(column: pd.Series) -> str:
    """The kind of a column that has been through `with_kinds`."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return "numeric"
    return "ordinal" if column.dtype.ordered else "nominal"


def repeating_ids(frame: pd.DataFrame) -> list[str]:
    """The columns that could say whose each row is: recurring values, named as ids or of many words."""
    found = []
    for at, (name, dtype) in enumerate(frame.dtypes.items()):
        is_named = bool(_ID_NAME.fullmatch(str(name)))
        if is_named or dtype.kind == "O":
            column = frame.iloc[:, at]
            fewest = 2 if is_named else MAX_LEVELS + 1
            if fewest <= column.nunique() <= len(column) / 2 and column.count() > 0.95 * len(column):
                found.append(name)
    return found


def holds_dates(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or pd.api.types.infer_dtype(column) in ("date", "datetime", "period")


def _shared_scales(columns: dict[int, Any]) -> dict[int, pd.Categorical]:
    """Numbered labels that three or more columns share are a scale, in whatever language."""
    nominal = {at: column for at, column in columns.items() if is_nominal(column.dtype)}
    uses = Counter(level for column in nominal.values() for level in column.categories)
    scales = {}
    for at, column in nominal.items():
        shared = [level for level in column.categories if isinstance(level, str) and uses[level] > 2]
        if len(shared) > 2 and (places := scale_places(list(map(str, column.categories)), is_scale=True)):
            scales[at] = column.set_categories(sorted(places, key=places.__getitem__), ordered=True)
    return scales


def _tick_boxes(frame: pd.DataFrame, columns: dict[int, Any]) -> dict[int, pd.Categorical]:
    """The columns that hold one label or, too often for a skipped question, nothing.

    A lone one whose label is a phrase is taken for a comment. A row without any value stays empty.
    """
    boxes = {}
    for at, column in columns.items():
        if isinstance(column, pd.Categorical) and len(column.categories) == 1:
            unticked = column.isna() & frame.notna().any(axis=1).to_numpy()
            if unticked.mean() > 0.1 and column.notna().sum() > 2:
                levels = [_UNTICKED, str(column.categories[0])]
                boxes[at] = pd.Categorical.from_codes(np.where(unticked, 0, 2 * column.codes + 1), levels)
    return {at: box for at, box in boxes.items() if len(boxes) > 1 or " " not in box.categories[1]}


def _plain_numbers(frame: pd.DataFrame, names: list[str]) -> Bools:
    """The columns of floats whose first rows show that they are no ids or ticks, which spares a loop."""
    is_plain = np.array(frame.dtypes == np.float64)
    head = np.sort(frame.iloc[:_COUNTER_ROWS, is_plain].to_numpy(), axis=0)
    is_whole = ((head == np.round(head)) | np.isnan(head)).all(axis=0)
    is_named = np.array([bool(_ID_NAME.fullmatch(name)) for name in compress(names, is_plain)], dtype=bool)
    is_ticked = ((head == 1) | np.isnan(head)).all(axis=0)
    is_plain[is_plain] = ~(is_whole & (is_named | is_ticked | (head[1:] != head[:-1]).all(axis=0)))
    return is_plain


def _typed(column: pd.Series, name: str, kind: str | None, keep: bool) -> pd.Series | str:
    """The column in the dtype of its kind, or the reason to leave it out."""
    if kind == "ignore":
        return "you asked to leave it out"
    if column.dtype.kind == "c":
        raise DataError(f"Column '{name}' holds complex numbers. Keep their real part or their size.")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if holds_dates(column):
        return as_nominal(column) if keep or kind == "nominal" else "it holds dates or times"
    if kind == "nominal":
        return as_nominal(column)
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if categorical and column.dtype.ordered and kind != "numeric":
        return column.cat.remove_unused_categories()
    if kind is None and pd.api.types.infer_dtype(column) == "boolean":
        return as_nominal(column)
    if column.dtype.kind in "fiub":
        return _from_numbers(column if column.dtype == np.float64 else column.astype(float), name, kind, keep)
    return _from_text(column, name, kind, keep)


def _from_numbers(column: pd.Series, name: str, kind: str | None, keep: bool) -> pd.Series | str:
    if kind is not None:
        return column if kind == "numeric" else as_nominal(column).cat.as_ordered()
    values = column.to_numpy()
    values = values[~np.isnan(values)]
    if 2 < len(values) < len(column) and (values == 1).all():
        return as_nominal(column)  # a tick box
    if len(values) < _COUNTER_ROWS or (values != np.round(values)).any() or np.isinf(values).any():
        return column
    n_levels, n = column.nunique(), len(values)
    if _ID_NAME.fullmatch(name) and n_levels >= 10:  # The name alone would also take a 1 to 5 item.
        return as_nominal(column) if keep or n_levels <= min(MAX_LEVELS, n / 2) else "it is an id"
    # Measurements over so narrow a range would have had five ties or more.
    if keep or n_levels < n or np.ptp(values) >= n * max(2, n / 10):
        return column
    steps = np.diff(values)
    if not ((steps > 0).all() or (steps < 0).all()):
        return _SHUFFLED
    # A counter keeps to one step, but for rows that were taken out. A running total does not.
    return "it counts the rows" if np.mean(np.abs(steps) == np.abs(steps).min()) > 1 / 3 else column


def _from_text(column: pd.Series, name: str, kind: str | None, keep: bool) -> pd.Series | str:
    labels = as_nominal(column)
    levels = labels.cat.categories
    counts = labels.value_counts(sort=False).to_numpy()
    numbers = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").to_numpy(float, copy=True)
    for at in np.flatnonzero(np.isnan(numbers)):
        if clock := _DURATION.fullmatch(str(levels[at])):
            numbers[at] = np.dot([float(part or 0) for part in clock.groups()], [24, 1, 1 / 60, 1 / 3600])
    stray = [
        level
        for level in levels[np.isnan(numbers)]
        if not NON_ANSWER.fullmatch(str(level)) and str(level).lower() != "nan"
    ]
    # The numbers of a categorical are labels, but its durations are hours.
    declared = (
        isinstance(column.dtype, pd.CategoricalDtype) and kind is None and ":" not in str(levels[:1].tolist())
    )
    if not stray and not declared:
        values = pd.Series(np.append(numbers, np.nan)[labels.cat.codes], index=column.index)
        return _from_numbers(values, name, kind, keep)

    few = len(levels) <= MAX_LEVELS
    if stray and few and (places := scale_places([str(level) for level in levels], kind is not None)):
        ordinal = labels.cat.set_categories(sorted(places, key=places.__getitem__), ordered=True)
        return ordinal.cat.codes.where(ordinal.notna()) + 1.0 if kind == "numeric" else ordinal
    if kind == "ordinal":
        raise DataError(
            f"The order of the answers in column '{name}', such as '{stray[0]}', is not known. "
            "Give the order of its levels, or make the column nominal."
        )
    if kind == "numeric" or (stray and not declared and 2 * counts[~np.isnan(numbers)].sum() > counts.sum()):
        raise DataError(
            f"Column '{name}' holds text, such as '{stray[0]}', where numbers are expected. "
            "Correct it, mark it as missing, or make the column nominal."
        )
    if keep or (few and 2 * len(levels) <= counts.sum()):
        return labels
    return "it holds ids or free text"


def as_nominal(column: pd.Series) -> pd.Series:
    """Sorted levels, so that the order in which they were given never matters."""
    codes, found = pd.factorize(column)
    levels = pd.Series(np.asarray(found, dtype=object))
    if pd.api.types.infer_dtype(levels) == "floating" and (levels % 1 == 0).all():
        levels = levels.map(int)
    elif pd.api.types.infer_dtype(levels) not in ("floating", "integer", "boolean"):
        levels = _one_spelling(levels, np.bincount(codes[codes >= 0]))
    tidy = pd.Categorical(levels.infer_objects())
    return pd.Series(tidy.take(codes, allow_fill=True), column.index)


def in_order(column: pd.Series, levels: Sequence[str]) -> pd.Series:
    """An ordinal column whose answers run from the first of `levels` to the last."""
    labels = as_nominal(column).cat.rename_categories(str)
    levels = list(dict.fromkeys(map(str, levels)))
    if unplaced := [level for level in labels.cat.categories if level not in levels]:
        raise DataError(
            f"The order given for column '{column.name}' lacks its answer '{unplaced[0]}'. "
            "List every answer, or read that one as missing."
        )
    return labels.cat.set_categories(levels, ordered=True)


def _one_spelling(levels: pd.Series, counts: Ints) -> pd.Series:
    """Agree, agree and 'Agree.' are one level, under the most frequent of these. AA and Aa are two."""
    written = levels.map(lambda level: " ".join(str(level).split()) or None).dropna()
    plain = written.map(lambda level: unicodedata.normalize("NFKC", level).rstrip("."))
    same = plain.map(lambda level: level if re.fullmatch(r"(?i)((\w)\2)+", level) else level.casefold())
    by_frequency = written.sort_values().sort_index(key=lambda at: -counts[at], kind="stable")
    return by_frequency.groupby(same).transform("first").reindex(levels.index)
