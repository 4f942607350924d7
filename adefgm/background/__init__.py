"""What lies over the graph, and how it is taken out before the links are learned.

On each column's working scale, row t of the table is

    x_t = expected_t + L factors_t + volatility_t × own_t

where `expected` comes from the subject, the adjusting columns and the past. The graph is that of `own`.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats, Ints, row_blocks
from adefgm.background.adjustment import Adjustment, orthonormal_terms
from adefgm.background.common import Factors, interactions
from adefgm.background.memory import Drift, Memory
from adefgm.background.order import copied_rows, follows_own_past, resembles_neighbours
from adefgm.background.row_scale import RowScale
from adefgm.background.shares import Shares
from adefgm.background.subjects import without_traits
from adefgm.background.units import Units
from adefgm.bases.axes import rank_axis
from adefgm.constants import NEGLIGIBLE, NUISANCE_ROWS, OUTLYING, PRIOR_CELLS
from adefgm.settings import BACKGROUND_PARTS
from adefgm.table.checking import list_names
from adefgm.table.rows import Rows, as_numbers, is_nominal
from adefgm.table.timeline import subject_means, subjects_of, times_of, within_subjects

FEW_LEVELS = 5
"""A category with more levels is no sign of a hidden cause, but a cause in plain sight."""
ARROW_COLUMNS = {
    **dict.fromkeys(["source", "target"], str),
    "lag": int,
    **dict.fromkeys(["probability", "effect", "effect_low", "effect_high"], float),
    "sign": int,
    "shape": str,
    "slope": float,
}


@dataclass(frozen=True, eq=False)
class Layers:
    """Rows split into the terms of the equation above, on the working scale."""

    expected: Floats
    """n x p."""
    factors: Floats
    """n x k. With no factor, k is 0."""
    drift: Floats
    """n x p: each column's volatility as its own past foretells it, around 1."""
    scale: Floats
    """n x p: the rest of the volatility, which the columns of a row share, around 1."""
    own: Floats
    """n x p."""


