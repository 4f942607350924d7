"""A network's arrows in words and in numbers. An arrow is prediction, not cause."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from adefgm.background import ARROW_COLUMNS
from adefgm.errors import DataError
from adefgm.explore.portfolio import RANGE
from adefgm.results import Result
from adefgm.table.timeline import run_lengths

N_BINS = 10


@dataclass(frozen=True, eq=False)
class ArrowView:
    arrow: pd.Series
    """Its row of `arrows()`."""
    sentence: str
    points: pd.DataFrame
    """`source` is the earlier value, and `target` the later one less what the rest of the past predicts."""
    curve: pd.DataFrame
    """For rows with like values of `source`: the `mean` of `target`, and as `low` and `high` its 10% and 90%
    points. For a target that is a category, the share of each level instead."""

    def __repr__(self) -> str:
        return f"<ArrowView: {self.sentence}>"


def arrow_table(network: Result) -> pd.DataFrame:
    arrows = None if network.background is None else network.background.arrows
    return (
        pd.DataFrame(columns=list(ARROW_COLUMNS)).astype(ARROW_COLUMNS) if arrows is None else arrows.copy()
    )


def strongest_lead(network: Result) -> str:
    """One sentence for a headline."""
    if network.background is None or network.background.arrows is None:
        return "No leads were looked for, since the rows are not in time order or too few follow one another."
    arrows = arrow_table(network).query("source != target")
    if arrows.empty:
        return "No variable's past helps to predict another."
    return f"The {'only' if len(arrows) == 1 else 'strongest'} lead: {_in_words(arrows.iloc[0])}."


def inspect_arrow(network: Result, source: str, target: str, lag: int | None = None) -> ArrowView:
    """Without a `lag`, the strongest arrow from `source` to `target`."""
    arrows, background = arrow_table(network), network.background
    arrows = arrows[(arrows["source"] == source) & (arrows["target"] == target)]
    arrows = arrows if lag is None else arrows[arrows["lag"] == lag]
    if arrows.empty or background is None:
        raise DataError(f"There is no such arrow from {source!r} to {target!r}. Choose one from arrows().")
    arrow, table, memory = arrows.iloc[0], background.table, background.memory
    later = table[target]
    if target in background.names and later.dtype == float:
        s = background.names.index(target)
        rest = np.array(background.expected(table)[:, s])
        if memory:
            # The components and the calendar come after the variables' own series.
            variables = np.append(memory.series.variables, -1)[
                memory.sources.clip(max=len(memory.series.variables))
            ]
            own = (variables == network.names.index(source)) & (memory.lags == arrow["lag"])
            own &= memory.targets == network.names.index(target)
            rest -= memory.terms(background.series(table), table.index, own)[0].sum(axis=0)
        shift = background.units.spread[s] * (rest - np.nanmean(rest))
        later = later / np.exp(shift) if background.units.logged[s] else later - shift
    points = pd.DataFrame(
        {"source": table[source].shift(arrow["lag"]).array, "target": later.array}, table.index
    )
    points = points[run_lengths(table.index) >= arrow["lag"]].dropna()
    sentence = f"Given the rest of the past, {_in_words(arrow)}. That is prediction, and need not be cause."
    return ArrowView(arrow, sentence, points, _binned(points))


def _in_words(arrow: pd.Series) -> str:
    source, target = arrow["source"], arrow["target"]
    if arrow["shape"] == "spread":
        claim = f"{source} predicts how widely {target} swings"
    elif arrow["sign"]:
        claim = f"a higher {source} predicts a {'higher' if arrow['sign'] > 0 else 'lower'} {target}"
    else:
        claim = f"{source} predicts {target}{' along a curve' * (arrow['shape'] == 'curve')}"
    later = "one row" if arrow["lag"] == 1 else f"{arrow['lag']} rows"
    return f"{claim} {later} later (effect {arrow['effect']:.2f})"


def _binned(points: pd.DataFrame) -> pd.DataFrame:
    source, target = (points[name].reset_index(drop=True) for name in points)
    if source.dtype == float and source.nunique() > N_BINS:
        source = source.groupby(pd.qcut(source, N_BINS, duplicates="drop")).transform("median")
    if target.dtype == "category":
        return (
            pd.crosstab(source, target, normalize="index")
            .rename_axis(index="source", columns=None)
            .reset_index()
        )
    rows = target.groupby(source)
    curve = pd.DataFrame(
        {"mean": rows.mean(), "low": rows.quantile(RANGE[0]), "high": rows.quantile(RANGE[1])}
    )
    return curve.rename_axis("source").reset_index()
