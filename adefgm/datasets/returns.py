"""Telling prices and levels from other numbers, and differencing them."""

import numpy as np
import pandas as pd

from adefgm.datasets.dates import show_date
from adefgm.datasets.options import KINDS, Question
from adefgm.errors import DataError
from adefgm.table.checking import list_names
from adefgm.table.kinds import repeating_ids

_SPLIT_RATIOS = np.array([2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 40, 50])
_MOST_JUMPS_NAMED = 8


def guess_kind(values: pd.DataFrame) -> str:
    """Prices and levels move by small steps, and prices stay above zero. Returns are small, around zero."""
    dated, numbers = values.index.dtype.kind == "M", values.select_dtypes(float).iloc[:, :200]
    sample = numbers.where(numbers.abs() < 1e100).dropna(how="all")
    sample = sample.loc[:, sample.nunique() > min(11, len(sample) / 2)]  # Ratings are never prices.
    is_panel = values.index.duplicated().mean() > 0.25 or repeating_ids(values)
    if is_panel or 2 * sample.shape[1] <= values.iloc[:, :200].shape[1]:
        return "observations"
    positive = sample.where(sample > 0)
    # One price of 0 is a slip, but a series that walks down to 0 is no price.
    walks_to_zero = (positive.min() < 5 * sample.diff().abs().mean()) & (sample.min() <= 0)
    if dated and _steps(sample)[1] < 0.4 and (walks_to_zero | (sample.max() <= 0)).any():
        return "levels"
    step, ratio = _steps(np.log(positive))
    if ((sample < 0).sum() / sample.count()).median() < 0.05 and step < 0.15:
        # The steps of a walk shrink beside its spread as it goes on. Those of a sensor's readings do not.
        if dated and ratio < min(0.9, walk := 8 / len(sample) ** 0.5):
            return "prices"
        could_walk = 0 < ratio < 0.3 and len(sample) >= 30 and (values.dtypes == "float64").all()
        if ratio < min(1.1 + 10 / len(sample), walk) if dated else could_walk:
            doubt = "These could be prices" + ("" if dated else " (oldest first)")
            raise Question(f"{doubt}, or observations to use as they stand. Say which.", "kind", KINDS)
    centred = (sample.mean().abs() / sample.std()).median() < 0.5
    return "returns" if dated and centred and sample.abs().median().median() < 0.1 else "observations"


def _steps(table: pd.DataFrame) -> tuple[float, float]:
    """The median step between rows, and its ratio to the spread, which is near 1.4 for independent rows."""
    step = table.ffill().diff().where(table.notna()).abs().median()
    return step.median(), (step / (table - table.median()).abs().median()).median()


def log_returns(prices: pd.DataFrame, weekly: bool = False) -> tuple[pd.DataFrame, list[str]]:
    """Return log(price / previous price) on one calendar, with notes on what deserves a look.

    Prices, oldest first, are aligned before they are differenced, so each row covers the same interval
    in every column. Nothing is filled in: a missing price leaves missing returns.
    """
    for row, column in np.argwhere((prices <= 0) | np.isinf(prices))[:1]:
        raise DataError(
            f"Column '{prices.columns[column]}' has the price {prices.iloc[row, column]:g} "
            f"({show_date(prices.index[row])}), but prices are finite and above zero. "
            "Correct it, leave the column out, or read the table as levels."
        )
    notes = _jump_notes(prices)
    if weekly:
        prices = prices.resample("W-FRI").last()
    table, calendar_notes = changes(np.log(prices))
    return table, notes + calendar_notes


def changes(levels: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Each row less the one before, among the dates that the series share."""
    notes, priced = [], levels.notna()
    listed = priced.cummax() & priced[::-1].cummax()[::-1]  # from each series' first value to its last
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
            shown = [f"{name} ({show_date(edge)})" for name, edge in partial.idxmax().items()]
            notes.append(f"{word}: {list_names(shown, quote='')}. The other series keep their whole history.")
    return levels[shared].diff().iloc[1:], notes


def _jump_notes(prices: pd.DataFrame) -> list[str]:
    steps = np.log(prices).ffill().diff().to_numpy()
    rows, columns = np.nonzero(np.abs(steps) > np.log(1.9))
    sizes = np.abs(steps[rows, columns])
    hundredfold = sizes > np.log(70)
    split = (np.abs(sizes[:, None] - np.log(_SPLIT_RATIOS)) < 0.04).any(axis=1)
    suspects = np.flatnonzero(hundredfold | split)
    notes = [
        f"{prices.columns[columns[at]]} {'rises' if steps[rows[at], columns[at]] > 0 else 'falls'} "
        f"{np.exp(sizes[at]):.0f}-fold ({show_date(prices.index[rows[at]])}): "
        + ("pence and pounds may be mixed." if hundredfold[at] else "perhaps a split that was not applied.")
        for at in suspects[np.argsort(-sizes[suspects], kind="stable")][:_MOST_JUMPS_NAMED]
    ]
    if notes:
        count = f"{len(suspects):,} such jump{'s are' if len(suspects) > 1 else ' is'}"
        notes.append(f"{count} kept. Jumps distort Pearson correlations, and ranks far less.")
    return notes
