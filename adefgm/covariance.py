"""The covariance matrix that a network implies, in the data's own units."""

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats
from adefgm.estimator import Estimator
from adefgm.gaussian.correlations import pearson, repair
from adefgm.gaussian.glasso import glasso
from adefgm.gaussian.precision import PrecisionFit
from adefgm.results import Network
from adefgm.table.rows import as_numbers


def gaussian_fit(values: Floats, graph: Bools) -> PrecisionFit:
    """The Gaussian model of standardised values on this graph. A slight penalty makes sure that it exists."""
    return glasso(repair(pearson(values))[0], Estimator.least_shrinkage / len(values) ** 0.5, allowed=graph)


def implied_covariance(network: Network, numbers: pd.DataFrame) -> Floats:
    """The covariance of `numbers`, which are numeric columns of the table that the network was fitted to.

    Variances are the sample's. Correlations are those of C + D R D, where C is the sample covariance of what
    the background explains, D holds the spreads of the rest, and R is `gaussian_fit` of the rest once its
    volatility is taken out. A column that is no node, such as a total, follows from its regression on them.
    """
    background = network.background
    assert background is not None
    if not numbers.columns.isin(background.names).any():
        return _sample_covariance(numbers.to_numpy())
    table = background.table
    layers, ordered = background.split(table), ~network.rows.nominal
    rest = layers.own * layers.drift * layers.scale
    explained = background.units.forward(as_numbers(table[list(background.names)])) - rest
    spread = np.nan_to_num(np.nanstd(rest, axis=0, ddof=1))
    own = gaussian_fit(layers.own, network.adjacency[np.ix_(ordered, ordered)]).covariance
    model = _sample_covariance(explained) + own * np.outer(spread, spread)

    values, places = numbers.to_numpy(), pd.Index(background.names).get_indexer(numbers.columns)
    nodes = places >= 0
    model = model[np.ix_(places[nodes], places[nodes])]
    units = np.nanstd(values[:, nodes], axis=0, ddof=1) / np.sqrt(np.diag(model))
    model *= np.outer(units, units)
    if nodes.all():
        return np.asarray(model)
    centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    slopes = np.eye(len(nodes))[nodes]
    slopes[:, ~nodes] = np.linalg.lstsq(centred[:, nodes], centred[:, ~nodes])[0]
    return slopes.T @ model @ slopes + _sample_covariance(centred - centred[:, nodes] @ slopes)


def _sample_covariance(values: Floats) -> Floats:
    """Positive semidefinite even with gaps, and with each column's own variance."""
    scaled = np.nan_to_num(values - np.nanmean(values, axis=0)) / np.sqrt(np.isfinite(values).sum(axis=0) - 1)
    return scaled.T @ scaled
