"""How well a network predicts new rows: the sum over s of log p(x_s | the rest), in the data's own units.

Every term is a density of the recorded value, so fits with different backgrounds or bases can be compared.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from adefgm.additive.model import AdditiveModel
from adefgm.arrays import Floats
from adefgm.bases import Copula
from adefgm.bases.axes import Axis
from adefgm.covariance import gaussian_fit
from adefgm.estimators import ESTIMATORS
from adefgm.results import Result
from adefgm.selection.problem import pose
from adefgm.settings import Settings
from adefgm.table.rows import as_numbers

N_FOLDS = 10
TAIL_INDEX = 3
"""Beyond the fitted range, the chance of exceeding a value falls as this power of the distance."""


def log_pseudolikelihood(network: Result, table: pd.DataFrame) -> Floats:
    """One number for each row of a checked table in time order. A missing cell adds nothing."""
    background, recorded = network.background, as_numbers(table[list(network.names)])
    assert background is not None
    touched, units = background.replaced, background.units
    ordered = np.flatnonzero(~network.rows.nominal)
    fitted = network.rows.values if network.rows.recorded is None else network.rows.recorded
    # Below the fitted range, the slope of a logarithm would outgrow the fall of the tail.
    floored = np.maximum(recorded[:, ordered], np.nanmin(fitted[:, ordered], axis=0))
    stretch = units.stretch(floored)
    # A cell that helped to estimate its own row's factors or scale would be predicted too well.
    folds = np.arange(len(network.names)) % (N_FOLDS if background.factors or background.row_scale else 1)
    total, conditionals = np.zeros(len(table)), _log_conditionals(network)
    for fold in np.unique(folds):
        layers, values = background.split(table, folds[ordered] == fold), recorded.copy()
        values[:, ordered[touched]] = layers.own[:, touched]
        terms = conditionals(values)
        terms[:, ordered[touched]] -= np.log(stretch * layers.drift * layers.scale)[:, touched]
        total += np.where(np.isnan(values), 0, terms)[:, folds == fold].sum(axis=1)
    return total


def _log_conditionals(network: Result) -> Callable[[Floats], Floats]:
    """n x p log densities for n x p values like `network.rows`, from its links fitted without shrinkage."""
    model, rows = network.model, network.rows
    if model is None and isinstance(ESTIMATORS[network.settings.estimator].test_basis, Copula):
        copula = pose(rows, Settings(basis=Copula(1)), choosing=False).estimator
        model = copula.on_graph(network.adjacency).model
    if model is not None:
        return partial(_additive, model.refitted)
    precision = gaussian_fit(rows.values, network.adjacency).precision
    return partial(_gaussian, np.nanmean(rows.values, axis=0), np.nanstd(rows.values, axis=0), precision)


def _gaussian(centre: Floats, spread: Floats, precision: Floats, values: Floats) -> Floats:
    own = np.diag(precision)
    squares = np.square(np.nan_to_num((values - centre) / spread) @ precision) / own
    return np.asarray((np.log(own / (2 * np.pi)) - squares) / 2 - np.log(spread))


def _additive(model: AdditiveModel, values: Floats) -> Floats:
    columns = zip(model.encoding.axes, values.T, strict=True)
    base = [_log_base(axis, column, len(model.values)) for axis, column in columns]
    return model.log_conditionals(values) + np.column_stack(base)


def _log_base(axis: Axis, values: Floats, n: int) -> Floats:
    """The measure against which the model gives its densities, per unit of the column's values.

    A heavily repeated value has its share of the rows as a point mass. The other values get the density of
    a histogram, extended by two power-law tails that each hold the mass of one row.
    """
    atoms = np.isin(axis.positions, axis.atoms) | np.isin(axis.values, axis.value(axis.atoms))
    knots = axis.values[~atoms]
    if len(knots) < 2:  # A value that was never seen counts as half a row, and less if it is far out.
        beyond = np.abs(values - values.clip(axis.values[0], axis.values[-1])) / (np.ptp(axis.values) or 1)
        density = -np.log(2 * n) - (TAIL_INDEX + 1) * np.log1p(beyond)
    else:
        positions = axis.positions[~atoms]
        shares = ndtr(positions) if axis.normal else positions / np.ptp(axis.domain)
        if len(axis.atom_spans):  # ranks without the stretches that the atoms took
            shares = np.arange(len(knots)) / len(knots)
        # Even steps in the normal score make the bins hold few rows where the density changes fastest.
        reach = ndtri(0.5 / len(knots))
        steps = ndtr(np.linspace(reach, -reach, 2 + int(2 * len(knots) ** (1 / 3))))
        edges = np.unique((steps * len(knots)).astype(int))
        knots, shares = knots[edges], shares[edges] * (1 - axis.atom_mass.sum())
        inside = (np.diff(shares) / np.diff(knots))[np.searchsorted(knots[1:-1], values)]
        beyond = np.abs(values - values.clip(knots[0], knots[-1])) * inside * n / TAIL_INDEX
        density = np.log(inside) - (TAIL_INDEX + 1) * np.log1p(beyond)
    for value, mass in zip(axis.values[atoms], axis.atom_mass, strict=True):
        density[values == value] = np.log(mass)
    return np.asarray(density)
