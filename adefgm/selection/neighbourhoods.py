"""Each variable's features regressed on those of its neighbours, many variables at a time.

A slot is one candidate neighbour t in the regression of a variable s. With N the other neighbours of s and
G the Gram matrix on the rows that have s, the slot keeps

    score = G_ts - G_tN (G_NN + ridge)⁻¹ G_Ns        spread = G_tt - G_tN (G_NN + ridge)⁻¹ G_Nt

Each feature of t has one line in the arrays `score` and `spread`, so a wide block costs only its own slots.
"""

from collections.abc import Callable, Iterator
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
    regressors: Ints
    """b x a: their lines."""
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
    def __init__(
        self, gram_of: Callable[[int, Ints], Floats], blocks: Blocks, owner: Ints, other: Ints, noise: float
    ) -> None:
        """Slot i is the block `other[i]` as a candidate of the variable `owner[i]`.

        `gram_of(s, features)` is the Gram matrix for the regression of s. `noise` is a ridge on all.
        """
        self.blocks, self.owner, self.other, self.noise = blocks, owner, other, noise
        rooms = blocks.rooms[other]
        self.first = rooms.cumsum() - rooms
        """Each slot's first line."""
        self.slot = np.repeat(np.arange(len(owner)), rooms)
        """Each line's slot. `position` is its place there, and `feature` its row of the Gram matrix."""
        self.position = np.arange(len(self.slot)) - self.first[self.slot]
        self.feature = blocks.features[other[self.slot], self.position]
        self._gather(gram_of)
        self.residual = self.own.copy()
        """What each variable's neighbours leave of its covariance."""
        self.score, self.spread = self.cross.astype(float), self.variance.astype(float)
        self.weights = np.zeros(len(self.slot))
        """How fully each line's feature is adjusted for, from 0 to 1."""
        self.watch(np.ones(len(owner), bool))

    def _gather(self, gram_of: Callable[[int, Ints], Floats]) -> None:
        """Copy each variable's small Gram matrix: of a zero, its own features, and those of its lines."""
        blocks, owners, grams = self.blocks, self.owner[self.slot], []
        p, d = len(blocks), blocks.rooms.max()
        by_owner, self._place = np.argsort(owners, kind="stable"), np.zeros(len(owners), int)
        real = by_owner[self.feature[by_owner] >= 0]
        widths = np.diff(blocks.starts)[:p]
        for s, lines in enumerate(np.split(real, owners[real].searchsorted(np.arange(1, p)))):
            features = np.concatenate([blocks.features[s, : widths[s]], self.feature[lines]])
            gram = np.zeros((len(features) + 1,) * 2, np.float32)
            gram[1:, 1:] = gram_of(s, features)
            grams.append(gram.ravel())
            self._place[lines] = 1 + widths[s] + np.arange(len(lines))
        self._sides = 1 + widths + np.bincount(owners[real], minlength=p)
        self._grams, self._offsets = np.concatenate(grams), (self._sides**2).cumsum() - self._sides**2
        self._own_places = (1 + np.arange(d)) * (np.arange(d) < widths[:, None])
        self.own = self._entries(np.arange(p), self._own_places, self._own_places)
        places, in_slot = (
            self._place[:, None],
            np.arange(d) < np.diff(blocks.starts)[self.other[self.slot], None],
        )
        self.cross = self._entries(owners, places, self._own_places[owners])[:, 0]
        self.variance = self._entries(
            owners, places, (self._place[self.first[self.slot], None] + np.arange(d)) * in_slot
        )[:, 0]

    def _entries(self, variables: Ints, rows: Ints, columns: Ints) -> Floats:
        starts = self._offsets[variables, None] + self._sides[variables, None] * rows
        return self._grams.take(starts[:, :, None] + columns[:, None]).astype(float)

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
                self.spread[lines, :room] = self.variance[lines, :room] - spread
            explained = batch.cross.mT @ batch.slopes
            self.residual[batch.variables, :d, :d] = self.own[batch.variables, :d, :d] - explained

    def slopes(self) -> sparse.csr_array:
        """F x F: all the regressions."""
        parts = []
        for batch in self._batches(np.arange(len(self.own))):
            owners, regressors, positions = batch.slopes.nonzero()
            rows = self.blocks.features[batch.variables[owners], positions]
            parts.append(
                (
                    batch.slopes[owners, regressors, positions],
                    rows,
                    self.feature[batch.regressors[owners, regressors]],
                )
            )
        entries, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csr_array((entries, (rows, columns)), (len(self.blocks.orders),) * 2, dtype=np.float32)

    def stand_ins(self, n_slots: int) -> Iterator[tuple[Ints, Ints, Floats, Floats]]:
        """Of the first slots: those in use, unused ones that overlap, and their score and spread instead."""
        used, first = np.bincount(self.slot, self.weights) > 0, np.arange(len(self.owner)) < n_slots
        unused = first & ~used
        variances = self.spread[np.arange(len(self.slot)), self.position]
        for batch in self._batches(np.arange(len(self.own))):
            (_, m), d = batch.lines.shape, batch.cross.shape[2]
            for _, links, owners, positions in self._slots(batch, first & used):
                places, own = batch.put_back(owners, positions)
                share = batch.through[owners[:, :, None], np.arange(m)[:, None], places[:, None]]
                restored, lines = share @ own, batch.lines[owners[:, 0]]
                overlaps = np.vecdot(restored, share) > variances[lines] / 20 + self.noise
                link, start = np.nonzero(overlaps & (lines >= 0) & unused[self.slot[lines]])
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
        used, chosen = np.arange(max(1, counts.max())) < counts[:, None], lines[active]
        regressors, ridge = np.zeros(used.shape, int), np.ones(used.shape)
        regressors[used] = chosen
        # The ridge shrinks the slope of a feature with weight w to about w times its size.
        spreads = self.spread[chosen, self.position[chosen]].clip(0)
        ridge[used] = self.noise + spreads * (1 / self.weights[chosen] - 1)
        columns = self._place[regressors] * used
        inverse = np.linalg.inv(
            self._entries(variables, columns, columns) + ridge[:, None] * np.eye(used.shape[1])
        )
        gram = self._entries(variables, self._place[lines] * (lines >= 0), columns)
        cross = self._entries(variables, columns, self._own_places[variables, :room])
        return _Batch(
            variables, lines, places, regressors, inverse, gram, gram @ inverse, cross, inverse @ cross
        )
