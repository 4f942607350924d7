"""The Gibbs sampler of an additive model, on the nodes of a `Grid`.

    log p(x) = sum_s [log weight(x_s) + node_s . u(x_s)] + sum_{s<t} u(x_s)' W_st u(x_t) - A

All chains move at once, and so do variables that share no edge.
"""

from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

from adefgm.additive.coefficients import Coefficients
from adefgm.additive.conditionals import CHUNK, node_logits, relative_weights
from adefgm.arrays import Floats, Ints
from adefgm.bases.encoding import NO_WEIGHT, Grid

BLOCK = 32
"""The number of variables whose fields come from one matrix product. Smaller products are inefficient."""
DENSE_SHARE = 0.15
"""Above this share of all pairs, BLAS beats the sparse product."""


@dataclass(frozen=True, eq=False)
class _Block:
    """Variables that are next to one another in the sweep."""

    variables: Ints
    batches: list[slice]
    """Runs of them that share no edge."""
    coupling: Any
    """Their rows of W, sparse or dense."""
    inner: Floats
    """The part of those rows that joins them to one another, if there are several batches."""


class Chains:
    """Many Markov chains, each at one node of every variable. They persist when the model changes."""

    def __init__(self, grid: Grid, terms: Floats, nodes: Ints, rng: np.random.Generator) -> None:
        """`nodes` is p x chains: where they start."""
        self.grid, self.terms, self.rng = grid, terms.astype(np.float32), rng
        self.nodes = nodes.astype(np.int16)
        self.table = np.ascontiguousarray(grid.features[:, :, : terms.shape[1]], np.float32)
        self.pair_features = features_at(self.table, self.nodes)
        self.free = np.ones(len(nodes), bool)
        self._pairs: Ints | None = None

    def hold(self, variable: int, features: Floats) -> None:
        """Keep a variable where it has these d x chains pair features. Call this before `follow`."""
        self.pair_features[variable], self.free[variable] = features, False

    def follow(self, coefficients: Coefficients) -> None:
        """Set the model that later sweeps draw from."""
        _, m, d = self.table.shape
        if self._pairs is None or not np.array_equal(self._pairs, coefficients.pairs):
            self._pairs = coefficients.pairs
            colours = np.where(self.free, _colours(coefficients), -1)
            self._schedule = _schedule(colours, max(1, CHUNK // (m * self.nodes.shape[1])))
        self.coupling = _coupling(coefficients, self.terms)
        self.logits = node_logits(self.grid, coefficients.node).astype(np.float32)
        self.forward = np.concatenate([self.table, self.logits[:, :, None]], axis=2)
        self._blocks = []
        for variables, batches in self._schedule:
            rows = (variables[:, None] * d + np.arange(d)).ravel()
            coupling = self.coupling[rows]
            inner: Any = coupling[:, rows] if len(batches) > 1 else np.empty(0)
            inner = inner.toarray() if sparse.issparse(inner) else inner
            self._blocks.append(_Block(variables, batches, coupling, inner))

    def sweep(self, times: int = 1, mirrored: float = 0.0) -> None:
        """Redraw every variable from its distribution given the others.

        The share `mirrored` of the draws jump to the opposite quantile instead. This over-relaxation leaves
        the distribution as it is, and makes a common factor mix many times faster.
        """
        for _ in range(times):
            for block in self._blocks:
                self._redraw(block, mirrored)

    def _redraw(self, block: _Block, mirrored: float) -> None:
        """Draw each batch of the block in turn, by inverting its conditional distribution functions."""
        p, d, n = self.pair_features.shape
        inputs = np.ones((len(block.variables), d + 1, n), np.float32)
        inputs[:, :d] = (block.coupling @ self.pair_features.reshape(p * d, n)).reshape(-1, d, n)
        nodes, forward, table = (whole[block.variables] for whole in (self.nodes, self.forward, self.table))
        chance = 1 - self.rng.random(nodes.shape, np.float32)
        mirror = self.rng.random(nodes.shape, np.float32) < mirrored if mirrored else None
        features, moves = self.pair_features[block.variables], np.empty((len(nodes), d, n), np.float32)
        for some in block.batches:
            if some.start:  # the block's earlier batches have moved since its fields were computed
                earlier = block.inner[some.start * d : some.stop * d, : some.start * d]
                inputs[some, :d] += (earlier @ moves[: some.start].reshape(-1, n)).reshape(-1, d, n)
            totals = _running_totals(forward[some] @ inputs[some])
            level = totals[:, -1] * chance[some]
            if mirror is not None:
                np.copyto(level, _opposite(totals, nodes[some], chance[some]), where=mirror[some])
            nodes[some] = (totals < level[:, None]).sum(axis=1, dtype=np.int16)
            drawn = features_at(table[some], nodes[some])
            np.subtract(drawn, features[some], out=moves[some])
            features[some] = drawn
        self.nodes[block.variables], self.pair_features[block.variables] = nodes, features

    def energy(self) -> Floats:
        """B(x) of equation (4), with the nodes' log weights, for each chain."""
        flat = self.pair_features.reshape(-1, self.nodes.shape[1])
        own = np.take_along_axis(self.logits, self.nodes, axis=1).sum(axis=0, dtype=float)
        return own + np.einsum("kn,kn->n", flat, self.coupling @ flat) / 2

    def positions(self) -> Floats:
        """p x chains, each drawn evenly from its node's cell; a discrete node keeps its exact value."""
        centres = np.take_along_axis(self.grid.positions, self.nodes, axis=1)
        widths = np.take_along_axis(self.grid.widths, self.nodes, axis=1)
        return centres + widths * (self.rng.random(centres.shape) - 0.5)


def _running_totals(logits: Floats) -> Floats:
    """Turn b x m x n logits into cumulative weights along the nodes. Both ways beat `cumsum` severalfold."""
    weights, _ = relative_weights(logits)
    b, m, n = weights.shape
    if b * n < 4096 and m <= 96:
        return _triangle(m) @ weights
    for node in range(1, m):
        weights[:, node] += weights[:, node - 1]
    return weights


@cache
def _triangle(m: int) -> Floats:
    return np.tri(m, dtype=np.float32)


def _opposite(totals: Floats, nodes: Ints, chance: Floats) -> Floats:
    """The cumulative weight that lies as far from the top as a point in each node lies from the bottom."""
    b, m, n = totals.shape
    places = (nodes + m * np.arange(b)[:, None]) * n + np.arange(n)
    top, bottom = totals.take(places), totals.take(places - n) * (nodes > 0)
    whole = totals[:, -1]
    return np.maximum(whole - bottom - chance * (top - bottom), 1e-7 * whole)


def independent_nodes(logits: Floats, n: int, rng: np.random.Generator) -> Ints:
    """p x n independent draws, from p x m logits."""
    counts = rng.multinomial(n, softmax(logits.astype(float), axis=1))
    nodes = np.tile(np.arange(logits.shape[1]), len(logits)).repeat(counts.ravel()).reshape(-1, n)
    return rng.permuted(nodes, axis=1, out=nodes)


def nearest_nodes(grid: Grid, positions: Floats, rng: np.random.Generator) -> Ints:
    """The nodes closest to p x n positions. A missing one is drawn from the base measure."""
    nodes = independent_nodes(grid.log_weights, positions.shape[1], rng)
    for variable, row in enumerate(positions):
        known = ~np.isnan(row)
        distances = np.abs(row[known, None] - grid.positions[variable])
        nodes[variable, known] = np.where(grid.log_weights[variable] > NO_WEIGHT, distances, np.inf).argmin(1)
    return nodes


def features_at(table: Floats, nodes: Ints) -> Floats:
    """b x D x n features at b x n nodes, from a b x m x D table."""
    b, m, width = table.shape
    rows = table.reshape(b * m, width).take(nodes + m * np.arange(b)[:, None], axis=0)
    return np.ascontiguousarray(rows.transpose(0, 2, 1))


def _coupling(coefficients: Coefficients, terms: Floats) -> Any:
    """W, dense where that is the faster to multiply by."""
    p, d = len(coefficients.node), terms.shape[1]
    if 2 * np.count_nonzero(coefficients.norms) < DENSE_SHARE * p * p and p > BLOCK:
        coupling = coefficients.coupling(terms).astype(np.float32)
        coupling.eliminate_zeros()
        return coupling
    (source, target), blocks = coefficients.ends, coefficients.blocks(terms)
    matrix = np.zeros((p, d, p, d), np.float32)
    matrix[source, :, target], matrix[target, :, source] = blocks, blocks.transpose(0, 2, 1)
    return matrix.reshape(p * d, p * d)


def _schedule(colours: Ints, batch_size: int) -> list[tuple[Ints, list[slice]]]:
    """Cut the colour classes into batches that fit the cache, and join small batches into blocks."""
    blocks: list[list[Ints]] = [[]]
    for colour in np.unique(colours[colours >= 0]):
        alike = np.flatnonzero(colours == colour)
        for batch in np.array_split(alike, -(-len(alike) // batch_size)):
            if blocks[-1] and sum(map(len, blocks[-1])) + len(batch) > BLOCK:
                blocks.append([])
            blocks[-1].append(batch)
    return [
        (np.concatenate(block), [slice(*ends) for ends in pairwise([0, *accumulate(map(len, block))])])
        for block in blocks
    ]


def _colours(coefficients: Coefficients) -> Ints:
    """A greedy colouring, hubs first: no edge joins two variables of one colour."""
    p = len(coefficients.node)
    upper = sparse.csr_array((np.ones(len(coefficients.pairs), bool), coefficients.ends), shape=(p, p))
    graph = (upper + upper.T).tocsr()
    starts, neighbours = graph.indptr.tolist(), graph.indices.tolist()
    colours = [-1] * p
    for variable in np.argsort(-np.diff(graph.indptr), kind="stable").tolist():
        taken = {colours[other] for other in neighbours[starts[variable] : starts[variable + 1]]}
        colours[variable] = next(colour for colour in range(p) if colour not in taken)
    return np.array(colours)
