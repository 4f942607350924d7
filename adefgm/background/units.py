"""The working scale of the background: (x - centre) / spread, or the same of log(x + offset)."""

from dataclasses import dataclass

import numpy as np

from adefgm.arrays import Bools, Floats
from adefgm.constants import NEGLIGIBLE

RATING_LEVELS = 11


@dataclass(frozen=True, eq=False)
class Units:
    logged: Bools
    centre: Floats
    spread: Floats
    offset: Floats
    """What is added before the logarithm, in a column with zeros."""

    @classmethod
    def fit(cls, values: Floats, smooth: Bools, timed: bool) -> "Units":
        """The logarithm is taken where it makes the column, or its steps, likelier under a normal law."""
        lowest, (centre, spread, offset) = np.fmin.reduce(values), np.zeros((3, len(smooth)))
        logged = smooth & (lowest > 0) | (lowest == 0)
        for s, column in enumerate(values.T):
            if logged[s] and not lowest[s]:
                logged[s] = len(np.unique(column)) > RATING_LEVELS  # a rating is no count
            if logged[s]:
                shift = 0 if lowest[s] else np.quantile(column[column > 0], NEGLIGIBLE)
                plain, width = (column + shift) / np.nanmax(column), _unpredicted if timed else np.nanstd
                logged[s] = np.log(width(plain) / width(np.log(plain))) > np.nanmean(np.log(plain))
                offset[s] = shift * logged[s]
            scaled = np.log(column + offset[s]) if logged[s] else column
            size = max(np.nanmax(np.abs(scaled)), 1e-300)  # squares of extreme units would overflow
            centre[s], spread[s] = np.nanmean(scaled), size * np.nanstd(scaled / size) or 1
        return cls(logged, centre, spread, offset)

    @classmethod
    def as_recorded(cls, p: int) -> "Units":
        return cls(np.zeros(p, bool), np.zeros(p), np.ones(p), np.zeros(p))

    def stretch(self, values: Floats) -> Floats:
        """The derivative of `back`, where it gives these values."""
        return self.spread * np.where(self.logged, values + self.offset, 1)

    def forward(self, values: Floats) -> Floats:
        values = values + self.offset
        values[:, self.logged] = np.log(values[:, self.logged].clip(1e-300))
        values -= self.centre
        values /= self.spread
        return values

    def back(self, scores: Floats) -> Floats:
        values = self.centre + self.spread * scores
        values[:, self.logged] = np.exp(values[:, self.logged].clip(max=300))
        return values - self.offset


def _unpredicted(column: Floats) -> float:
    """The spread of a column's steps if they are much smaller than it is, and otherwise its own spread."""
    steps, spread = np.nan_to_num(np.diff(column)), np.nanstd(column)
    moves = np.sqrt(steps @ steps / max(np.count_nonzero(steps), 1))
    return float(max(moves if 0 < moves < spread / 2 else spread, 1e-300))
