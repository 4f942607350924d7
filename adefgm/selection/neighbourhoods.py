"""Each variable's features regressed on those of its neighbours, many variables at a time.

A slot is one candidate neighbour in one variable's regression. For every slot this keeps the covariance of
the candidate's features with the variable's (the score) and with themselves (the spread), both given the
variable's other neighbours.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from adefgm.arrays import Bools, Floats, Ints

BATCH_CELLS = 1 << 18
"""Keeps a batch in the processor's cache."""


@dataclass(frozen=True, eq=False)
class _Batch:
    """b variables, each padded to k slots and to a regressors."""

    variables: Ints
    slots: Ints
    """b x k; -1 pads."""
    active: Bools
    """b x k x d: the features that are regressors."""
    columns: Ints
    """b x a: their rows of the Gram matrix."""
    inverse: Floats
    """b x a x a, of their own block with its ridge."""
    gram: Floats
    """b x k x d x a: between every slot's features and the regressors."""
    through: Floats
    """gram @ inverse."""
    cross: Floats
    """b x a x d: between the regressors and the variable."""

    def neighbours(self) -> tuple[Ints, Ints, Ints, Floats]:
        """For each slot in use: its variable and place here, its d regressors, and their inverse spread."""
        owners, places = np.nonzero(self.active.any(axis=2))
        mask = self.active[owners, places]
        rows = (self.active.reshape(len(self.slots), -1).cumsum(axis=1) - 1).reshape(self.active.shape)
        rows = rows[owners, places]
        both = mask[:, :, None] & mask[:, None]
        blocks = self.inverse[owners[:, None, None], rows[:, :, None], rows[:, None]]
        return owners, places, rows, np.linalg.inv(np.where(both, blocks, np.eye(mask.shape[1]))) * both


