"""Did the network change? Two tables, periods or groups, with the background told apart from the links."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtr

from adefgm.additive.estimators import AdditiveEstimator
from adefgm.arrays import Floats
from adefgm.background.adjustment import orthonormal_terms
from adefgm.background.totals import find_totals
from adefgm.errors import DataError
from adefgm.progress import Progress, silent, stage
from adefgm.ranks import normal_scores
from adefgm.selection.differences import pair_differences
from adefgm.selection.problem import background_of, pose
from adefgm.selection.refitting import for_columns
from adefgm.selection.splits import FEWEST_ROWS, Period, by_group, by_period, varying
from adefgm.settings import Settings
from adefgm.table.checking import as_frame, check_names, left_out_notes, list_names, screen_table
from adefgm.table.rows import as_numbers

if TYPE_CHECKING:
    import plotly.graph_objects as go

LEVEL = 0.05
N_BATCHES = 10


@dataclass(frozen=True, eq=False, repr=False)
class NetworkComparison:
    p_value: float
    """Of the hypothesis that every link is the same in both samples."""
    names: tuple[str, ...]
    titles: tuple[str, str]
    n_rows: tuple[int, int]
    background: pd.DataFrame
    """first, second and p_value of the volatility and of the share of variance due to any factors."""
    notes: tuple[str, ...]
    _pairs: pd.DataFrame = field(repr=False)

    def edges(self) -> pd.DataFrame:
        """Every pair, the most clearly changed first, with a `p_value` that is corrected for their number.

        `first` and `second` are the partial correlations of the pair's most changed `term`: its line, a curve
        or a category. `linked` says whether the pair is a link in both samples taken together.
        """
        return self._pairs.copy()

    def changed(self) -> pd.DataFrame:
        """The rows of `edges()` with a p-value of at most 5%."""
        return self._pairs[self._pairs["p_value"] <= LEVEL].copy()

    @property
    def verdict(self) -> str:
        """The first part of `sentence`."""
        p = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"
        return (
            f"The links differ{'' if self.p_value <= LEVEL else ' no more than chance would explain'} ({p})."
        )

    @property
    def sentence(self) -> str:
        return " ".join(filter(None, [self.verdict, self._on_pairs(), self._on_background()]))

    def _on_pairs(self) -> str:
        count, top = len(self.changed()), self._pairs.iloc[0]
        if self.p_value > LEVEL:
            return ""
        if not count:
            return "The change is spread over many pairs, and no single one is certain."
        opening = "One pair stands out:" if count == 1 else f"{count:,} pairs stand out, above all"
        term = "" if top["term"] == "line" else f" in a {top['term']}'s term"
        pair = f"{top['source']} and {top['target']}"
        return f"{opening} {pair}, from {top['first']:.2f} to {top['second']:.2f}{term}."

    def _on_background(self) -> str:
        clear, found = self.background[self.background["p_value"] <= LEVEL], []
        if "volatility" in clear.index:
            found.append(
                f"the variables vary {clear['second']['volatility']:.2f} times as much in {self.titles[1]}"
            )
        if "factor_share" in clear.index:
            before, after = clear.loc["factor_share", ["first", "second"]]
            found.append(f"the variance due to common factors goes from {before:.0%} to {after:.0%}")
        return f"Apart from the links, {', and '.join(found)}." if found else ""

    def plot(self) -> "go.Figure":
        """The pairs that differ most, with their partial correlation in each sample."""
        from adefgm.plots.what_if import differences_figure

        return differences_figure(self)

    def __repr__(self) -> str:
        return f"<NetworkComparison of {self.n_rows[0]:,} and {self.n_rows[1]:,} rows. {self.sentence}>"


def compare(
    first: pd.DataFrame | Floats,
    second: pd.DataFrame | Floats | None = None,
    seed: int = 0,
    *,
    periods: Sequence[Period] | None = None,
    by: Hashable | None = None,
    groups: Sequence[object] | None = None,
    adjust_for: Collection[str] = (),
    kinds: Mapping[str, str] | Collection[tuple[str, str]] = (),
    background: str | Collection[str] = "auto",
    progress: Progress = silent,
) -> NetworkComparison:
    """Test whether two independent samples have the same links.

    Give two tables, or one with two `periods`, or one with the column `by` and, if that has more than two
    values, the two `groups`. The other options are those of `fit`.
    """
    settings = Settings(seed=seed, adjust_for=adjust_for, kinds=kinds, background=background)
    if sum(given is not None for given in (second, periods, by)) != 1 or (by is None and groups is not None):
        raise DataError("Give two tables, or one table with either two periods or a column to group by.")
    table = as_frame(first)
    if second is not None:
        samples = {"the first table": table, "the second table": as_frame(second)}
    elif periods is not None:
        samples = by_period(table, periods)
    else:
        samples = by_group(table, by, groups)
        settings = replace(settings, adjust_for=[name for name in settings.adjust_for if name != str(by)])
    tables, notes = _on_shared_columns(samples, settings)
    pairs, p_value, names, sizes, shifts = _test(tables, settings, progress)
    pairs[["source", "target"]] = np.array(names)[pairs[["source", "target"]]]
    one, other = samples
    return NetworkComparison(p_value, names, (one, other), sizes, shifts, notes, pairs)


def _on_shared_columns(
    samples: Mapping[str, pd.DataFrame], settings: Settings
) -> tuple[list[pd.DataFrame], tuple[str, ...]]:
    """The samples checked together, so that each column has one kind and one set of levels."""
    tables = [table.rename(columns=str) for table in samples.values()]
    for title, table in zip(samples, tables, strict=True):
        check_names(table.columns)
        if len(table) < FEWEST_ROWS:
            raise DataError(
                f"A comparison needs {FEWEST_ROWS} rows in each sample, and {title} has {len(table)}."
            )
    if len(lone := tables[0].columns.symmetric_difference(tables[1].columns)):
        raise DataError(f"Only one of the tables has {list_names(lone)}. Give both the same columns.")
    usable = pd.concat([varying(table) for table in tables], axis=1).all(axis=1)
    unusable = usable.index[~usable].difference(list(settings.adjust_for))
    both = pd.concat(tables, ignore_index=True).drop(columns=unusable)
    both, left_out = screen_table(both, dict(for_columns(settings, both.columns).kinds), settings.adjust_for)
    totals = find_totals(both.drop(columns=list(settings.adjust_for)))
    both, n_first = both.drop(columns=list(totals)), len(tables[0])
    left_out |= totals | dict.fromkeys(unusable, "empty or constant in one of the samples")
    first, second = both[both.index < n_first], both[both.index >= n_first]
    checked = [
        first.set_axis(tables[0].index[first.index]),
        second.set_axis(tables[1].index[second.index - n_first]),
    ]
    return checked, tuple(left_out_notes(left_out))


def _test(
    tables: list[pd.DataFrame], settings: Settings, progress: Progress
) -> tuple[pd.DataFrame, float, tuple[str, ...], tuple[int, int], pd.DataFrame]:
    """Take the background out, and compare what is left.

    Each sample has its own margins, memory and response to the factors. What the factors are, and which rows
    are wild, is decided for both at once, since two noisy answers would look like a difference.
    """
    held = list(settings.adjust_for)
    apart = [_without_past(table, settings) for table in tables]
    scored, surprises, straight, timed = zip(*apart, strict=True)
    n_first, pooled = len(scored[0]), pd.concat(scored, ignore_index=True)
    halves = slice(0, n_first), slice(n_first, len(pooled))
    variables, settings = pooled.drop(columns=held), replace(settings, adjust_for=())
    background = background_of(variables, settings)[0]
    rows, layers = background.remove(variables), background.split(variables)
    rows = replace(
        rows, straight=rows.straight | variables.columns.isin([*straight[0], *straight[1]]), timed=any(timed)
    )
    problem = pose(rows, settings, stage(progress, 0.2, 0.9))
    assert problem.evidence is not None and isinstance(problem.estimator, AdditiveEstimator)

    values, ordered, shares = rows.values.copy(), np.flatnonzero(~rows.nominal), []
    ranked = ordered[background.smooth & ~rows.straight[ordered]]
    for some in halves:
        if background.factors:
            whole = background.units.forward(as_numbers(variables[list(background.names)]))[some]
            whole -= layers.expected[some]
            left = _less_factors(whole, layers.factors[some], layers.scale[some].mean(axis=1))
            values[some, ordered] = left / (layers.drift * layers.scale)[some]
            shares.append(_factor_share(whole, left))
        values[some, ranked] = normal_scores(values[some, ranked])
    parts = [(some, orthonormal_terms(pooled[held].iloc[some]), layers.factors.shape[1]) for some in halves]
    basis = problem.estimator.encoding.given_basis
    pairs, p_value = pair_differences(
        replace(rows, values=values), parts, problem.evidence.graph, basis, settings.seed
    )

    shifts = {"factor_share": _shift(*shares)} if shares else {}
    if len(ordered):
        sizes = [np.abs(own - np.nanmean(own, axis=0)) for own in surprises]
        usual = np.nanmean(np.vstack(sizes), axis=0).clip(1e-300)
        sizes = [_row_means(own / usual) for own in sizes]
        shifts["volatility"] = _shift(*(own / np.nanmean(sizes[0]) for own in sizes))
    table = pd.DataFrame.from_dict(shifts, "index", columns=["first", "second", "p_value"])
    return pairs, p_value, rows.names, (n_first, len(pooled) - n_first), table


def _without_past(table: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, Floats, list[str], bool]:
    """One sample less its memory and adjusting columns: as scores, and in its own units.

    Also names the columns of few values that this changed, and says whether the rows run in time.
    """
    background, table = background_of(table, settings)
    names, layers = np.array(background.names), background.split(table)
    values = as_numbers(table[names])
    left = background.units.forward(values) - layers.expected
    straight = ~background.smooth & np.nan_to_num(layers.expected).any(axis=0)
    left[:, background.smooth] = normal_scores(left[:, background.smooth])
    changed = background.smooth | straight
    scored = table.assign(**dict(zip(names[changed], left.T[changed], strict=True)))
    timed = background.timed or isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex)
    return scored, values - background.units.back(layers.expected), names[straight].tolist(), timed


def _less_factors(values: Floats, factors: Floats, scales: Floats) -> Floats:
    design = np.column_stack([factors, np.ones(len(factors))])
    weighted = design / np.square(scales)[:, None]
    seen = ~np.isnan(values)
    grams = np.einsum("np,nk,nl->pkl", seen, weighted, design, optimize=True) + 1e-9 * np.eye(design.shape[1])
    return (
        values - design @ np.linalg.solve(grams, (np.nan_to_num(values).T @ weighted)[:, :, None])[:, :, 0].T
    )


def _factor_share(whole: Floats, left: Floats) -> Floats:
    """For each row, its influence on the mean share of variance that the factors explain, plus that share."""
    whole, left = (np.square(own - np.nanmean(own, axis=0)) for own in (whole, left))
    total = np.nanmean(whole, axis=0).clip(1e-12)
    kept = np.nanmean(left, axis=0) / total
    return 1 - kept.mean() + _row_means((kept * whole - left) / total)


def _row_means(values: Floats) -> Floats:
    return pd.DataFrame(values).mean(axis=1).to_numpy()


def _shift(first: Floats, second: Floats) -> tuple[float, float, float]:
    """Two means and the p-value of their difference, from batches of consecutive rows."""
    series = [own[~np.isnan(own)] for own in (first, second)]
    batches = [[part.mean() for part in np.array_split(own, min(N_BATCHES, len(own)))] for own in series]
    error = np.sqrt(sum(np.var(own, ddof=1) / len(own) for own in batches)) + 1e-12
    before, after = (float(own.mean()) for own in series)
    return before, after, float(2 * stdtr(N_BATCHES - 1, -abs(after - before) / error))
