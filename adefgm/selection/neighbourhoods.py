"""Each variable's features regressed on those of its neighbours, many variables at a time.

A slot is one candidate neighbour t in the regression of a variable s. With N the other neighbours of s and
G the Gram matrix, the slot keeps

    score = G_ts - G_tN (G_NN + ridge)⁻¹ G_Ns        spread = G_tt - G_tN (G_NN + ridge)⁻¹ G_Nt

Each feature of t has one line in the arrays `score` and `spread`, so a wide block costs only its own slots.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from adefgm.arrays import Bools, Floats, Ints
from adefgm.selection.blocks import Blocks

BATCH_CELLS = 1 << 17
"""Keeps a batch in the processor's cache."""


@dataclass(frozen=True, eq=False)
class _Batch:
    """b variables with d features, each padded to m lines and to a regressors."""

    variables: Ints
    lines: Ints
    """b x m: the lines of each variable's slots; -1 pads."""
    places: Ints
    """b x m: which regressor a line is, or -1."""
    columns: Ints
    """b x a: the regressors' features; -1 pads."""
    inverse: Floats
    """b x a x a, of their own block with its ridge."""
    gram: Floats
    """b x m x a: between every line and the regressors."""
    through: Floats
    """gram @ inverse."""
    cross: Floats
    """b x a x d: between the regressors and the variable."""
    slopes: Floats
    """inverse @ cross."""

    def put_back(self, owners: Ints, positions: Ints) -> tuple[Ints, Floats]:
        """For the slots on these lines: their regressors, and the spread of those given all the others."""
        places = self.places[owners, positions]
        both = (places[:, :, None] >= 0) & (places[:, None] >= 0)
        blocks = self.inverse[owners[:, :, None], places[:, :, None], places[:, None]]
        return places, np.linalg.inv(np.where(both, blocks, np.eye(places.shape[1]))) * both


