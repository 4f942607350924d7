"""One variable's distribution given a few others, refitted without the penalty that understates effects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.conditionals import node_logits, pair_fields
from adefgm.additive.solving import refit
from adefgm.arrays import Floats, Ints
from adefgm.bases import Copula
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
        grid, terms = self.encoding.grid(N_NODES, float), self.encoding.terms
        d = terms.shape[1]
        field = pair_fields(self.coefficients, terms, self.encoding.features(rows)[:, :d])[0]
        logits = node_logits(grid, self.coefficients.node)[0] + field.T @ grid.features[0, :, :d].T
        return self.encoding.axes[0].value(grid.positions[0]), softmax(logits, axis=1)

    def log_density(self, rows: Floats) -> Floats:
        loss = ConditionalLoss(self.encoding, rows, self.encoding.grid(N_NODES))
        return loss.conditionals(self.coefficients).log_density[0]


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
        return self.levels[round(value)] if self.levels else f"{value:.3g}{self.unit}"


def reading_of(network: Result, column: int, returns: bool = False) -> Reading:
    """An own part is in the column's units, or in percent for `returns` and on a logarithmic scale."""
    name, dtype, background = network.names[column], network.rows.categories[column], network.background
    if dtype is not None:
        return Reading(name, levels=tuple(map(str, dtype.categories)), ordered=bool(dtype.ordered))
    if background is None or not background.touched[place := background.names.index(name)]:
        return Reading(name)
    percent = returns or background.units.logged[place]
    return Reading(
        name, float(background.units.spread[place]) * (100 if percent else 1), "%" if percent else "", True
    )


def local_encoding(network: Result, columns: Sequence[int]) -> Encoding:
    """The network's basis on these columns. A classic estimator gets straight lines between normal scores."""
    basis = Copula(1) if network.model is None else network.model.encoding.given_basis
    return encode(basis, network.rows.select(np.array(columns)))


def fit_local(encoding: Encoding, rows: Floats, n_given: int) -> LocalModel:
    """Regress column 0 of `rows` on the next `n_given` columns."""
    loss = ConditionalLoss(encoding, rows)
    start = loss.zeros(tied=False).on(np.arange(1, n_given + 1))
    return LocalModel(encoding, refit(loss, start).coefficients)


def neighbours_of(network: Result, node: int) -> Ints:
    """Strongest first."""
    touching = network.pairs[(network.pairs == node).any(axis=1)]
    return touching.sum(axis=1) - node


def column_of(network: Result, name: str) -> int:
    if name not in network.names:
        raise DataError(f"The network has no variable {name!r}. Use one of its `names`.")
    return network.names.index(name)
