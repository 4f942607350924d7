"""A cheap stand-in for the Hessian of the conditional losses on a working set of pairs.

Variable s contributes the mean over rows of C_s(row) (x) u u', where C_s is the conditional covariance of
its features and u holds its neighbours' features. Replacing C_s by its mean leaves C_s (x) G_s, with
G_s a block of the Gram matrix. Applying that costs nothing per row, and it holds the stiff
directions, such as a market factor, that make plain gradient steps slow.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from adefgm.additive.pair_index import PairIndex
from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases.ragged import BlockDiagonal, classes

CENTRED = 1e-3
"""Features whose means are all smaller than this are taken to have none."""


@dataclass(frozen=True, eq=False)
class _Batch:
    """b variables of d pair features and about k regressors, whose rows of W fill b x d x k slots."""

    variables: Ints
    slots: slice
    gram: Floats
    """b x k x k, or the whole Gram matrix where gathering would not pay."""


class _Regressions:
    """Where each coefficient sits in the variables' regressions. Depends on the working set alone.

    The first slots hold each variable's mean natural parameters, and the rest the batches' rows of W.
    """

    def __init__(self, index: PairIndex, gram: Floats, means: Floats) -> None:
        layout, cells = index.layout, index.cells
        owners, n_features = layout.pair.owners[cells.rows], layout.pair.total
        used = np.zeros((len(layout), n_features), bool)
        used[owners, cells.columns] = True
        self.index, self.n_regressors = index, used.sum(axis=1)
        # Rounding up by at most a quarter lets a few batched products serve all variables.
        rooms = np.ceil(1.25 ** np.ceil(np.log(self.n_regressors.clip(1)) / np.log(1.25)) / 8).astype(int) * 8
        rooms[rooms > n_features / 3] = n_features

        first, size = np.zeros(len(layout), int), layout.features.total
        self.batches: list[_Batch] = []
        self.stiffness = np.ones(len(layout))
        linked = np.flatnonzero(self.n_regressors)
        for variables in (linked[alike] for alike in classes(layout.pair.sizes[linked], rooms[linked])):
            own, room = used[variables], rooms[variables[0]]
            each = layout.pair.sizes[variables[0]] * room
            first[variables] = size + each * np.arange(len(variables))
            block, variances = gram, np.diagonal(gram)
            if room < n_features:
                columns = np.argsort(~own, axis=1, kind="stable")[:, :room]
                block = np.stack([gram.take(row, 0).take(row, 1) for row in columns])
                own, variances = np.take_along_axis(own, columns, axis=1), variances[columns]
            self.batches.append(_Batch(variables, slice(size, size := size + each * len(variables)), block))
            self.stiffness[variables] = _top_eigenvalues(block, own, variances)

        ranks = (used | (rooms == n_features)[:, None]).cumsum(axis=1, dtype=np.int32)[
            owners, cells.columns
        ] - 1
        slots = first[owners] + layout.pair.offsets[cells.rows] * rooms[owners] + ranks
        entries, n_node = cells.weights.tocoo(), layout.node.total
        parts = [
            (np.ones(n_node), layout.node_rows, np.arange(n_node)),
            (entries.data, slots[entries.row], n_node + entries.col),
        ]
        self.centred = bool(np.abs(means).max(initial=0) < CENTRED)
        if not self.centred:
            rows, columns = layout.pair_rows[cells.rows[entries.row]], cells.columns[entries.row]
            parts.append((entries.data * means[columns], rows, n_node + entries.col))
        weights, *places = map(np.concatenate, zip(*parts, strict=True))
        self.scatter = sparse.coo_array((weights.astype(gram.dtype), places), (size, index.groups.total))
        """Takes the coefficients to the slots, and `gather` takes them back."""
        self.gather = self.scatter.T


def _times_gram(rows: Floats, gram: Floats) -> Floats:
    return (rows.reshape(-1, len(gram)) @ gram).reshape(rows.shape) if gram.ndim == 2 else rows @ gram


def _top_eigenvalues(gram: Floats, used: Bools, variances: Floats) -> Floats:
    """A few power steps on each variable's block, scaled to unit diagonal."""
    scale = (used / np.sqrt(variances.clip(1e-12)))[:, None].astype(gram.dtype)
    vector, length = used[:, None].astype(gram.dtype), np.ones(1)
    for _ in range(4):
        vector = _times_gram(vector * scale, gram) * scale
        length = np.linalg.norm(vector, axis=2, keepdims=True).clip(1e-12)
        vector /= length
    return length.ravel().clip(1)


class GatheredCurvature:
    def __init__(
        self,
        index: PairIndex,
        gram: Floats,
        means: Floats,
        covariance: BlockDiagonal,
        previous: "GatheredCurvature | None",
        squares: Floats | None = None,
    ) -> None:
        """`squares` is the mean square, over the rows, of the gradient in each of `index.cells`.

        It far exceeds the stand-in where rare values come together, and the excess joins the diagonal.
        """
        layout, cells, variances = index.layout, index.cells, np.diagonal(gram)
        reusable = previous is not None and previous.regressions.index is index
        self.regressions: _Regressions = (
            previous.regressions if previous and reusable else _Regressions(index, gram, means)
        )
        # The floor covers features that coincide, and the rounding where the others all but fix a variable.
        floor = 1e-5 * (layout.features.sums(covariance.diagonal()) + layout.pair.sums(variances)) + 1e-9
        self.covariance = covariance.plus_diagonal(layout.features.repeat(floor)).astype(gram.dtype)
        paired = self.covariance.corner(layout.pair)
        self.pair_covariances = [paired[batch.variables] for batch in self.regressions.batches]
        self.node_metric = self.covariance.corner(layout.node) * (1 if self.regressions.centred else 2)

        own, other = paired.diagonal()[cells.rows], variances[cells.columns]
        owners = layout.pair.owners[cells.rows]
        degrees = np.bincount(np.concatenate(index.ends[: 1 + index.tied]), minlength=len(layout))
        bound = other * self.regressions.stiffness[owners] + 2 * degrees[owners] * means[cells.columns] ** 2
        self.damping = np.zeros(index.groups.total, gram.dtype)
        if squares is not None:
            self.damping[layout.node.total :] = cells.to_diagonal(squares - 2 * own * other).clip(0)
        metric = cells.to_diagonal(own * bound) + self.damping[layout.node.total :] + 1e-9
        self.edge_metric = metric.astype(gram.dtype)

    def __call__(self, vector: Floats) -> Floats:
        slots, n_features = self.regressions.scatter @ vector, self.covariance.segments.total
        slots[:n_features] = self.covariance @ slots[:n_features]
        for batch, covariance in zip(self.regressions.batches, self.pair_covariances, strict=True):
            rows = slots[batch.slots].reshape(*covariance.shape[:2], -1)
            np.matmul(covariance, _times_gram(rows, batch.gram), out=rows)
        return np.asarray(self.regressions.gather @ slots + self.damping * vector)
