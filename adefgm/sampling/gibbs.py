"""The Gibbs sampler of an additive model, on the nodes of a `Grid`.

    log p(x) = sum_s [log weight(x_s) + node_s . u(x_s)] + sum_{s<t} u(x_s)' W_st u(x_t) - A

All chains move at once, and so do variables that share no edge.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from adefgm.arrays import Floats, Ints
from adefgm.bases.encoding import Grid
from adefgm.coefficients import Coefficients
from adefgm.losses.conditionals import CHUNK, SPARSE_SHARE, node_logits, relative_weights


@dataclass(frozen=True, eq=False)
class _Batch:
    """Variables that share no edge."""

    variables: Ints
    coupling: Any
    """Their rows of W, sparse or dense."""
    forward: Floats
    """b x m x (d + 1): each node's pair features, then its own logit."""


class Chains:
    """Many Markov chains, each at one node of every variable. They persist when the model changes."""

    def __init__(self, grid: Grid, terms: Floats, nodes: Ints, rng: np.random.Generator) -> None:
        """`nodes` is p x chains: where they start."""
        self.grid, self.terms, self.rng = grid, terms.astype(np.float32), rng
        self.nodes = nodes.astype(np.int16)
        self.table = np.ascontiguousarray(grid.features[:, :, : terms.shape[1]], np.float32)
        self.pair_features = features_at(self.table, self.nodes)
        self._batches: list[_Batch] = []

    def follow(self, coefficients: Coefficients) -> None:
        """Set the model that later sweeps draw from."""
        p, m, d = self.table.shape
        self.coupling = coefficients.coupling(self.terms).astype(np.float32)
        self.logits = node_logits(self.grid, coefficients.node).astype(np.float32)
        forward = np.concatenate([self.table, self.logits[:, :, None]], axis=2)
        matrix = self.coupling if self.coupling.nnz < SPARSE_SHARE * (p * d) ** 2 else self.coupling.toarray()
        colours = _colours(coefficients.pruned())
        size = max(1, CHUNK // (m * self.nodes.shape[1]))
        self._batches = []
        for colour in range(colours.max() + 1):
            alike = np.flatnonzero(colours == colour)
            for variables in np.array_split(alike, -(-len(alike) // size)):
                rows = (variables[:, None] * d + np.arange(d)).ravel()
                self._batches.append(_Batch(variables, matrix[rows], forward[variables]))

    def sweep(self, times: int = 1) -> None:
        """Redraw every variable from its distribution given the others."""
        p, d, n = self.pair_features.shape
        flat = self.pair_features.reshape(p * d, n)
        for _ in range(times):
            for batch in self._batches:
                inputs = np.ones((len(batch.variables), d + 1, n), np.float32)
                inputs[:, :d] = (batch.coupling @ flat).reshape(-1, d, n)
                nodes = pick(batch.forward @ inputs, self.rng)
                self.nodes[batch.variables] = nodes
                self.pair_features[batch.variables] = features_at(self.table[batch.variables], nodes)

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


def pick(logits: Floats, rng: np.random.Generator) -> Ints:
    """Draw one node for each variable and chain from b x m x n logits, which are overwritten."""
    totals, _ = relative_weights(logits)
    for node in range(1, totals.shape[1]):  # several times faster than cumsum along a middle axis
        totals[:, node] += totals[:, node - 1]
    level = totals[:, -1] * (1 - rng.random(totals[:, -1].shape, np.float32))
    return (totals < level[:, None]).sum(axis=1, dtype=np.int16)


def independent_nodes(logits: Floats, n: int, rng: np.random.Generator) -> Ints:
    """p x n independent draws, from p x m logits."""
    totals = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=float).cumsum(axis=1)
    return np.array([np.searchsorted(row, row[-1] * (1 - rng.random(n))) for row in totals])


def features_at(table: Floats, nodes: Ints) -> Floats:
    """b x D x n features at b x n nodes, from a b x m x D table."""
    b, m, width = table.shape
    rows = table.reshape(b * m, width).take(nodes + m * np.arange(b)[:, None], axis=0)
    return np.ascontiguousarray(rows.transpose(0, 2, 1))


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
