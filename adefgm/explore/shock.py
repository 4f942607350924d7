"""What the other variables do when some are held fixed: by the fitted model, and on the most similar rows.

This is association, not cause: it describes the occasions on which the held values occur.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from adefgm.errors import DataError
from adefgm.explore.draws import MAX_CELLS, draw_outcomes, source_of
from adefgm.explore.given import ENOUGH_ROWS, meeting_baskets, nearest_rows, with_baskets
from adefgm.explore.portfolio import RANGE, Portfolio, check_weights, portfolio_under
from adefgm.results import Result
from adefgm.sampling.sample import MIXED
from adefgm.table.checking import MIN_ROWS, AnyTable, as_frame, list_names, typed_like
from adefgm.table.rows import assigned

if TYPE_CHECKING:
    import plotly.graph_objects as go

N_DRAWS, N_QUICK_DRAWS = 1000, 4000
"""The number of draws when each needs a Gibbs chain, and when none does."""
FALSE_ALARM = 0.01
"""The chance that noise alone makes any of the shifts count as clear."""
SHORTEST_HISTORY = 60
"""With fewer rows up to `as_of`, the similar rows and the regression use the fitted ones."""
OTHER_UNITS = 20
"""A column whose typical size is this many times that of the fitted one, or as far below, has other units."""
TOTAL_ERROR = 0.02
"""The share of a total's standard deviation that rounding may leave unexplained by its parts."""


