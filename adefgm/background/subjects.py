"""What short series do to a panel, under x_t = level + sum_h A_h (x_(t-h) - level) + e_t.

A subject's mean holds its own surprises. So the centred past correlates with the centred surprise (Nickell,
1981), and the subjects' means inherit a share of the dependence within them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats
from adefgm.errors import DataError
from adefgm.table.timeline import moments_of, subjects_of

HORIZON = 30
"""Rows further apart than this are taken to be independent."""


@dataclass(frozen=True, eq=False)
class Responses:
    """Horizon x p x p: how x_(t+h) answers e_t, and the covariance of e_t."""

    impulses: Floats
    covariance: Floats

    @classmethod
    def of(cls, slopes: Floats, covariance: Floats) -> "Responses":
        """`slopes` is lags x targets x sources. An answer that would grow with time is held level."""
        impulses = np.zeros((HORIZON if slopes.any() else 1, *covariance.shape))
        impulses[0] = np.eye(len(covariance))
        for h in range(1, len(impulses)):
            impulses[h] = sum(slope @ impulses[h - lag] for lag, slope in enumerate(slopes[:h], start=1))
            impulses[h] /= max(1, np.abs(np.diagonal(impulses[h])).max())
        return cls(impulses, covariance)

    def centring_bias(self, pairs: Floats, lag: int) -> Floats:
        """Sources x targets: the mean of centred x_(t-lag) e_t, given `pair_weights(index, 1)`."""
        later = np.append(pairs[lag:], np.zeros(lag))[: len(self.impulses)]
        return np.asarray(-np.tensordot(later, self.impulses, 1) @ self.covariance)

    def noise_of_means(self, pairs: Floats) -> Floats:
        """The covariance of a subject's mean around its level, given `pair_weights(index, 2)` per subject."""
        steps = np.arange(len(self.impulses))
        mixed = np.tensordot(pairs[np.abs(steps[:, None] - steps)], self.impulses, 1)
        return np.asarray((self.impulses @ self.covariance @ mixed.mT).sum(axis=0))


def pair_weights(index: pd.Index, kept: Bools, power: int) -> Floats:
    """For each distance from 0: the pairs of a subject's `kept` rows so far apart, over its rows^power."""
    subjects, moments = subjects_of(index), moments_of(index)
    assert subjects is not None
    keys = (subjects * (moments.max() + HORIZON + 1) + moments)[kept]
    weights = np.bincount(subjects[kept])[subjects[kept]] ** -float(power)
    return np.array([weights @ np.isin(keys + distance, keys) for distance in range(HORIZON)])


def without_traits(
    table: pd.DataFrame, adjust_for: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """A panel less the variables that never change within a subject, and each subject's values of them."""
    if (subjects := subjects_of(table.index)) is None:
        return table, None
    by_subject = table.drop(columns=list(adjust_for)).groupby(subjects)
    fixed = by_subject.nunique().max() <= 1
    if np.count_nonzero(~fixed) < 2:
        raise DataError(
            f"Fewer than 2 columns change within a value of {table.index.names[0]!r}. "
            "Keep one row for each, or say that there is no subject."
        )
    return table.drop(columns=fixed.index[fixed]), by_subject.first().loc[:, fixed]