class Neighbourhoods:
    def __init__(self, gram: Floats, d: int, owner: Ints, other: Ints, noise: float) -> None:
        """Slot i is the candidate `other[i]` of the variable `owner[i]`. `noise` is a ridge on all."""
        p = len(gram) // d
        self.gram, self.owner, self.other, self.noise = gram, owner, other, noise
        blocks = gram.reshape(p, d, p, d)
        self.own = blocks[np.arange(p), :, np.arange(p)].astype(float)
        """p x d x d: each variable's covariance, and `residual` what its neighbours leave of it."""
        self.residual = self.own.copy()
        self.cross = blocks[other, :, owner].astype(float)
        self.score, self.spread = self.cross.copy(), self.own[other]
        self.weights = np.zeros((len(owner), d))
        """How fully each slot's features are adjusted for, from 0 to 1."""
        self.watch(np.ones(len(owner), bool))

    def watch(self, slots: Bools) -> None:
        """Renew only these slots from now on. The others must have no weight."""
        listed = np.flatnonzero(slots)
        listed = listed[np.argsort(self.owner[listed], kind="stable")]
        self._counts = np.bincount(self.owner[listed], minlength=len(self.own))
        self._slots = np.full((len(self.own), max(1, self._counts.max())), -1)
        self._slots[np.arange(self._slots.shape[1]) < self._counts[:, None]] = listed

    def regress(self, variables: Ints) -> None:
        """Renew these variables' slots after their weights changed."""
        for batch in self._batches(variables):
            slopes, listed = batch.inverse @ batch.cross, batch.slots >= 0
            b, k, d, a = batch.gram.shape
            score = -(batch.gram.reshape(b, k * d, a) @ slopes).reshape(b, k, d, d)
            spread = -batch.gram @ batch.through.mT
            # A neighbour must not be adjusted for itself, so its share is put back.
            owners, places, rows, own = batch.neighbours()
            share = np.take_along_axis(batch.through[owners, places], rows[:, None], axis=2)
            score[owners, places] += share @ own @ slopes[owners[:, None], rows]
            spread[owners, places] += share @ own @ share.mT
            slots = batch.slots[listed]
            self.score[slots] = self.cross[slots] + score[listed]
            self.spread[slots] = self.own[self.other[slots]] + spread[listed]
            self.residual[batch.variables] = self.own[batch.variables] - batch.cross.mT @ slopes

    def slopes(self) -> sparse.csr_array:
        """pd x pd: all the regressions."""
        p, d, _ = self.own.shape
        parts = []
        for batch in self._batches(np.arange(p)):
            slopes = batch.inverse @ batch.cross
            owners, regressors, features = slopes.nonzero()
            rows = batch.variables[owners] * d + features
            parts.append((slopes[owners, regressors, features], rows, batch.columns[owners, regressors]))
        entries, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csr_array((entries.astype(np.float32), (rows, columns)), shape=self.gram.shape)

    def stand_ins(self) -> tuple[Ints, Ints, Floats, Floats]:
        """Slots in use, unused ones that overlap with them, and their score and spread as stand-ins."""
        parts = []
        for batch in self._batches(np.arange(len(self.own))):
            owners, places, rows, own = batch.neighbours()
            share = np.take_along_axis(batch.through[owners], rows[:, None, None], axis=3)
            restored, slots = share @ own[:, None], batch.slots[owners]
            overlaps = np.vecdot(restored, share) > np.diagonal(self.spread, 0, 1, 2)[slots] / 20 + self.noise
            link, place = (overlaps.any(axis=2) & (slots >= 0) & ~batch.active[owners].any(axis=2)).nonzero()
            rivals, restored = slots[link, place], restored[link, place]
            slopes = (batch.inverse @ batch.cross)[owners[link, None], rows[link]]
            score, spread = restored @ slopes, restored @ share[link, place].mT
            parts.append(
                (slots[link, places[link]], rivals, self.score[rivals] + score, self.spread[rivals] + spread)
            )
        links, rivals, score, spread = map(np.concatenate, zip(*parts, strict=True))
        return links, rivals, score, spread

    def _batches(self, variables: Ints) -> Iterator[_Batch]:
        """Variables with about as many regressors go together, so that little is padding."""
        d = self.own.shape[1]
        sizes = np.bincount(self.owner, np.count_nonzero(self.weights, axis=1), len(self.own))[variables]
        classes = np.ceil(np.log(sizes.clip(8)) / np.log(1.6))
        for size in np.unique(classes):
            group = variables[classes == size]
            group = group[np.argsort(self._counts[group], kind="stable")]
            cells = self._counts[group].clip(1).cumsum() * d * 1.6**size
            for part in np.split(group, np.flatnonzero(np.diff(cells // BATCH_CELLS)) + 1):
                yield self._batch(part)

    def _batch(self, variables: Ints) -> _Batch:
        d, size = self.own.shape[1], len(self.gram)
        slots = self._slots[variables, : max(1, self._counts[variables].max())]
        weights = self.weights[slots] * (slots >= 0)[:, :, None]
        active, features = weights > 0, self.other[slots, None] * d + np.arange(d)
        counts = active.sum(axis=(1, 2))
        used = np.arange(max(1, counts.max())) < counts[:, None]
        columns, ridge = np.zeros(used.shape, int), np.ones(used.shape)
        columns[used] = features[active]
        # The ridge shrinks the slope of a feature with weight w to about w times its size.
        spreads = np.diagonal(self.spread, 0, 1, 2)[slots][active].clip(0)
        ridge[used] = self.noise + spreads * (1 / weights[active] - 1)

        def rows(wanted: Ints) -> Floats:
            return self.gram.take(columns[:, None] * size + wanted[:, :, None]) * used[:, None].astype(float)

        inverse = np.linalg.inv(rows(columns) * used[:, :, None] + ridge[:, None] * np.eye(used.shape[1]))
        gram, shape = rows(features.reshape(len(slots), -1)), (*active.shape, -1)
        cross = rows(variables[:, None] * d + np.arange(d)).mT
        return _Batch(
            variables,
            slots,
            active,
            columns,
            inverse,
            gram.reshape(shape),
            (gram @ inverse).reshape(shape),
            cross,
        )
