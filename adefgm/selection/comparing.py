"""Did the network change? Two tables, periods or groups, with the background told apart from the links."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.special import stdtr

from adefgm.additive.estimators import AdditiveEstimator
from adefgm.arrays import Bools, Floats
from adefgm.background import Background
from adefgm.background.adjustment import orthonormal_terms
from adefgm.background.common import regress
from adefgm.background.totals import find_totals
from adefgm.bases.axes import rank_axis
from adefgm.errors import DataError
from adefgm.progress import Progress, silent, stage
from adefgm.ranks import normal_scores
from adefgm.selection.differences import pair_differences
from adefgm.selection.problem import background_of, level_of, pose
from adefgm.selection.refitting import for_columns
from adefgm.selection.splits import FEWEST_ROWS, Period, by_group, by_period, varying
from adefgm.settings import Settings
from adefgm.table.arranging import arranged
from adefgm.table.checking import as_frame, check_names, left_out_notes, list_names, screen_table
from adefgm.table.rows import Rows, as_numbers, is_nominal

if TYPE_CHECKING:
    import plotly.graph_objects as go

LEVEL = 0.05
N_BATCHES = 10


@dataclass(frozen=True, eq=False, repr=False)
class NetworkComparison:
    p_value: float
    """Of the hypothesis that every link is the same in both samples."""
    names: tuple[str, ...]
    titles: tuple[str, ...]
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
    def findings(self) -> list[str]:
        """The sentences of `sentence`, the most important first."""
        p = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"
        shifts = self._background_shifts()
        if self.p_value > LEVEL:
            opening = [f"What changes is the background: {shifts}."] if shifts else []
            return [*opening, f"The links differ no more than chance would explain ({p})."]
        closing = [f"Apart from the links, {shifts}."] if shifts else []
        return [f"The links differ ({p}).", self._on_pairs(), *closing]

    @property
    def sentence(self) -> str:
        return " ".join(self.findings)

    def _on_pairs(self) -> str:
        count, top = len(self.changed()), self._pairs.iloc[0]
        if not count:
            return "The change is spread over many pairs, and no single one is certain."
        opening = "One pair stands out:" if count == 1 else f"{count:,} pairs stand out, above all"
        term = "" if top["term"] == "line" else f" in a {top['term']}'s term"
        pair = f"{top['source']} and {top['target']}"
        return f"{opening} {pair}, from {top['first']:.2f} to {top['second']:.2f}{term}."

    def _background_shifts(self) -> str:
        wordings = {
            "volatility": "volatility is {second:.2f} times as high for {title}",
            "factor_share": "the common factors' share of the variance goes from {first:.0%} to {second:.0%}",
        }
        clear = self.background[self.background["p_value"] <= LEVEL].iterrows()
        return ", and ".join(wordings[name].format(**row, title=self.titles[1]) for name, row in clear)

    def plot(self) -> "go.Figure":
        """The pairs that differ most, with their partial correlation in each sample."""
        from adefgm.plots.effects import differences_figure

        return differences_figure(self.edges(), self.titles, LEVEL)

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
    subject: str | bool | None = None,
    time: str | bool | None = None,
    progress: Progress = silent,
) -> NetworkComparison:
    """Test whether two independent samples have the same links.

    Give two tables, or one with two `periods`, or one with the column `by` and, if that has more than two
    values, the two `groups`. The other options are those of `fit`.
    """
    settings = Settings(
        seed=seed, adjust_for=adjust_for, kinds=kinds, background=background, subject=subject, time=time
    )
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
    for title, sample in samples.items():
        samples[title], found, _ = arranged(sample, settings)
    settings = found
    tables, notes = _on_shared_columns(samples, settings)
    backgrounds = [level_of(table, settings) for table in tables]
    if backgrounds[0].timed != backgrounds[1].timed and settings.time is None:
        backgrounds = [level_of(table, replace(settings, time=True)) for table in tables]
    shifts = {"volatility": _volatility_shift(backgrounds)} if backgrounds[0].names else {}

    # The factors and the wild rows are found in both samples at once, since two noisy answers would look
    # like a difference. So is the graph.
    pooled, straight = _pooled_surprises(backgrounds)
    settings = replace(settings, adjust_for=(), time=False)
    shared = background_of(pooled, settings)
    rows = shared.remove(pooled)
    rows = replace(rows, straight=rows.straight | straight)
    problem = pose(rows, settings, stage(progress, 0.2, 0.9))
    assert problem.evidence is not None and isinstance(problem.estimator, AdditiveEstimator)

    apart, factor_shares = _taken_apart(rows, pooled, shared, backgrounds)
    if factor_shares:
        shifts["factor_share"] = _shift(*factor_shares)
    basis = problem.estimator.encoding.basis
    pairs, p_value = pair_differences(apart, problem.evidence.graph, basis, seed)
    shifted = pd.DataFrame.from_dict(shifts, "index", columns=["first", "second", "p_value"])
    sizes = len(apart[0]), len(apart[1])
    return NetworkComparison(p_value, rows.names, tuple(samples), sizes, shifted, notes, pairs)


def _on_shared_columns(
    samples: Mapping[str, pd.DataFrame], settings: Settings
) -> tuple[list[pd.DataFrame], tuple[str, ...]]:
    """The samples checked together, so that each column has one kind and one set of levels."""
    tables = [table.rename(columns=str) for table in samples.values()]
    for title, table in zip(samples, tables, strict=True):
        check_names(table.columns)
        if len(table) < FEWEST_ROWS:
            raise DataError(f"Each sample needs {FEWEST_ROWS} rows, and {title} has {len(table)}.")
    if len(lone := tables[0].columns.symmetric_difference(tables[1].columns)):
        raise DataError(f"Only one of the tables has {list_names(lone)}. Give both the same columns.")
    usable = pd.concat([varying(table) for table in tables], axis=1).all(axis=1)
    unusable = usable.index[~usable].difference(list(settings.adjust_for))
    both = pd.concat(tables, ignore_index=True).drop(columns=unusable)
    both, left_out = screen_table(both, dict(for_columns(settings, both.columns).kinds), settings.adjust_for)
    totals = find_totals(both.drop(columns=list(settings.adjust_for)))
    both, n_first = both.drop(columns=list(totals)), len(tables[0])
    left_out |= totals | dict.fromkeys(unusable, "empty or constant in one of the samples")
    in_first = both.index < n_first
    for name, column in both.drop(columns=list(settings.adjust_for)).items():
        parts = column[in_first].dropna(), column[~in_first].dropna()
        if is_nominal(column.dtype):
            # Nothing can be compared at a level that one sample lacks.
            both[name] = column.cat.remove_categories(list(set(parts[0]) ^ set(parts[1])))
            if both[name].nunique() < 2:
                both, left_out[name] = both.drop(columns=name), "the samples do not share two of its levels"
        elif column.dtype == float and any(len(rank_axis(own.to_numpy()).atoms) for own in parts):
            # Ties keep a column from being ranked within each sample, and its outliers would then decide.
            both[name] = normal_scores(column.to_numpy()[:, None])[:, 0]
    if both.shape[1] - len(settings.adjust_for) < 2:
        raise DataError(" ".join(["Fewer than 2 columns can be compared.", *left_out_notes(left_out)]))
    first, second = both[in_first], both[~in_first]
    first.index, second.index = tables[0].index[first.index], tables[1].index[second.index - n_first]
    return [first, second], tuple(left_out_notes(left_out))


def _pooled_surprises(backgrounds: list[Background]) -> tuple[pd.DataFrame, Bools]:
    """Both samples in one table, each less its own memory, adjusting columns and marginal distributions.

    Also marks the columns whose links may only be straight: those of few values that had something removed.
    """
    names = np.array(backgrounds[0].names)
    expected = [found.split(found.table).expected for found in backgrounds]
    smooth = backgrounds[0].smooth & backgrounds[1].smooth
    straight = ~smooth & np.nan_to_num(np.vstack(expected)).any(axis=0)
    tables = []
    for found, foretold in zip(backgrounds, expected, strict=True):
        surprises = found.units.forward(as_numbers(found.table[names])) - foretold
        surprises[:, smooth] = normal_scores(surprises[:, smooth])
        changed = dict(zip(names[smooth | straight], surprises.T[smooth | straight], strict=True))
        variables = found.table.drop(columns=list(found.adjust_for)).reset_index(drop=True)
        tables.append(pd.DataFrame(dict(variables) | changed))
    pooled = pd.concat(tables, ignore_index=True)
    return pooled, pooled.columns.isin(names[straight])


def _taken_apart(
    rows: Rows, pooled: pd.DataFrame, shared: Background, backgrounds: list[Background]
) -> tuple[list[Rows], list[Floats]]:
    """Each sample's part of the pooled `rows`, and its `_factor_share` if there are factors.

    The shared factors are then taken out again, with the sample's own loadings.
    """
    layers, samples, shares = shared.split(pooled), [], []
    moves = shared.units.forward(as_numbers(pooled[list(shared.names)])) - layers.expected
    parts = np.split(np.arange(len(rows)), [len(backgrounds[0].table)])
    for own, found in zip(parts, backgrounds, strict=True):
        sample = rows.take(own)
        adjusting = orthonormal_terms(found.table[list(found.adjust_for)])
        terms = [each for each in (adjusting, sample.covariates) if each is not None]
        covariates = orth(np.hstack(terms)) * len(own) ** 0.5 if terms else None
        sample = replace(
            sample,
            index=found.table.index,
            timed=found.timed,
            alike=found.alike,
            covariates=covariates,
        )
        if shared.factors:
            design = np.column_stack([layers.factors[own], np.ones(len(own))])
            left = moves[own] - design @ regress(moves[own], design, layers.scale[own].mean(axis=1) ** -2).T
            replaced = np.flatnonzero(shared.ordered)[shared.replaced]
            sample.values[:, replaced] = (left / (layers.drift * layers.scale)[own])[:, shared.replaced]
            shares.append(_factor_share(moves[own], left))
        samples.append(sample.take(found.kept))
    return samples, shares


def _volatility_shift(backgrounds: list[Background]) -> tuple[float, float, float]:
    """Of the mean absolute surprise, with every column counting alike and the first sample's as 1."""
    sizes = []
    for found in backgrounds:
        expected = found.units.back(found.split(found.table).expected)
        surprises = as_numbers(found.table[list(found.names)]) - expected
        sizes.append(np.abs(surprises - np.nanmean(surprises, axis=0)))
    usual = np.nanmean(np.vstack(sizes), axis=0).clip(1e-300)
    first, second = (_row_means(own / usual) for own in sizes)
    return _shift(first / np.nanmean(first), second / np.nanmean(first))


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
