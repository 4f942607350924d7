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
from adefgm.results import Network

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
        return loss.evaluate(self.coefficients).fitted.log_density[0]


def local_encoding(network: Network, columns: Sequence[int]) -> Encoding:
    """The network's basis on these columns. A classic estimator gets straight lines between normal scores."""
    basis = Copula(1) if network.model is None else network.model.encoding.given_basis
    return encode(basis, network.rows.select(np.array(columns)))


def fit_local(encoding: Encoding, rows: Floats, n_given: int) -> LocalModel:
    """Regress column 0 of `rows` on the next `n_given` columns."""
    loss = ConditionalLoss(encoding, rows)
    start = loss.zeros(tied=False).on(np.arange(1, n_given + 1))
    return LocalModel(encoding, refit(loss, start, len(rows)).coefficients)


def neighbours_of(network: Network, node: int) -> Ints:
    """Strongest first."""
    touching = network.pairs[(network.pairs == node).any(axis=1)]
    return touching.sum(axis=1) - node


def column_of(network: Network, name: str) -> int:
    if name not in network.names:
        raise DataError(f"The network has no variable {name!r}. Use one of its `names`.")
    return network.names.index(name)
