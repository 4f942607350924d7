"""From prices to log returns, for files and Yahoo alike."""

import numpy as np
import pandas as pd

from adefgm.datasets.dates import show_date
from adefgm.errors import DataError
from adefgm.table.checking import MIN_ROWS, find_twins
from adefgm.table.rows import as_numbers

_SPLIT_RATIOS = np.array([2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 40, 50])
_MOST_JUMPS_NAMED = 8


def log_returns(prices: pd.DataFrame, weekly: bool = False) -> tuple[pd.DataFrame, list[str]]:
    """Return log(price / previous price) on one calendar, with notes on what deserves a look.

    Prices, oldest first, are aligned before they are differenced, so each row covers the same interval
    in every column. Nothing is filled in: a missing price leaves missing returns.
    """
    _refuse_impossible(prices)
    notes = _jump_notes(prices)
    if weekly:
        prices = prices.resample("W-FRI").last()
    table, calendar_notes = changes(np.log(prices))
    return table, notes + calendar_notes


def changes(levels: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Each row less the one before, among the dates that the series share."""
    notes, priced = [], levels.notna()
    listed = priced.cummax() & priced[::-1].cummax()[::-1]
    shared = 2 * priced.sum(axis=1) > listed.sum(axis=1)
    if isinstance(levels.index, pd.DatetimeIndex):  # Stocks among coins would otherwise lose every Monday.
        days = levels.index.day_of_week
        trades, could = priced.groupby(days).sum(), listed.groupby(days).sum()
        closed = ((trades == 0) & (could > 2)).loc[:, (trades > 0).sum() >= 5].any(axis=1)
        shared &= ~closed[days].to_numpy()
    if n_skipped := int((~shared & priced.any(axis=1)).sum()):
        notes.append(
            f"Skipped {n_skipped:,} of the dates, on which a market was closed or half of the series had no "
            "value; the next change spans the gap for all of them."
        )
    priced = priced[shared]
    for word, in_order in (("Starting late", priced), ("Ending early", priced[::-1])):
        partial = in_order.loc[:, in_order.any() & ~in_order.head(1).any()]
        if partial.shape[1]:
            shown = [f"{name} ({_when(edge)})" for name, edge in partial.iloc[:, :5].idxmax().items()]
            more = f" and {partial.shape[1] - 5:,} more" if partial.shape[1] > 5 else ""
            notes.append(f"{word}: {', '.join(shown)}{more}. The other series keep their whole history.")
    return levels[shared].diff().iloc[1:], notes


def unusable_columns(table: pd.DataFrame) -> dict[str, str]:
    """The columns that no estimator could use, each with the reason."""
    if len(table) < MIN_ROWS:
        return {}  # The fault is the table's, not any column's.
    table = pd.DataFrame(as_numbers(table), columns=table.columns)
    counts, constant = table.count(), table.min() == table.max()
    reasons = dict.fromkeys(table.columns[constant], "it is constant")
    reasons |= dict.fromkeys(table.columns[counts < MIN_ROWS], f"it has fewer than {MIN_ROWS} values")
    reasons |= dict.fromkeys(table.columns[counts == 0], "it is empty")
    twins = find_twins(table.to_numpy(), table.columns)
    return {name: f"it repeats '{first}'" for name, first in twins.items()} | reasons


def _refuse_impossible(prices: pd.DataFrame) -> None:
    values = prices.to_numpy()
    rows, columns = np.nonzero((values <= 0) | np.isinf(values))
    if len(rows):
        row, column = rows[0], columns[0]
        raise DataError(
            f"Column '{prices.columns[column]}' has the price {values[row, column]:g} "
            f"({_when(prices.index[row])}), but prices are finite and above zero. "
            "Correct it, leave the column out, or read the table as levels."
        )


def _jump_notes(prices: pd.DataFrame) -> list[str]:
    steps = np.log(prices).ffill().diff().to_numpy()
    rows, columns = np.nonzero(np.abs(steps) > np.log(1.9))
    sizes = np.abs(steps[rows, columns])
    hundredfold = sizes > np.log(70)
    split = (np.abs(sizes[:, None] - np.log(_SPLIT_RATIOS)) < 0.04).any(axis=1)
    suspects = np.flatnonzero(hundredfold | split)
    notes = [
        f"{prices.columns[columns[at]]} {'rises' if steps[rows[at], columns[at]] > 0 else 'falls'} "
        f"{np.exp(sizes[at]):.0f}-fold ({_when(prices.index[rows[at]])}): "
        + ("pence and pounds may be mixed." if hundredfold[at] else "perhaps a split that was not applied.")
        for at in suspects[np.argsort(-sizes[suspects], kind="stable")][:_MOST_JUMPS_NAMED]
    ]
    if len(suspects) > _MOST_JUMPS_NAMED:
        notes.append(f"There are {len(suspects) - _MOST_JUMPS_NAMED:,} more such jumps.")
    if notes:
        notes.append("Jumps are kept as they are. They distort Pearson correlations, and ranks far less.")
    return notes


def _when(label: pd.Timestamp | int) -> str:
    return show_date(label) if isinstance(label, pd.Timestamp) else f"data row {label + 1}"
