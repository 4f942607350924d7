"""One variable's distribution given a few others, refitted without the penalty that understates effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.solving import refit
from adefgm.arrays import Floats, Ints
from adefgm.bases import Basis, Copula, make_basis
from adefgm.bases.encoding import Encoding, encode
from adefgm.errors import DataError
from adefgm.results import Result

N_NODES = 160


@dataclass(frozen=True, eq=False)
class LocalModel:
    """Variable 0 of `encoding` given the others."""

    encoding: Encoding
    coefficients: Coefficients

    def distribution(self, rows: Floats) -> tuple[Floats, Floats]:
        """m values in the data's units, and n x m probabilities. A missing cell counts as a typical one."""
        rule, pair = self.encoding.grid(N_NODES, float).of(0), self.encoding.layout.pair
        field = (self.coefficients.coupling() @ self.encoding.pair_matrix(rows))[pair[0]]
        logits = self.coefficients.node_logits(rule) + (rule.leading(pair)[0] @ field).T
        return self.encoding.axes[0].value(rule.positions[0]), softmax(logits, axis=1)


@dataclass(frozen=True)
class Reading:
    """How the fitted values of one column are put to a reader."""

    name: str
    factor: float = 1.0
    """From the values of `network.rows` to those shown."""
    unit: str = ""
    own: bool = False
    """Whether the background was taken out. The values are then departures from what it predicts."""
    levels: tuple[str, ...] = ()
    """For a category, the names of the values 0, 1, and so on."""
    ordered: bool = True

    @property
    def title(self) -> str:
        return self.name + ", own part" * self.own + f" ({self.unit})" * bool(self.unit)

    def word(self, value: float) -> str:
        return (
            self.levels[round(value)]
            if self.levels
            else number(value, min(abs(value), 100) if value == round(value) else abs(value)) + self.unit
        )


def reading_of(network: Result, column: int, returns: bool = False) -> Reading:
    """An own part is in the column's units, or in percent for `returns` and on a logarithmic scale."""
    name, dtype, background = network.names[column], network.rows.categories[column], network.background
    if dtype is not None:
        return Reading(name, levels=tuple(map(str, dtype.categories)), ordered=bool(dtype.ordered))
    if background is None or not background.replaced[place := background.names.index(name)]:
        return Reading(name)
    percent = returns or (background.units.logged[place] and not background.units.offset[place])
    return Reading(
        name, float(background.units.spread[place]) * (100 if percent else 1), "%" if percent else "", True
    )


def number(value: float, span: float) -> str:
    """With three digits of `span`, the range that the value is compared across, and no needless zeros."""
    decimals = 2 - int(np.floor(np.log10(span or abs(value) or 1)))
    if not -12 < decimals < 9:
        return f"{value:.3g}"
    text = f"{round(value, decimals) + 0:{',' if abs(value) >= 10_000 else ''}.{max(decimals, 0)}f}"
    return text.rstrip("0").removesuffix(".") if decimals > 0 else text


def local_encoding(network: Result, columns: Sequence[int]) -> Encoding:
    """Features for the link of the first two columns, in the regression of the first on all the others.

    A fit that has a basis keeps it. A tested network gets the curves that these links' effects have.
    """
    assert network.tests is not None
    basis: Basis = Copula(1)
    if network.fitted:
        basis = network.fitted.encoding.basis
    elif network.additive and network.settings.basis != "auto":
        basis = make_basis(network.settings.basis, network.settings.size)
    elif network.additive:
        pairs, widths = network.pairs, network.effects.widths * ~network.rows.nominal[network.pairs]
        own = np.isin(pairs, columns[:2]).all(axis=1)
        # The link itself may always show shared spread, which is seldom the larger part of an effect.
        first, second = widths[own][0].clip(min(2, network.tests.degree))
        degree = int(max(first, second, widths[(pairs == columns[0]).any(axis=1)].max()))
        products = {(0, k) for k in range(degree)} | set(product(range(first), range(second)))
        basis = Copula(degree, tuple(sorted(products | {(j, k) for k, j in products})))
    return encode(basis, network.rows.select(np.array(columns)))


def fit_local(encoding: Encoding, rows: Floats) -> LocalModel:
    """Regress column 0 of `rows` on the others."""
    loss = ConditionalLoss(encoding, rows)
    start = loss.zeros(tied=False).on(np.arange(1, rows.shape[1]))
    return LocalModel(encoding, refit(loss, start).coefficients)


def links_of(network: Result, node: int) -> Ints:
    """The places in `network.pairs` of a variable's links, the largest effect first."""
    places = np.flatnonzero((network.pairs == node).any(axis=1))
    return places[np.argsort(-np.abs(network.effects.effect[places]), kind="stable")]


def neighbours_of(network: Result, node: int) -> Ints:
    """In the order of `links_of`."""
    return network.pairs[links_of(network, node)].sum(axis=1) - node


def column_of(network: Result, name: str) -> int:
    if name not in network.names:
        raise DataError(f"The network has no variable {name!r}. Use one of its `names`.")
    return network.names.index(name)
