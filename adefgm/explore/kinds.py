"""What kind of dependence each edge is: moving together, shared volatility, or another shape.

Each variable gets two uncorrelated scores from its basis: a trend, the nearest thing to its normal score,
and a size, the nearest thing to its distance from the median. An edge's function f_st(x, y), less what
depends on x or y alone, then splits into trend x trend, size x size and a rest. The shares are those of
its variance when x and y are drawn independently, so they add up to one. A category without an order has
neither score, so its edges are a kind of their own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from adefgm.additive.model import AdditiveModel
from adefgm.arrays import Bools, Floats, Ints
from adefgm.ranks import mid_ranks
from adefgm.results import Result

KINDS = ("Moving together", "Shared volatility", "Another shape", "Differs by category")
N_QUANTILES = 200
LEAST_LIKENESS = 0.25
"""A basis that explains less of a score's variance than this is taken not to contain that score."""


@dataclass(frozen=True, eq=False)
class EdgeKinds:
    shares: Floats
    """Edges x 4, in the order of `KINDS`."""
    parts: Floats
    """Edges x 2 x 2: the coefficients of (source's trend, size) x (target's trend, size), scaled so that
    their squares are shares."""

    @property
    def main(self) -> Ints:
        return self.shares.argmax(axis=1)


def edge_kinds(network: Result, pairs: Ints | None = None) -> EdgeKinds:
    """For the given edges, by default all of `network.pairs`. A classic estimator sees only trends."""
    pairs = network.pairs if pairs is None else pairs
    if network.model is None:
        parts = np.zeros((len(pairs), 2, 2))
        parts[:, 0, 0] = np.sign(network.signed_strength[tuple(pairs.T)])
    else:
        parts = link_parts(network.model, pairs)
    return kinds_from(parts, network.rows.nominal[pairs])


def kinds_from(parts: Floats, nominal_ends: Bools) -> EdgeKinds:
    nominal = nominal_ends.any(axis=1)
    parts[nominal] = 0
    trend, size = parts[:, 0, 0] ** 2, parts[:, 1, 1] ** 2
    return EdgeKinds(np.column_stack([trend, size, (1 - trend - size - nominal).clip(0), nominal]), parts)


def link_parts(model: AdditiveModel, pairs: Ints) -> Floats:
    covariances, scores = {}, {}
    for variable in np.unique(pairs):
        covariances[variable], scores[variable] = _scores(model, variable)
    parts = np.empty((len(pairs), 2, 2))
    for link, (s, t) in enumerate(pairs):
        block = model.block(s, t)
        variance = (covariances[s] @ block @ covariances[t] * block).sum()
        parts[link] = scores[s].T @ block @ scores[t] / np.sqrt(max(variance, 1e-300))
    return parts


def _scores(model: AdditiveModel, variable: int) -> tuple[Floats, Floats]:
    """The covariance of a variable's d pair features, and their covariances with its trend and size."""
    column = model.values[:, variable]
    ordered = np.sort(column[~np.isnan(column)])
    sample = ordered[((np.arange(N_QUANTILES) + 0.5) / N_QUANTILES * len(ordered)).astype(int)]
    features = model.encoding.pair_features(variable, sample)
    features = features - features.mean(axis=0)
    ranks = mid_ranks(sample[:, None])[:, 0]
    trend, size = np.zeros((2, N_QUANTILES))
    for score, ideal in ((trend, ndtri(ranks)), (size, np.abs(ranks - 0.5))):
        nearest = features @ np.linalg.lstsq(features, ideal, rcond=1e-6)[0]
        nearest -= trend * (trend @ nearest) / N_QUANTILES
        if nearest.var() > LEAST_LIKENESS * ideal.var() + 1e-12:
            score[:] = nearest / nearest.std()
    return features.T @ features / N_QUANTILES, features.T @ np.column_stack([trend, size]) / N_QUANTILES