@dataclass(frozen=True, eq=False, repr=False)
class Shock:
    given: tuple[str, ...]
    usual: pd.DataFrame
    """The whole table or, as of a date, the model's rows for that time with nothing held."""
    draws: pd.DataFrame
    """Rows from the fitted model, with the given variables held."""
    unlinked: pd.DataFrame
    """The same rows without what the links carry."""
    similar: pd.DataFrame
    """The real rows nearest to the given values, nearest first."""
    history: pd.DataFrame
    """The real rows up to `as_of`, unless they are too few to learn from."""
    as_of: pd.Timestamp | None
    """The date of the last row that was taken into account."""
    extrapolated: tuple[str, ...]
    """The given variables that are held outside the range of the fitted rows, or at `unseen` levels."""
    unseen: tuple[str, ...]
    """The given categories, if no fitted row has their levels together."""
    n_scenarios: int
    """The number of different real rows that the draws were made from."""
    thin: bool
    """Whether those rows are few, and the sampler's chains did not leave them."""
    leverage: float
    """The variance of a fitted mean at the given values, as a share of one row's."""
    later: tuple[pd.DataFrame, ...] = ()
    """The rows after `draws`, step by step. Each continues the draw of the same number."""

    def __repr__(self) -> str:
        held = ", ".join(f"{name}={value_text(value)}" for name, value in self.values.items())
        when = "" if self.as_of is None else f", as of {self.as_of:%Y-%m-%d}"
        return f"<Shock {held}{when}{', extrapolated' * bool(self.extrapolated)}: {len(self.draws):,} draws>"

    @property
    def values(self) -> dict[str, Any]:
        return {name: self.draws[name].iloc[0] for name in self.given}

    @property
    def steps(self) -> tuple[pd.DataFrame, ...]:
        return self.draws, *self.later

    def path(self) -> pd.DataFrame:
        """variable, step, mean, and the 10% and 90% points as low and high. Step 0 is the shock's own row."""
        parts = []
        for step, rows in enumerate(self.steps):
            numbers = rows[self.steps[-1].select_dtypes("number").columns]
            low, high = numbers.quantile(list(RANGE)).to_numpy()
            parts.append(pd.DataFrame({"step": step, "mean": numbers.mean(), "low": low, "high": high}))
        return pd.concat(parts).loc[numbers.columns].rename_axis("variable").reset_index()

    @property
    def samples(self) -> dict[str, pd.DataFrame]:
        """The three kinds of row that are set side by side."""
        return {"usual": self.usual, "model": self.draws, "similar": self.similar}

    @property
    def titles(self) -> dict[str, str]:
        """What to call each of the `samples`."""
        rows = "days" if isinstance(self.history.index, pd.DatetimeIndex) else "rows"
        usual = f"All {rows}" if self.as_of is None else "Without the shock"
        return {"usual": usual, "model": "Model", "similar": f"{len(self.similar):,} most similar {rows}"}

    def converted(self, convert: Callable[[pd.DataFrame], pd.DataFrame]) -> "Shock":
        """The same shock in other units. `convert` is given the columns of numbers."""

        def changed(rows: pd.DataFrame) -> pd.DataFrame:
            labels = rows.select_dtypes("category")
            return assigned(convert(rows.drop(columns=labels.columns)), labels)[rows.columns]

        kinds = {
            kind: changed(getattr(self, kind))
            for kind in ("usual", "draws", "unlinked", "similar", "history")
        }
        return replace(self, later=tuple(map(changed, self.later)), **kinds)

    def effects(self) -> pd.DataFrame:
        """A row for each other variable, the largest effect first.

        `effect` is the shift of the mean in usual standard deviations, and `spread` the standard deviation
        over the usual one. Then come the mean and the 10% and 90% points of each kind of row, and the shift
        in the table's units, split into `through_market` (the whole background) and `through_links`.
        A category is described by the share of one `level`: the one that gains most.
        """
        free = self.draws.columns.drop(list(self.given))
        levels = {}
        for name, column in self.draws[free].select_dtypes("category").items():
            gains = column.value_counts(normalize=True) - self.usual[name].value_counts(normalize=True)
            levels[name] = gains.idxmax()

        def numbers(rows: pd.DataFrame) -> pd.DataFrame:
            shares = {name: rows[name].eq(level).where(rows[name].notna()) for name, level in levels.items()}
            return assigned(rows[free], shares).astype(float)

        draws, similar, usual, unlinked = map(numbers, (self.draws, self.similar, self.usual, self.unlinked))
        columns = {"effect": (draws.mean() - usual.mean()) / usual.std(), "spread": draws.std() / usual.std()}
        for kind, rows in (("model", draws), ("similar", similar), ("usual", usual)):
            low, high = rows.drop(columns=list(levels)).quantile(list(RANGE)).T.reindex(free).to_numpy().T
            columns |= {f"{kind}_mean": rows.mean(), f"{kind}_low": low, f"{kind}_high": high}
        columns["through_market"] = unlinked.mean() - usual.mean()
        columns["through_links"] = draws.mean() - unlinked.mean()
        table = pd.DataFrame(columns).rename_axis("variable")
        if levels:
            table["level"] = pd.Series(levels, dtype=object)
        # The 2-Wasserstein distance between normal laws, so that a change in spread alone counts too.
        size = np.hypot(table["effect"], (table["spread"] - 1).mask(free.isin(list(levels)), 0))
        return table.loc[size.sort_values(ascending=False).index]

    def largest(self, same_units: bool = False) -> pd.DataFrame:
        """`effects()` with `shifted` and `rescaled`: whether the mean and the spread clearly change.

        The clear shifts come first, by their size. Without any, the order is that of `effects()`.
        """
        effects = self.effects()
        limit = noise_limit(self.leverage, len(self.draws), 2 * len(effects))
        # A fitted mean errs by the spread that is left. A level's share has none left when it is 0 or 1.
        left = effects["spread"].clip(lower=effects["model_low"].isna().astype(float))
        of_draws = noise_limit(0, len(self.draws), 2 * len(effects))
        effects["shifted"] = effects["effect"].abs() > (limit * left).clip(lower=of_draws)
        # The logarithm of a standard deviation has half the variance of a mean.
        effects["rescaled"] = np.log(effects["spread"].clip(lower=1e-9)).abs() > limit / 2**0.5
        if not (same_units or effects["shifted"].any()):
            return effects
        shift = effects["model_mean"] - effects["usual_mean"] if same_units else effects["effect"]
        return effects.iloc[np.lexsort((-shift.abs(), ~effects["shifted"]))]

    def portfolio(
        self, weights: Mapping[str, float], level: float = 0.05, log: bool | None = None
    ) -> Portfolio:
        """The price move of these shares of capital, whose rest is cash.

        `log` says whether the table holds log returns. By default it does, unless they are in percent.
        """
        return portfolio_under(self.draws, self.history, self.values, weights, level, log, self.later)

    def plot(self, n: int = 10) -> "go.Figure":
        """The n largest effects, each beside the usual rows and the most similar ones."""
        from adefgm.plots.effects import effects_figure

        return effects_figure(self.largest().head(n), self.usual, self.titles)


