"""How a variable's mean and spread change along one neighbour, with the other neighbours left as they are."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr

from adefgm.arrays import Floats
from adefgm.bases.axes import normal_axis
from adefgm.explore.local import Reading, reading_of
from adefgm.explore.prediction import LEAST_SCALE, Predictors, Regression, representatives, ridged_gram
from adefgm.results import Result
from adefgm.selection.canonical import Z_95

QUANTILES = ndtr(np.linspace(-Z_95, Z_95, 41))
RARE_ROWS, RARE_SHARE = 10, 0.005
"""A level of fewer rows is left off a curve, unless the column has too few others."""


@dataclass(frozen=True, eq=False)
class Curve:
    across: Reading
    up: Reading
    x: Floats
    """The neighbour's middle 95%, or its levels."""
    shares: Floats
    """How the rows are spread over `x`."""
    mean: Floats
    """The variable's mean if all rows had each x. For a category, the share of the level `level`."""
    low: Floats
    high: Floats
    """A 95% band for how far `mean` lies from its average."""
    level: str | None
    """For a category without an order or of two levels: the one whose share changes most."""
    spread: Floats
    """The size of what the neighbours leave unexplained, as a multiple of the usual."""
    mean_p_value: float
    spread_p_value: float
    """Of no change along x."""


def curves_of(
    network: Result, node: int, given: list[int], returns: bool = False, along: list[int] | None = None
) -> dict[int, Curve]:
    """Along some or all of the `given` neighbours. Columns that the fit adjusted for are held fixed too."""
    if not given:
        return {}
    predictors = Predictors(network, np.array(given))
    model, up = Regression(predictors, node, given), reading_of(network, node, returns)
    covariates = () if predictors.rows.covariates is None else (predictors.rows.covariates.T,)
    design, spreads = model.design(model.mean_terms, *covariates), model.design(model.scale_terms)
    means = _Slopes(design, model.response, model.mean_terms)
    sizes = np.abs(means.residuals[:, :1]) + 1e-300
    scales = _Slopes(spreads, sizes / sizes.mean(), model.scale_terms)
    fitted, curves = model.response - means.residuals, {}
    for t in along or given:
        across = reading_of(network, t, returns)
        x, shares = _points(predictors.rows.values[:, t], across)
        features = predictors.at(t, x).T
        change = means.along(t, features)
        output = int((shares @ np.abs(change - shares @ change)).argmax())
        margin, mean_p_value = means.uncertainty(t, features - shares @ features, output)
        rest = (fitted - means.along(t, design[:, means.places[t]]))[:, output]
        three = change[:, output] + np.array([[0], [-1], [1]]) * margin
        mean, low, high = _averaged(model, three, rest, means.residuals) * up.factor
        level = None
        if model.nominal or len(up.levels) == 2:
            level = up.word(model.axis.values[output] if model.nominal else 1)
        spread = (scales.slopes[0, 0] + scales.along(t, features)[:, 0]).clip(LEAST_SCALE)
        # The spread of a column of few values follows from its mean.
        spread_p_value = scales.uncertainty(t, features, 0)[1] if model.ranked else 1.0
        mean_p_value = min(mean_p_value * model.response.shape[1], 1.0)
        curves[t] = Curve(
            across,
            up,
            x * across.factor,
            shares,
            mean,
            low,
            high,
            level,
            spread,
            mean_p_value,
            spread_p_value,
        )
    return curves


def _averaged(model: Regression, changes: Floats, rest: Floats, residuals: Floats) -> Floats:
    """The mean over rows, in the variable's own units, when each change is added to the rest of their fit."""
    if model.ranked:
        return model.in_own_units(changes[..., None] + representatives(rest), residuals).mean(axis=-1)
    return model.in_own_units(changes + rest.mean(), residuals)


class _Slopes:
    """Least squares, with standard errors that allow for an uneven spread."""

    def __init__(self, design: Floats, response: Floats, terms: dict[int, Floats]) -> None:
        ends = 1 + np.cumsum([len(features) for features in terms.values()])
        self.places = {t: slice(end - len(terms[t]), end) for t, end in zip(terms, ends, strict=True)}
        self._influence = np.linalg.solve(ridged_gram(design), design.T)
        self.slopes = self._influence @ response
        self.residuals = response - design @ self.slopes
        self._free = len(design) / max(len(design) - design.shape[1], 1)

    def along(self, neighbour: int, features: Floats) -> Floats:
        slopes = self.slopes[self.places[neighbour]]
        return features[:, : len(slopes)] @ slopes

    def uncertainty(self, neighbour: int, features: Floats, output: int) -> tuple[Floats, float]:
        """The 95% margin of `along`, and the p-value of the neighbour's slopes."""
        slopes = self.slopes[self.places[neighbour], output]
        # A rare level is fitted exactly, so its own residuals alone would claim too much.
        squares = self.residuals[:, output] ** 2
        influence = self._influence[self.places[neighbour]] * np.sqrt((squares * 3 + squares.mean()) / 4)
        covariance, features = influence @ influence.T * self._free, features[:, : len(slopes)]
        chi_square = slopes @ np.linalg.pinv(covariance, hermitian=True) @ slopes
        return Z_95 * np.sqrt(np.vecdot(features @ covariance, features)), chdtrc(len(slopes), chi_square)


def _points(column: Floats, reading: Reading) -> tuple[Floats, Floats]:
    """Where a curve is drawn, and the share of the rows that each point stands for."""
    column = column[~np.isnan(column)]
    if reading.levels or normal_axis(column).discrete:
        values, counts = np.unique(column, return_counts=True)
        kept = counts >= min(max(RARE_ROWS, RARE_SHARE * len(column)), np.sort(counts)[-2:][0])
        return values[kept], counts[kept] / counts[kept].sum()
    quantiles = np.quantile(column, QUANTILES, method="nearest")
    # A column that is nearly always the same is drawn out to its extremes.
    values = np.unique(quantiles if np.ptp(quantiles) else [column.min(), quantiles[0], column.max()])
    counts = np.bincount(((values[1:] + values[:-1]) / 2).searchsorted(column), minlength=len(values))
    return values, counts / len(column)
