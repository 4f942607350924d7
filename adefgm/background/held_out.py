"""The one way to decide on a part of the background: it stays if it predicts held-out rows clearly better.

z = (sum of the rows' gains in log density) / (its standard error) > HELD_OUT_ERRORS
"""

import numpy as np

from adefgm.arrays import Floats
from adefgm.constants import HELD_OUT_ERRORS


def gain_in_errors(gains: Floats, bonus: float = 0.0) -> float:
    """z, from each held-out row's gain. `bonus` is added to their sum."""
    # Judged by the rows that fall short, since a part that foresees a few wild rows is no less sure for it.
    shortfalls = (gains - gains.mean()).clip(max=0)
    return float((gains.sum() + bonus) / (np.sqrt(2 * shortfalls @ shortfalls) + 1e-9))


def clearly_better(gains: Floats, bonus: float = 0.0, errors: float = HELD_OUT_ERRORS) -> bool:
    return gain_in_errors(gains, bonus) > errors
