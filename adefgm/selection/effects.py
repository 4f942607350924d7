"""Each link's effect, sqrt(1 - exp(-2 I)) with I its conditional mutual information, and a 95% interval.

For Gaussian data that is the partial correlation. Its Fisher transform has a standard error near
1 / sqrt(rows) for links of any shape.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from adefgm.additive.conditional_loss import partial_out
from adefgm.additive.conditionals import node_logits, pair_fields
from adefgm.additive.model import AdditiveModel
from adefgm.arrays import Bools, Floats, Ints
from adefgm.estimate import Estimate
from adefgm.estimators import ESTIMATORS
from adefgm.gaussian.estimators import GaussianEstimator
from adefgm.selection.evidence import Evidence
from adefgm.settings import Settings
from adefgm.table.rows import Rows

Z_95 = 1.96
LINK_ROWS = 100_000
"""Links times rows over which the information is averaged. It varies little from row to row."""
CHUNK = 4096
LARGEST = 1 - 1e-9


def link_effects(network: Estimate, fitted: Rows, settings: Settings, evidence: Evidence) -> pd.DataFrame:
    """effect, effect_low and effect_high of each link, without the shrinkage of any penalty."""
    if not network.n_edges:
        return pd.DataFrame(columns=["effect", "effect_low", "effect_high"], dtype=float)
    # The mean number of other neighbours, which are held fixed.
    given = (network.adjacency.sum(axis=1)[network.pairs] - 1).mean(axis=1)
    extra_terms = np.zeros(network.n_edges)
    kind = ESTIMATORS[settings.estimator]
    if network.model is not None:
        information, lines, extra_terms = _information(network.model.refitted, network.pairs)
        size = np.sqrt(-np.expm1(-2 * information))
        # A category has no direction, and nor has a U, whichever way it happens to lean.
        signs = np.where((lines < -size / 2) & (network.signs != 0), -1, 1)
    else:
        estimator = kind(fitted, settings)
        assert isinstance(estimator, GaussianEstimator)
        matrix, given = estimator.correlation, given * estimator.conditional
        if estimator.conditional:
            slopes = neighbour_slopes(matrix, network.adjacency)
            matrix = np.sign(slopes + slopes.T) * np.sqrt((slopes * slopes.T).clip(0))
        lines = matrix[*network.pairs.T]
        size, signs = np.abs(lines), np.where(lines < 0, -1, 1)
    size = size.clip(max=LARGEST)
    # The tests' variance inflation includes the factor 1 + 2 effect² that even a Gaussian link has.
    inflation = (link_inflation(network, evidence) / (1 + 2 * size**2)).clip(1)
    rows = (free_rows(fitted) - given).clip(1e-3) / inflation
    # Each term past the first adds about 1 / (2 rows) to the information, by fitting noise.
    size = np.sqrt(-np.expm1((np.log1p(-(size**2)) + extra_terms / rows).clip(max=0)))
    margin = Z_95 * np.sqrt((1 + extra_terms / (2 * rows * size**2 + np.sqrt(8 * extra_terms) + 1)) / rows)
    if kind.conditional:
        margin *= _gain_from_the_graph(network, size)
    low, high = np.tanh(np.arctanh(size) + np.array([[-1], [1]]) * margin)
    low, high = np.sort(signs * np.array([np.where(extra_terms > 0, low.clip(0), low), high]), axis=0)
    return pd.DataFrame({"effect": signs * size, "effect_low": low, "effect_high": high}) + 0.0  # no -0


def _gain_from_the_graph(network: Estimate, size: Floats) -> Floats:
    """The factor by which a standard error shrinks because only neighbours are held fixed, not every column.

    In the regression of one end, the other keeps the variance that its own further neighbours give it.
    """
    graph, shares = network.adjacency, np.zeros((network.n_variables,) * 2)
    shares[*network.pairs.T] = size**2
    further = sparse.csr_array(shares + shares.T) @ ~graph
    spread = 2 + ((further + further.T)[*network.pairs.T] - 2 * size**2).clip(0, 2)
    return np.sqrt(spread + 2) / spread


def free_rows(rows: Rows) -> int:
    return len(rows) - 3 - (0 if rows.covariates is None else rows.covariates.shape[1])


def link_inflation(network: Estimate, evidence: Evidence) -> Floats:
    """How many rows count as one for each link. A link that the tests did not find gets the median."""
    inflation = np.full(evidence.graph.shape, np.median(evidence.inflation) if evidence.graph.any() else 1.0)
    inflation[np.triu(evidence.graph)] = evidence.inflation
    return inflation[*network.pairs.T]


def neighbour_slopes(correlation: Floats, graph: Bools) -> Floats:
    """p x p: row s holds the least-squares slopes of variable s on its neighbours."""
    slopes = np.zeros(graph.shape)
    for s, near in enumerate(map(np.flatnonzero, graph)):
        block = correlation[np.ix_(near, near)] + 1e-6 * np.eye(len(near))
        slopes[s, near] = np.linalg.solve(block, correlation[near, s])
    return slopes


def _information(model: AdditiveModel, pairs: Ints) -> tuple[Floats, Floats, Floats]:
    """For each pair: the information, the correlation given the rest, and its number of terms less one."""
    encoding, n, d = model.encoding, len(model.values), model.encoding.terms.shape[1]
    chosen = np.linspace(0, n - 1, min(n, np.clip(LINK_ROWS // len(pairs), 32, CHUNK))).astype(int)
    if model.covariates is None:
        features = encoding.features(model.values[chosen], width=d)
    else:
        features = partial_out(encoding.features(model.values, width=d), model.covariates)[:, :, chosen]
    grid, coefficients = encoding.grid(model.rule_sizes), model.coefficients
    curves, own = grid.features[:, :, :d], node_logits(grid, coefficients.node)
    fields = pair_fields(coefficients, encoding.terms, features)
    blocks = coefficients.blocks(encoding.terms)[np.searchsorted(coefficients.pairs, pairs @ [len(own), 1])]

    def side(s: Ints, t: Ints, blocks: Floats) -> tuple[Floats, Floats, Floats]:
        """The logits of s without the link, and its features and positions, on the nodes in use."""
        nodes = s, slice(grid.lengths[s].max())
        logits = own[nodes][:, :, None] + curves[nodes] @ (fields[s] - blocks @ features[t])
        return logits, curves[nodes], grid.positions[nodes][:, :, None]

    information, lines = found = np.empty((2, len(pairs)))
    by_size = np.lexsort(grid.lengths[pairs].T)
    for some in np.array_split(by_size, min(len(pairs), len(pairs) * len(chosen) // CHUNK + 1)):
        (s, t), block = pairs[some].T, blocks[some]
        (left, u, x), (right, v, y) = side(s, t, block), side(t, s, block.mT)
        found[:, some] = _dependence(left, right, u @ block @ v.mT, x, y)
    # A link has only the terms whose features vary, and no more than its ends' levels can tell apart.
    live = (np.ptp(curves, axis=1) > 1e-6).astype(float)
    terms = np.einsum("ek,rkl,el->er", live[pairs[:, 0]], np.abs(encoding.terms), live[pairs[:, 1]]) > 0
    n_terms = np.minimum(terms.sum(axis=1), (grid.lengths[pairs] - 1).prod(axis=1))
    return information.clip(0), lines, n_terms.clip(1) - 1


def _dependence(left: Floats, right: Floats, link: Floats, x: Floats, y: Floats) -> Floats:
    """The mean information and correlation of the laws exp(left_i(x) + right_i(y) + link(x, y)) of rows i.

    `left` and `right` are links x nodes x rows. All rows share `link`, so sums over a grid are products.
    """
    link = link.astype(float) - link.max(axis=(1, 2), keepdims=True)
    a = np.exp((left - left.max(axis=1, keepdims=True)).clip(-300), dtype=float)
    b = np.exp((right - right.max(axis=1, keepdims=True)).clip(-300), dtype=float)
    joint = np.exp(link.clip(-300))
    over_y = joint @ b
    a /= (a * over_y).sum(axis=1, keepdims=True)
    over_x = joint.mT @ a
    of_x, of_y = a * over_y, b * over_x  # each row's marginal distributions
    information = (a * (joint * link @ b) - of_x * np.log(over_y)).sum(axis=1)
    information -= (of_y * np.log(over_x)).sum(axis=1)
    x, y = x - x.mT @ of_x, y - y.mT @ of_y
    covariance, across, down = (
        product.sum(axis=(1, 2)) for product in (a * x * (joint @ (b * y)), of_x * x**2, of_y * y**2)
    )
    return np.array([information.mean(axis=1), covariance / np.sqrt(across * down + 1e-30)])
