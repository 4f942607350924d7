"""The one way to decide on a part of the background: it stays if it predicts held-out rows clearly better.

z = (sum of the rows' gains in log density) / (its standard error) > CLEAR
"""

from adefgm.arrays import Floats
from adefgm.constants import CLEAR


def gain_in_errors(gains: Floats, bonus: float = 0.0) -> float:
    """z, from each held-out row's gain. `bonus` is added to their sum."""
    return float((gains.sum() + bonus) / (gains.std() * len(gains) ** 0.5 + 1e-9))


def clearly_better(gains: Floats, bonus: float = 0.0) -> bool:
    return gain_in_errors(gains, bonus) > CLEAR
