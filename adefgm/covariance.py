"""The covariance matrix that a network implies, in the data's own units."""

import numpy as np
import pandas as pd
from scipy.linalg import eigh

from adefgm.arrays import Bools, Floats
from adefgm.estimator import Estimator
from adefgm.gaussian.correlations import pearson, repair
from adefgm.gaussian.glasso import glasso
from adefgm.gaussian.precision import PrecisionFit
from adefgm.results import Result
from adefgm.table.rows import as_numbers


def gaussian_fit(values: Floats, graph: Bools) -> PrecisionFit:
    """The Gaussian model of standardised values on this graph. A slight penalty makes sure that it exists."""
    return glasso(repair(pearson(values))[0], Estimator.least_shrinkage / len(values) ** 0.5, allowed=graph)


def implied_covariance(network: Result, numbers: pd.DataFrame) -> Floats:
    """The covariance of `numbers`, which are numeric columns of the table that the network was fitted to.

    Variances are the sample's. Correlations are those of C + D R D, where C is the sample covariance of what
    the background explains, D holds the spreads of the rest, and R is `gaussian_fit` of the rest once its
    volatility is taken out. They then get the sample's leading component. A column that is no node, such as a
    total, follows from its regression on the nodes.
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
    sample = _sample_covariance(values[:, nodes])
    spread = np.sqrt(np.diag(sample))
    model = _with_leading_component(_correlation(model), _correlation(sample), len(values))
    model *= np.outer(spread, spread)
    if nodes.all():
        return np.asarray(model)
    centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    slopes = np.eye(len(nodes))[nodes]
    slopes[:, ~nodes] = np.linalg.lstsq(centred[:, nodes], centred[:, ~nodes])[0]
    return slopes.T @ model @ slopes + _sample_covariance(centred - centred[:, nodes] @ slopes)


def _with_leading_component(model: Floats, sample: Floats, n: int) -> Floats:
    """Correlations that follow the sample along its first principal component, and the model given that.

    Many pairs that are each too weak for a link, or a faint factor, can still add up to much of a portfolio's
    variance. The component counts as far as its eigenvalue exceeds what chance gives, (1 + sqrt(p / n))².
    """
    p = len(sample)
    (size,), vectors = eigh(sample, subset_by_index=(p - 1, p - 1))
    leading, implied = vectors[:, 0], model @ vectors[:, 0]
    weight = 1 - (1 + (p / n) ** 0.5) ** 2 / size
    if weight <= 0:
        return model
    given = _correlation(model - np.outer(implied, implied) / (leading @ implied))
    left = np.sqrt((1 - size * leading**2).clip(0))
    return weight * (size * np.outer(leading, leading) + given * np.outer(left, left)) + (1 - weight) * model


def _correlation(covariance: Floats) -> Floats:
    spread = np.sqrt(np.diag(covariance))
    return np.asarray(covariance / np.outer(spread, spread))


def _sample_covariance(values: Floats) -> Floats:
    """Positive semidefinite even with gaps, and with each column's own variance."""
    scaled = np.nan_to_num(values - np.nanmean(values, axis=0)) / np.sqrt(np.isfinite(values).sum(axis=0) - 1)
    return scaled.T @ scaled
