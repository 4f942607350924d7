"""The Gibbs sampler of an additive model, on the nodes of a `Grid`.

    log p(x) = sum_s [log weight(x_s) + node_s . u(x_s)] + sum_{s<t} u(x_s)' W_st u(x_t) - A

All chains move at once, and so do variables that share no edge.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.special import softmax

from adefgm.additive.coefficients import Coefficients, fastest_form
from adefgm.additive.conditionals import CHUNK, logit_table, relative_weights
from adefgm.additive.pair_index import PairIndex
from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases.grid import Grid, look_up
from adefgm.bases.layout import Layout
from adefgm.bases.ragged import Segments

BLOCK = 32
"""The number of variables whose fields come from one matrix product. Smaller products are inefficient."""


@dataclass(frozen=True, eq=False)
class _Batch:
    """Variables that share no edge, and are drawn together."""

    source: int
    members: Ints
    """They are `grid.batches[source][members]`."""
    variables: slice
    features: slice
    """Their places in their block."""


@dataclass(frozen=True, eq=False)
class _Block:
    """Batches that follow one another in the sweep."""

    variables: Ints
    features: Ints
    batches: list[_Batch]


class Chains:
    """Many Markov chains, each at one node of every variable. They persist when the model changes."""

    def __init__(self, grid: Grid, layout: Layout, nodes: Ints, rng: np.random.Generator) -> None:
        """`nodes` is p x chains: where they start."""
        self.grid, self.layout, self.rng = grid, layout, rng
        self.nodes = nodes.astype(np.int16)
        self.pair_features = grid.features_at(self.nodes, layout.pair)
        self.free = np.ones(len(nodes), bool)
        self._index: PairIndex | None = None

    def hold(self, variable: int, features: Floats) -> None:
        """Keep a variable where it has these d x chains pair features. Call this before `follow`."""
        self.pair_features[self.layout.pair[variable]], self.free[variable] = features, False

    def follow(self, coefficients: Coefficients) -> None:
        """Set the model that later sweeps draw from."""
        if self._index is not coefficients.index:
            self._index = coefficients.index
            self._blocks = _schedule(self.grid, self._index, self.free, self.nodes.shape[1])
        self.coefficients, self.coupling = (
            coefficients,
            fastest_form(coefficients.coupling().astype(np.float32, copy=False)),
        )
        self._tables = [logit_table(rules, coefficients) for rules in self.grid.batches]
        self._couplings = []
        for block in self._blocks:
            rows = self.coupling[block.features]
            dense = rows.toarray() if sparse.issparse(rows) else rows  # far quicker to take columns from
            self._couplings.append((rows, dense[:, block.features]))

    def sweep(self, times: int = 1, mirrored: float = 0.0) -> None:
        """Redraw every variable from its distribution given the others.

        The share `mirrored` of the draws jump to the opposite quantile instead. This over-relaxation leaves
        the distribution as it is, and makes a common factor mix many times faster.
        """
        for _ in range(times):
            for block, (rows, inner) in zip(self._blocks, self._couplings, strict=True):
                self._redraw(block, rows @ self.pair_features, inner, mirrored)

    def _redraw(self, block: _Block, fields: Floats, inner: Floats, mirrored: float) -> None:
        """Draw each batch of the block in turn, by inverting its conditional distribution functions.

        `inner` is the part of W that joins the block's variables to one another.
        """
        nodes, features = self.nodes[block.variables], self.pair_features[block.features]
        chance = 1 - self.rng.random(nodes.shape, np.float32)
        mirror = self.rng.random(nodes.shape, np.float32) < mirrored if mirrored else None
        moves, n = np.empty_like(features), nodes.shape[1]
        for batch in block.batches:
            some, own, table = batch.variables, batch.features, self._tables[batch.source][batch.members]
            if own.start:  # the block's earlier batches have moved since its fields were computed
                fields[own] += inner[own, : own.start] @ moves[: own.start]
            inputs = np.ones((len(table), table.shape[2], n), np.float32)
            inputs[:, :-1] = fields[own].reshape(len(table), -1, n)
            totals = _running_totals(relative_weights(table, inputs)[0])
            level = totals[:, -1] * chance[some]
            if mirror is not None:
                np.copyto(level, _opposite(totals, nodes[some], chance[some]), where=mirror[some])
            nodes[some] = (totals < level[:, None]).sum(axis=1, dtype=np.int16)
            drawn = look_up(table, nodes[some])[:, :-1].reshape(-1, n)
            np.subtract(drawn, features[own], out=moves[own])
            features[own] = drawn
        self.nodes[block.variables], self.pair_features[block.features] = nodes, features

    def energy(self) -> Floats:
        """B(x) of equation (4), with the nodes' log weights, for each chain."""
        own = self._at_nodes([table[:, :, -1] for table in self._tables]).sum(axis=0)
        return own + np.einsum("kn,kn->n", self.pair_features, self.coupling @ self.pair_features) / 2

    def positions(self) -> Floats:
        """p x chains, each drawn evenly from its node's cell; a discrete node keeps its exact value."""
        centres = self._at_nodes([rules.positions for rules in self.grid.batches])
        widths = self._at_nodes([rules.widths for rules in self.grid.batches])
        return centres + widths * (self.rng.random(centres.shape) - 0.5)

    def _at_nodes(self, tables: list[Floats]) -> Floats:
        """p x chains, from a b x m table for each batch of the grid."""
        found = np.empty(self.nodes.shape)
        for rules, table in zip(self.grid.batches, tables, strict=True):
            found[rules.variables] = np.take_along_axis(table, self.nodes[rules.variables], axis=1)
        return found


