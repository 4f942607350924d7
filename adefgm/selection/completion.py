"""Drawing the missing cells from the fitted model, so that a gap in one column hides no neighbour.

Filling a gap with a mean would leave that variable's neighbours looking dependent in those rows.
"""

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.conditionals import node_logits, relative_weights
from adefgm.arrays import Floats
from adefgm.sampling.order import canonical_order

MAX_COPIES = 4
CELL_BUDGET = 300_000
SWEEPS = 3


def with_copies(values: Floats) -> Floats:
    """Repeat the rows of a small table with gaps, so that the noise of the draws averages out."""
    copies = min(MAX_COPIES, max(1, CELL_BUDGET // values.size)) if np.isnan(values).any() else 1
    return np.tile(values, (copies, 1))


def complete(loss: ConditionalLoss, values: Floats, model: Coefficients, rng: np.random.Generator) -> None:
    """Redraw the features of every missing cell in `loss`, by Gibbs sweeps over those cells alone."""
    p, d, n = loss.pair_features.shape
    missing = np.isnan(values.T)
    coupling, logits = model.coupling(loss.terms), node_logits(loss.grid, model.node)
    flat = loss.pair_features.reshape(p * d, n)
    gappy = [(s, coupling[s * d : (s + 1) * d]) for s in canonical_order(values) if missing[s].any()]
    for variable, own_rows in gappy * SWEEPS:
        rows, table = np.flatnonzero(missing[variable]), loss.grid.features[variable]
        fields = (own_rows @ flat)[:, rows]
        totals = relative_weights(logits[variable, :, None] + table[:, :d] @ fields)[0].cumsum(axis=0)
        drawn = table[(totals < totals[-1] * rng.random(len(rows), np.float32)).sum(axis=0)].T
        loss.features[variable][:, rows], loss.pair_features[variable][:, rows] = drawn, drawn[:d]
    loss.features_changed()