class Neighbourhoods:
    def __init__(self, gram: Floats, blocks: Blocks, owner: Ints, other: Ints, noise: float) -> None:
        """Slot i is the candidate `other[i]` of the variable `owner[i]`. `noise` is a ridge on all."""
        self.gram = np.pad(gram, (0, 1))  # so that the feature -1 is zero
        self.blocks, self.owner, self.other, self.noise = blocks, owner, other, noise
        self.own = blocks.diagonal(self.gram).astype(float)
        """Each variable's covariance, and `residual` what its neighbours leave of it."""
        self.residual = self.own.copy()
        rooms = blocks.rooms[other]
        self.first = rooms.cumsum() - rooms
        """Each slot's first line."""
        self.slot = np.repeat(np.arange(len(owner)), rooms)
        """Each line's slot. `position` is its place there, and `feature` its row of the Gram matrix."""
        self.position = np.arange(len(self.slot)) - self.first[self.slot]
        self.feature = blocks.features[other[self.slot], self.position]
        self.cross = self.gram[self.feature[:, None], blocks.features[owner[self.slot]]]
        self.score, self.spread = self.cross.astype(float), self.own[other[self.slot], self.position]
        self.weights = np.zeros(len(self.slot))
        """How fully each line's feature is adjusted for, from 0 to 1."""
        self.watch(np.ones(len(owner), bool))

    def lines(self, slots: Ints, room: int) -> Ints:
        return self.first[slots, None] + np.arange(room)

    def watch(self, slots: Bools) -> None:
        """Renew only these slots from now on. The others must have no weight."""
        listed = np.flatnonzero(slots[self.slot])
        owners = self.owner[self.slot[listed]]
        self._counts = np.bincount(owners, minlength=len(self.own))
        self._lines = np.full((len(self.own), max(1, self._counts.max())), -1)
        self._lines[np.arange(self._lines.shape[1]) < self._counts[:, None]] = listed[
            np.argsort(owners, kind="stable")
        ]

    def regress(self, variables: Ints) -> None:
        """Renew these variables' slots after their weights changed."""
        for batch in self._batches(variables):
            d, fitted = batch.cross.shape[2], batch.gram @ batch.slopes
            for room, slots, owners, positions in self._slots(batch):
                through = batch.through[owners, positions]
                score, spread = fitted[owners, positions], batch.gram[owners, positions] @ through.mT
                # A neighbour must not be adjusted for itself, so its share is put back.
                used = np.flatnonzero((batch.places[owners, positions] >= 0).any(axis=1))
                places, own = batch.put_back(owners[used], positions[used])
                share = through[used[:, None, None], np.arange(room)[:, None], places[:, None]]
                restored = share @ own
                score[used] -= restored @ batch.slopes[owners[used], places]
                spread[used] -= restored @ share.mT
                lines = self.lines(slots, room)
                self.score[lines, :d] = self.cross[lines, :d] - score
                self.spread[lines, :room] = self.own[self.other[slots], :room, :room] - spread
            explained = batch.cross.mT @ batch.slopes
            self.residual[batch.variables, :d, :d] = self.own[batch.variables, :d, :d] - explained

    def slopes(self) -> sparse.csr_array:
        """F x F: all the regressions."""
        parts = []
        for batch in self._batches(np.arange(len(self.own))):
            owners, regressors, positions = batch.slopes.nonzero()
            rows = self.blocks.features[batch.variables[owners], positions]
            parts.append(
                (batch.slopes[owners, regressors, positions], rows, batch.columns[owners, regressors])
            )
        entries, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csr_array((entries, (rows, columns)), (len(self.gram) - 1,) * 2, dtype=np.float32)

    def stand_ins(self) -> Iterator[tuple[Ints, Ints, Floats, Floats]]:
        """Slots in use, unused ones that overlap with them, and their score and spread as stand-ins."""
        unused = np.bincount(self.slot, self.weights, len(self.owner)) == 0
        variances = self.spread[np.arange(len(self.slot)), self.position]
        for batch in self._batches(np.arange(len(self.own))):
            (_, m), d = batch.lines.shape, batch.cross.shape[2]
            for _, links, owners, positions in self._slots(batch, ~unused):
                places, own = batch.put_back(owners, positions)
                share = batch.through[owners[:, :, None], np.arange(m)[:, None], places[:, None]]
                restored, lines = share @ own, batch.lines[owners[:, 0]]
                overlaps = np.vecdot(restored, share) > variances[lines] / 20 + self.noise
                link, start = np.nonzero(overlaps & unused[self.slot[lines]])
                link, start = np.divmod(np.unique(link * m + start - self.position[lines[link, start]]), m)
                rivals, slopes = self.slot[lines[link, start]], batch.slopes[owners, places]
                for room, some in self.blocks.by_room(self.other[rivals]):
                    at = link[some, None], start[some, None] + np.arange(room)
                    score = self.score[lines[at], :d] + restored[at] @ slopes[link[some]]
                    spread = self.spread[lines[at], :room] + restored[at] @ share[at].mT
                    yield links[link[some]], rivals[some], score, spread

    def _slots(self, batch: _Batch, wanted: Bools | None = None) -> Iterator[tuple[int, Ints, Ints, Ints]]:
        """A batch's slots by their room: that room, the slots, and the two indices of their lines."""
        first = (batch.lines >= 0) & (self.position[batch.lines] == 0)
        owners, starts = np.nonzero(first if wanted is None else first & wanted[self.slot[batch.lines]])
        slots = self.slot[batch.lines[owners, starts]]
        for room, some in self.blocks.by_room(self.other[slots]):
            yield room, slots[some], owners[some, None], starts[some, None] + np.arange(room)

    def _batches(self, variables: Ints) -> Iterator[_Batch]:
        """Variables with about as many regressors go together, so that little is padding."""
        sizes = np.bincount(self.owner[self.slot], self.weights > 0, len(self.own))[variables]
        classes = np.ceil(np.log(sizes.clip(8)) / np.log(1.6))
        for room, some in self.blocks.by_room(variables):
            for size in np.unique(classes[some]):
                group = variables[some[classes[some] == size]]
                group = group[np.argsort(self._counts[group], kind="stable")]
                cells = self._counts[group].clip(1).cumsum() * 1.6**size
                for part in np.split(group, np.flatnonzero(np.diff(cells // BATCH_CELLS)) + 1):
                    yield self._batch(part, room)

    def _batch(self, variables: Ints, room: int) -> _Batch:
        lines = self._lines[variables, : max(1, self._counts[variables].max())]
        active = (lines >= 0) & (self.weights[lines] > 0)
        places, counts = np.where(active, active.cumsum(axis=1) - 1, -1), active.sum(axis=1)
        used, regressors = np.arange(max(1, counts.max())) < counts[:, None], lines[active]
        columns, ridge = np.full(used.shape, -1), np.ones(used.shape)
        columns[used] = self.feature[regressors]
        # The ridge shrinks the slope of a feature with weight w to about w times its size.
        spreads = self.spread[regressors, self.position[regressors]].clip(0)
        ridge[used] = self.noise + spreads * (1 / self.weights[regressors] - 1)

        def against_regressors(features: Ints) -> Floats:
            size = len(self.gram)
            return self.gram.take((columns % size * size)[:, None] + features[:, :, None] % size).astype(
                float
            )

        inverse = np.linalg.inv(against_regressors(columns) + ridge[:, None] * np.eye(used.shape[1]))
        gram = against_regressors(np.where(lines >= 0, self.feature[lines], -1))
        cross = against_regressors(self.blocks.features[variables, :room]).mT
        return _Batch(
            variables, lines, places, columns, inverse, gram, gram @ inverse, cross, inverse @ cross
        )