def _running_totals(weights: Floats) -> Floats:
    """Cumulative sums along the nodes of b x m x n weights. Both ways beat `cumsum` severalfold."""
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


def independent_nodes(
    grid: Grid, n: int, rng: np.random.Generator, coefficients: Coefficients | None = None
) -> Ints:
    """p x n independent draws from the base measure, or with the node terms of `coefficients`."""
    nodes = np.empty((len(grid), n), int)
    for rules in grid.batches:
        logits = rules.log_weights if coefficients is None else coefficients.node_logits(rules)
        counts = rng.multinomial(n, softmax(logits.astype(float), axis=1))
        nodes[rules.variables] = (
            np.tile(np.arange(rules.n_nodes), len(rules)).repeat(counts.ravel()).reshape(-1, n)
        )
    return rng.permuted(nodes, axis=1, out=nodes)


def nearest_nodes(grid: Grid, positions: Floats, rng: np.random.Generator) -> Ints:
    """The nodes closest to p x n positions. A missing one is drawn from the base measure."""
    nodes = independent_nodes(grid, positions.shape[1], rng)
    for rules in grid.batches:
        for variable, own in zip(rules.variables, rules.positions, strict=True):
            known = ~np.isnan(positions[variable])
            nodes[variable, known] = np.abs(positions[variable, known, None] - own).argmin(axis=1)
    return nodes


def _schedule(grid: Grid, index: PairIndex, free: Bools, n_chains: int) -> list[_Block]:
    """Cut the colour classes into batches that fit the cache, and join small batches into blocks."""
    graph = sparse.csr_array((np.ones(len(index.pairs), bool), index.ends), shape=(len(free),) * 2)
    graph = (graph + graph.T).tocsr()
    runs: list[list[tuple[int, Ints]]] = [[]]
    for source, rules in enumerate(grid.batches):
        colours = np.where(free[rules.variables], _colours(graph, rules.variables), -1)
        batch_size = max(1, CHUNK // (rules.n_nodes * n_chains))
        for colour in np.unique(colours[colours >= 0]):
            alike = np.flatnonzero(colours == colour)
            for members in np.array_split(alike, -(-len(alike) // batch_size)):
                if runs[-1] and sum(len(earlier) for _, earlier in runs[-1]) + len(members) > BLOCK:
                    runs.append([])
                runs[-1].append((source, members))
    return [_block(grid, index.layout.pair, run) for run in runs if run]


def _block(grid: Grid, pair: Segments, run: list[tuple[int, Ints]]) -> _Block:
    variables = [grid.batches[source].variables[members] for source, members in run]
    places = Segments(np.array([len(own) for own in variables]))
    features = Segments(np.array([pair.sizes[own].sum() for own in variables]))
    batches = [_Batch(source, members, places[k], features[k]) for k, (source, members) in enumerate(run)]
    return _Block(joined := np.concatenate(variables), pair.places(joined), batches)


def _colours(graph: sparse.csr_array, variables: Ints) -> Ints:
    """A greedy colouring of these variables, hubs first: no edge joins two of one colour."""
    starts, neighbours = graph.indptr, graph.indices
    colours = np.full(len(starts) - 1, -1)
    for variable in variables[np.argsort(-np.diff(starts)[variables], kind="stable")].tolist():
        taken = set(colours[neighbours[starts[variable] : starts[variable + 1]]].tolist())
        colours[variable] = next(colour for colour in range(len(colours)) if colour not in taken)
    return colours[variables]