def noise_limit(leverage: float, n_draws: int, n_tests: int) -> float:
    """The shift, in standard deviations, that the errors of the fit and the draws rarely pass in any test."""
    return float(-ndtri(FALSE_ALARM / 2 / n_tests) * np.sqrt(leverage + 2 / n_draws))


def leverage_of(rows: pd.DataFrame, given: Mapping[str, Any]) -> float:
    """That of a regression on each given value apart: (1 + Σ z²) / n, and one over the count of a level."""
    total = 1 / len(rows)
    for name, value in given.items():
        column = rows[name].dropna()
        if column.dtype == "category":
            total += 1 / max((column == value).sum(), 1) - 1 / len(column)
        else:
            total += (value - column.mean()) ** 2 / (len(column) * column.var())
    return float(total)


def value_text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def shock(
    table: AnyTable,
    network: Result,
    given: Mapping[str, Any],
    seed: int = 0,
    *,
    as_of: date | str | None = None,
    baskets: Mapping[str, Mapping[str, float]] = {},
    log: bool = False,
    steps: int = 1,
) -> Shock:
    """Hold the `given` columns of the table at values in its own units, and draw the other variables.

    With `as_of`, the shock comes on the row after that date, at the levels and volatility that the table
    shows up to and including it. The table may run past the fitted rows. `baskets` names weighted sums of
    variables, such as a sector's mean, so that `given` can hold them. With `log`, the table holds log
    returns, and a basket is the log return of a portfolio with its weights. `steps` counts the shock's own
    row and those that follow it.
    """
    given = {str(name): value for name, value in dict(given).items()}
    table = as_frame(table, dict(network.settings.kinds), network.settings.adjust_for)
    if not given or set(network.names) <= set(given):
        raise DataError("Hold at least one variable fixed, and leave at least one free.")
    rows, fitted = known_rows(table, network), source_of(network).table
    rows = rows if as_of is None else _up_to(rows, as_of)
    if taken := [name for name in baskets if name in rows]:
        raise DataError(f"{list_names(taken)} is already a column. Give the basket another name.")
    numbers = rows[list(network.names)].select_dtypes("number")
    baskets = {name: check_weights(weights, numbers.columns) for name, weights in baskets.items()}
    for name in given:
        if name in table and name not in rows and name not in baskets:
            baskets[name] = _parts_of_total(table, name, numbers.columns)
    past = None if as_of is None else rows
    n = min(N_QUICK_DRAWS if source_of(network).straight else N_DRAWS, MAX_CELLS // len(network.names))
    outcomes = draw_outcomes(network, n, given, seed, past, baskets, steps)
    drawn, sums = outcomes.rows, partial(with_baskets, baskets=baskets, log=log)
    if log and (held := [name for name in given if name in baskets]):
        # The draws meet sums of logarithms, which fall short of the portfolios' returns by a little.
        aims = {name: 2 * given[name] - float(sums(drawn)[name].mean()) for name in held}
        outcomes = draw_outcomes(network, n, given | aims, seed, past, baskets, steps)
        drawn = meeting_baskets(outcomes.rows, given, baskets)

    others = {name: value for name, value in given.items() if name not in network.names}
    draws = assigned(sums(drawn), others)
    values = {name: draws[name].iloc[0] for name in given}
    usual = sums(rows if past is None else draw_outcomes(network, n, {}, seed, past).rows)
    history = sums(fitted if past is not None and len(past) < min(SHORTEST_HISTORY, len(fitted)) else rows)
    levels = pd.Series({name: values[name] for name in fitted.select_dtypes("category") if name in given})
    unseen = () if fitted[levels.index].eq(levels).all(axis=1).any() else tuple(levels.index)
    return Shock(
        tuple(given),
        usual,
        draws,
        usual if outcomes.unlinked is None else assigned(sums(outcomes.unlinked), others),
        similar_rows(history, values),
        history,
        None if past is None else past.index[-1],
        (*outcomes.rows.attrs["extrapolated"], *unseen),
        unseen,
        outcomes.n_scenarios,
        thin=outcomes.rows.attrs["r_hat"] >= MIXED and outcomes.n_scenarios < ENOUGH_ROWS,
        leverage=leverage_of(sums(fitted), values),
        later=tuple(map(sums, outcomes.later)),
    )


def similar_rows(table: pd.DataFrame, given: Mapping[str, Any]) -> pd.DataFrame:
    """The rows nearest to the given values in standard deviations, with all that tie with the last."""
    return table.iloc[nearest_rows(table, given, min(ENOUGH_ROWS, max(len(table) // 10, MIN_ROWS // 2)))]


def known_rows(table: pd.DataFrame, network: Result) -> pd.DataFrame:
    """The columns that were fitted, with the same kinds, levels and units."""
    fitted = source_of(network).table
    rows = typed_like(table.rename(columns=str), fitted)
    now, then = (some.select_dtypes("number").abs().replace(0, np.nan).median() for some in (rows, fitted))
    ratios = (now / then)[rows[now.index].count() >= MIN_ROWS]
    if len(other := ratios[np.log(ratios).abs() > np.log(OTHER_UNITS)]):
        raise DataError(
            f"The values of {list_names(other.index)} are about {other.median():.2g} times the size of those "
            "that were fitted. Give the table in the fit's units."
        )
    return rows


def _up_to(rows: pd.DataFrame, as_of: date | str) -> pd.DataFrame:
    if isinstance(rows.index, pd.PeriodIndex):
        rows = rows.to_timestamp()
    if not (isinstance(rows.index, pd.DatetimeIndex) and rows.index.is_unique):
        raise DataError("as_of needs one row for each date. Index the table by date, or leave as_of out.")
    try:
        end = pd.Timestamp(as_of)
        end = end if end.tz else end.tz_localize(rows.index.tz)
        # A date without a time stands for the whole of that day.
        known = (rows.index.normalize() if end == end.normalize() else rows.index) <= end
    except (TypeError, ValueError) as error:
        raise DataError(f"as_of is {as_of!r}. Use a date, such as '2020-03-13'.") from error
    if not known.any():
        raise DataError(f"The table starts on {rows.index.min():%Y-%m-%d}. Use that date or a later one.")
    return rows[known].sort_index()


def _parts_of_total(table: pd.DataFrame, name: str, variables: pd.Index) -> dict[str, float]:
    """The weights with which a column that was left out of the network adds up its variables."""
    complete = table[[*variables, name]].apply(pd.to_numeric, errors="coerce").dropna().to_numpy(float)
    parts, total = complete[:, :-1], complete[:, -1]
    if len(total) > len(variables):
        weights = np.linalg.lstsq(parts, total)[0]
        weights[np.abs(weights) * parts.std(axis=0) < 1e-3 * total.std()] = 0
        if np.abs(total - parts @ weights).mean() < TOTAL_ERROR * total.std():
            return {part: weight for part, weight in zip(variables, weights.tolist(), strict=True) if weight}
    raise DataError(
        f"{name} cannot be held: it is not in the network, nor a sum or mean of its variables. "
        "Fit the network with it."
    )
