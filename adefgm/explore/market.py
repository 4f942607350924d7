"""Taking out the one factor that moves every column, such as the market in stock returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.errors import DataError
from adefgm.gaussian.correlations import pearson

MIN_COLUMNS = 5
"""One factor can explain any correlations among three columns, and nearly any among four."""
SMALLEST_OWN_SHARE = 0.02
N_ROUNDS = 60


@dataclass(frozen=True, eq=False)
class WithoutFactor:
    table: pd.DataFrame
    """What is left of each column, in its own units."""
    share: float
    """The share of a column's variance that the factor explains, on average."""


def remove_factor(table: pd.DataFrame, seed: int = 0) -> WithoutFactor:
    """Subtract each column's response to the common factor of a one-factor model.

    The factor is drawn from its distribution given the row. Subtracting its best estimate, or the row's
    mean, would make the remainders sum to zero and so link every column to every other.
    """
    if table.shape[1] < MIN_COLUMNS:
        raise DataError(
            f"With fewer than {MIN_COLUMNS} columns, a common factor cannot be told from direct links. "
            "Add columns."
        )
    loadings = _loadings(pearson(table.to_numpy(float)))
    own = 1 - loadings**2
    scores = ((table - table.mean()) / table.std()).to_numpy()
    seen, filled = ~np.isnan(scores), np.nan_to_num(scores)
    variance = 1 / (1 + seen @ (loadings**2 / own))
    estimate = variance * (filled @ (loadings / own))
    # The estimate errs more on a wild day than on a calm one.
    wildness = np.nanmean((scores - np.outer(estimate, loadings)) ** 2 / own, axis=1)
    noise = np.random.default_rng(seed).standard_normal(len(table))
    factor = estimate + noise * np.sqrt(variance * wildness / wildness.mean())
    left = table - np.outer(factor, loadings * table.std().to_numpy())
    return WithoutFactor(left, float(np.mean(loadings**2)))


def _loadings(correlation: Floats) -> Floats:
    """Principal-axis factoring: the l for which l l' is nearest to the correlations off the diagonal."""
    between = correlation - np.diag(np.diag(correlation))
    reach = (1 - SMALLEST_OWN_SHARE) ** 0.5
    loadings = correlation[np.square(between).sum(axis=1).argmax()]
    for _ in range(N_ROUNDS):
        others = (loadings @ loadings - loadings**2).clip(1e-9)
        loadings = ((loadings + between @ loadings / others) / 2).clip(-reach, reach)
    return loadings