@dataclass(frozen=True, eq=False)
class Background:
    """What `fit` found over the graph. It applies to any rows of the same columns."""

    names: tuple[str, ...]
    """The variables that it acts on: all but the nominal ones."""
    units: Units = field(repr=False)
    smooth: Bools = field(repr=False)
    """The columns without heavily repeated values."""
    table: pd.DataFrame = field(repr=False)
    """The rows that it was found in, in time order."""
    timed: bool = False
    alike: bool = False
    """Whether neighbouring rows resemble each other although they are not in time order."""
    n_repeats: int = 0
    adjustment: Adjustment | None = field(default=None, repr=False)
    traits: pd.DataFrame | None = field(default=None, repr=False)
    """In a panel, each subject's values of the columns that never change within one."""
    shares: Shares | None = field(default=None, repr=False)
    arrows: pd.DataFrame | None = field(default=None, repr=False)
    """With `ARROW_COLUMNS`, if the rows are in time order."""
    memory: Memory | None = field(default=None, repr=False)
    """The arrows' predictions, if they are clearly better than none."""
    factors: Factors | None = field(default=None, repr=False)
    drift: Drift | None = field(default=None, repr=False)
    row_scale: RowScale | None = field(default=None, repr=False)
    hidden: Factors | None = field(default=None, repr=False)
    """Factors of the spread of what is left, such as a response style. They are only held fixed."""

    @property
    def parts(self) -> tuple[str, ...]:
        """The names of what was found, as `background=` takes them."""
        found = self.n_repeats, self.timed, self.factors or self.hidden, self.drift or self.row_scale
        return tuple(part for part, there in zip(BACKGROUND_PARTS, found, strict=True) if there)

    @property
    def adjust_for(self) -> tuple[str, ...]:
        return () if self.adjustment is None else tuple(self.adjustment.known.columns)

    @property
    def subject(self) -> str | None:
        """In a panel, the column that says whose each row is."""
        return None if subjects_of(self.table.index) is None else str(self.table.index.names[0])

    @property
    def following(self) -> pd.Series:
        """Each variable's correlation with the strongest factor, such as the market; 0 if there is none."""
        return pd.Series(self.factors.correlations[:, 0] if self.factors else 0.0, list(self.names))

    @property
    def factor_share(self) -> float:
        """The share of a variable's variance that the factors explain, on average."""
        return (
            float(np.square(self.factors.correlations).sum() / (len(self.names) or 1))
            if self.factors
            else 0.0
        )

    @property
    def sentence(self) -> str:
        found = []
        if self.subject:
            found.append(f"the usual levels of each {self.subject!r}")
        if self.adjustment:
            found.append(list_names(self.adjust_for))
        if self.n_repeats:
            found.append(f"{self.n_repeats:,} repeated {'row' if self.n_repeats == 1 else 'rows'}")
        if self.timed:
            led = self.arrows is not None and (self.arrows["source"] != self.arrows["target"]).any()
            widespread = self.memory and self.memory.columns.mean() >= 0.5
            past = "each column's own past" if widespread and not led else "what earlier rows predict"
            found.append(past if self.memory else "the order of the rows in time")
        if self.shares:
            found.append("the fixed sum of each row")
        # The level that stands in for a fixed sum is a factor of our own making.
        if self.factors and (k := self.factors.count - bool(self.shares)):
            found.append("one common factor" if k == 1 else f"{k} common factors")
        if self.hidden:
            found.append("a hidden cause of the columns' spread")
        if self.drift or self.row_scale:
            found.append("changing volatility" if self.drift else "rows that are wilder than others")
        if not found:
            return "The rows are taken as they are, with no background removed."
        listed = found[0] if len(found) == 1 else f"{', '.join(found[:-1])} and {found[-1]}"
        return f"The links are what remains after accounting for {listed}."

    def __repr__(self) -> str:
        return self.sentence

    @cached_property
    def variables(self) -> pd.Index:
        return self.table.columns.drop(list(self.adjust_for))

    @cached_property
    def ordered(self) -> Bools:
        """Which of the `variables` are `names`."""
        return np.asarray(self.variables.isin(self.names))

    def opened(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table's variables, free of any fixed sum."""
        return (self.shares.opened(table) if self.shares else table)[self.variables]

    def working(self, table: pd.DataFrame) -> Floats:
        """The `names` on their working scale."""
        return self.units.forward(as_numbers(self.opened(table)[list(self.names)]))

    def known(self, table: pd.DataFrame, factors: Floats | None = None) -> pd.DataFrame:
        """What a hidden cause must add to: the adjusting columns, larger categories and these factors."""
        dtypes = self.table.dtypes[self.variables].items()
        large = [name for name, dtype in dtypes if is_nominal(dtype) and len(dtype.categories) > FEW_LEVELS]
        return _beside(table[[*self.adjust_for, *large]], factors)

    def signs_of_factors(self, table: pd.DataFrame, own: Floats, plain: Bools) -> Floats:
        """All the variables as recorded, but with the `plain` ones taken from `own`."""
        values = as_numbers(self.opened(table)).copy()
        values[:, plain] = own[:, plain[self.ordered]]
        return values

    def series(self, table: pd.DataFrame) -> Floats:
        """All the variables as the memory takes them: around what the subject and adjusting columns say."""
        values = as_numbers(self.opened(table)).copy()
        own = self.units.forward(values[:, self.ordered])
        own -= self.adjustment.expected(table) if self.adjustment else 0
        values[:, self.ordered] = within_subjects(own, subjects_of(table.index))
        return values

    def expected(self, table: pd.DataFrame, guess: bool = False) -> Floats:
        """The first term of the equation. Without `guess`, it is NaN for a row that lacks its past."""
        expected = np.broadcast_to(0.0, (len(table), len(self.names)))
        if self.adjustment:
            expected = self.adjustment.expected(table)
        if self.memory:
            expected = (
                expected + self.memory.expected(self.series(table), table.index, guess)[:, self.ordered]
            )
        if (subjects := subjects_of(table.index)) is None:
            return expected
        rest = self.working(table) - expected
        # A subject's only row is its level, and tells nothing else.
        seen = subject_means(np.isfinite(rest) * 1.0, subjects) * np.bincount(subjects)[:, None]
        return (
            expected
            + np.where(guess | (seen > 1.5), np.nan_to_num(subject_means(rest, subjects)), np.nan)[subjects]
        )

    @cached_property
    def _own_expected(self) -> Floats:
        return self.expected(self.table)

    def split(self, table: pd.DataFrame, unseen: Bools | bool = False) -> Layers:
        """The layers of rows that are in time order.

        A row's factors and scale are judged without its `unseen` columns, so that these can be predicted.
        """
        own = self.working(table)
        expected = self._own_expected if table is self.table else self.expected(table)
        ones = np.broadcast_to(1.0, own.shape)
        factors, drift, scale = np.empty((len(own), 0)), ones, ones

        def seen_blocks(values: Floats) -> Iterator[Floats]:
            return (np.where(unseen, np.nan, values[rows]) for rows in row_blocks(len(values)))

        own, expected = own - expected, expected + self._closing(table, own)
        if self.factors:
            values, known = self.signs_of_factors(table, own, self.factors.plain), self.known(table)
            values[:, np.flatnonzero(self.ordered)[np.broadcast_to(unseen, own.shape[1])]] = np.nan
            factors = self.factors.draws(values, known, noisy=not np.any(unseen))
            own -= factors @ self.factors.loadings.T
        if self.drift:
            drift = ones.copy()
            drift[:, self.smooth] = self.drift.volatility(own[:, self.smooth])
            own /= drift
        if self.row_scale:
            sizes = np.concatenate([self.row_scale(block[:, self.smooth]) for block in seen_blocks(own)])
            scale = ones.copy()
            scale[:, np.flatnonzero(self.smooth)[self.row_scale.members]] = sizes[:, None]
            own /= scale
        return Layers(expected, factors, drift, scale, own)

    def _closing(self, table: pd.DataFrame, working: Floats) -> Floats | float:
        """What takes the working values back to a fixed sum."""
        return self.units.forward(as_numbers(table[list(self.names)])) - working if self.shares else 0.0

    @property
    def touched(self) -> Bools:
        """The columns that it explains a part of."""
        return self.replaced | bool(self.factors)

    @property
    def replaced(self) -> Bools:
        """The columns whose values `remove` changes. For the others, the factors are only held fixed."""
        replaced = np.full(len(self.names), bool(self.subject or self.adjustment))
        if self.factors:
            replaced |= self.factors.plain[self.ordered]
        if self.memory:
            replaced |= self.memory.columns[self.ordered]
        if self.drift:
            replaced[self.smooth] |= self.drift.responses > 0
        if self.row_scale:
            replaced[self.smooth] |= self.row_scale.members
        return replaced

    @cached_property
    def kept(self) -> Ints:
        """The rows of its own table of which most cells have a surprise. One that lacks its past has none."""
        seen = self.table[list(self.names)].notna().to_numpy(bool)
        return np.flatnonzero(2 * (seen & np.isnan(self._own_expected)).sum(axis=1) <= seen.sum(axis=1))

    @cached_property
    def rows(self) -> Rows:
        """What is left of the `kept` rows."""
        rows = self.remove(self.table)
        return rows if len(self.kept) == len(rows) else rows.take(self.kept)

    def remove(self, table: pd.DataFrame) -> Rows:
        """What the estimators see of rows that are in time order."""
        layers = self.split(table) if self.touched.any() or self.factors else None
        rows = self.rows_from(table, layers)
        factors = layers.factors if layers else np.empty((len(table), 0))
        if self.hidden:
            factors = np.hstack([factors, self.hidden.draws(rows.values, self.known(table, factors))])
        held = _beside(table[list(self.adjust_for)], factors)
        # Each factor, or a row's scale, is estimated from p cells.
        blur = max(self.factors.count if self.factors else 0, bool(self.hidden or self.row_scale)) / (
            len(rows.names) + PRIOR_CELLS
        )
        return replace(rows, covariates=orthonormal_terms(held, interactions(factors)), blur=blur)

    def rows_from(self, table: pd.DataFrame, layers: Layers | None) -> Rows:
        """The variables with the `replaced` ones' own parts in their place."""
        rows, replaced = replace(Rows.of(self.opened(table), self.timed), alike=self.alike), self.replaced
        if layers is None or not replaced.any():
            return rows
        # What is left of a column of few values still shows them, and its curves would reveal what was taken.
        own, straight = layers.own[:, replaced], ~self.smooth[replaced]
        reach = OUTLYING * np.nanstd(own[:, straight], axis=0)
        own[:, straight] = own[:, straight].clip(-reach, reach)
        return rows.with_columns(np.flatnonzero(self.ordered)[replaced], own, straight)


def _beside(table: pd.DataFrame, factors: Floats | None) -> pd.DataFrame:
    """With a numbered column for each factor. Users' columns have text names."""
    if factors is None:
        return table
    wider = table.copy()
    wider[list(range(factors.shape[1]))] = factors
    return wider


def find_level(
    table: pd.DataFrame, parts: Collection[str] | None, adjust_for: Sequence[str], time: str | bool | None
) -> Background:
    """All that is known of a row before the past is: its scale, its subject and its adjusting columns.

    `parts` are those that are wanted, or None for those that the table shows. `time` is as in `Settings`.
    """
    wanted = BACKGROUND_PARTS if parts is None else parts
    repeats = copied_rows(table) if "repeats" in wanted else np.zeros(len(table), bool)
    table = table[~repeats] if repeats.any() else table
    table, traits = without_traits(table, adjust_for)
    variables = table.drop(columns=list(adjust_for))
    shares = Shares.find(variables) if "factors" in wanted else None
    variables = shares.opened(variables) if shares else variables
    nominal = np.array([is_nominal(dtype) for dtype in variables.dtypes], bool)
    names, everything = tuple(variables.columns[~nominal]), as_numbers(variables)
    p, values = len(names), everything[:, ~nominal]
    if not (wanted or adjust_for or subjects_of(table.index) is not None):
        return Background(names, Units.as_recorded(p), np.ones(p, bool), table)

    latest = everything[-NUISANCE_ROWS:], table.index[-NUISANCE_ROWS:]
    timed = "memory" in wanted and time is not False
    if timed and parts is None and not time:
        dated = times_of(table.index) is not None and table.index.duplicated().mean() < NEGLIGIBLE
        timed = dated or follows_own_past(*latest)
    smooth = np.array([len(rank_axis(column[~np.isnan(column)]).atoms) == 0 for column in values.T], bool)
    units = Units.fit(values, smooth, timed)
    if shares:  # a share of few values is no smoother for its level
        smooth &= [
            name not in shares.names or not len(rank_axis(table[name].dropna().to_numpy()).atoms)
            for name in names
        ]
    adjustment = Adjustment.fit(table[list(adjust_for)], units.forward(values)) if adjust_for else None
    if adjustment:
        everything = everything.copy()
        everything[:, ~nominal] = units.forward(values) - adjustment.expected(table)
    alike = not timed and time is not False and resembles_neighbours(everything, table.index)
    return Background(
        names, units, smooth, table, timed, alike, int(repeats.sum()), adjustment, traits, shares
    )
