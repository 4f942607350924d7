"""Where the nodes of a network go. Deterministic, and from the links alone: groups play no part."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import KDTree
from scipy.spatial.distance import squareform

from adefgm.arrays import Floats
from adefgm.results import Result

LINKS_PER_NODE = 4
"""Only each node's strongest links pull on it; all of them would pull a dense graph into a ball."""
N_PIVOTS = 50
CROWD = 120
"""With more nodes than this, stress majorisation lays clusters over one another, so t-SNE follows it."""


def network_layout(*networks: Result) -> Floats:
    """p x 2 positions that suit all these networks, which share their variables, at once."""
    strength = sum(network.strength / network.weights.max(initial=1e-12) for network in networks)
    # A node without links sits by the one it is nearest to joining, where the link would appear.
    nearness = squareform(networks[0].nearness, checks=False)
    return layout(np.asarray(strength), nearness)


def layout(strength: Floats, nearness: Floats | None = None) -> Floats:
    """p x 2 positions within [-1, 1] for a symmetric matrix of link strengths, or an adjacency matrix."""
    p = len(strength)
    if p <= 3:
        return _circle(p)
    distances = _graph_distances(np.asarray(strength, float), nearness)
    positions = _reduce_stress(_rough_positions(distances), distances)
    if p > CROWD:
        positions = _part_clusters(positions, distances)
    return _spread(_fill_frame(positions))


def _circle(p: int) -> Floats:
    angles = 2 * np.pi * np.arange(p) / p
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _graph_distances(strength: Floats, nearness: Floats | None) -> Floats:
    """Shortest paths, a strong link being a short step. Separate parts are set a little beyond the rest."""
    p = len(strength)
    rows = np.arange(p)[:, None]
    best = np.argsort(-strength, axis=1, kind="stable")[:, :LINKS_PER_NODE]
    pull = strength[rows, best]
    typical = np.median(pull[pull > 0]) if pull.any() else 1.0
    lengths = np.where(pull > 0, (typical / pull.clip(1e-12)).clip(0.3, 4) ** 0.7, 0.0)
    if nearness is not None:
        alone = ~pull.any(axis=1) & (nearness.max(axis=1) > 0)
        best[alone, 0], lengths[alone, 0] = nearness[alone].argmax(axis=1), 2.0
    graph = sparse.csr_array((lengths.ravel(), (np.repeat(rows, best.shape[1]), best.ravel())), (p, p))
    graph.eliminate_zeros()
    distances = shortest_path(graph, directed=False).astype(np.float32)
    apart = np.isinf(distances)
    distances[apart] = np.quantile(distances[~apart], 0.9) + 1.5
    return distances


def _rough_positions(distances: Floats) -> Floats:
    """Classical scaling on a few pivot columns (Brandes and Pich), with a nudge that parts exact ties."""
    squares = distances[:, :: max(1, len(distances) // N_PIVOTS)].astype(float) ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    left, sizes, _ = np.linalg.svd(squares, full_matrices=False)
    positions = left[:, :2] * np.sqrt(sizes[:2])
    positions *= np.sign(positions[np.abs(positions).argmax(axis=0), [0, 1]])
    positions *= distances.mean() / 2 / positions.std()
    return (positions + np.random.default_rng(0).normal(0, 0.1, positions.shape)).astype(np.float32)


def _reduce_stress(positions: Floats, distances: Floats) -> Floats:
    """Majorise sum (|x_s - x_t| - d_st)² / d_st² (Gansner, Koren and North), all nodes at a time."""
    inverse = np.divide(1, distances, out=np.zeros_like(distances), where=distances > 0)
    weights = inverse**2
    totals = weights.sum(axis=1, keepdims=True)
    velocity = np.zeros_like(positions)
    for _ in range(_n_steps(len(positions))):
        push = inverse / _gaps(positions)
        target = (
            weights @ positions + push.sum(axis=1, keepdims=True) * positions - push @ positions
        ) / totals
        velocity = 0.8 * velocity + target - positions
        positions = positions + velocity
    return positions


def _part_clusters(positions: Floats, distances: Floats) -> Floats:
    """t-SNE on the graph distances (Kruiger and others), which cares only about who is next to whom."""
    p = len(positions)
    reach = np.partition(distances, 3, axis=1)[:, 3:4]
    wanted = np.exp(-((distances / reach) ** 2).clip(max=30))
    np.fill_diagonal(wanted, 0)
    wanted /= wanted.sum(axis=1, keepdims=True)
    wanted = (wanted + wanted.T) / (2 * p)
    positions = positions * (p**0.5 / 8 / positions.std())
    velocity = np.zeros_like(positions)
    for _ in range(_n_steps(p)):
        closeness = 1 / (1 + _gaps(positions) ** 2)
        np.fill_diagonal(closeness, 0)
        pull = (wanted - closeness / closeness.sum()) * closeness
        velocity = 0.8 * velocity + 0.7 * p * (pull @ positions - pull.sum(axis=1, keepdims=True) * positions)
        positions = positions + velocity
    return positions


def _n_steps(p: int) -> int:
    """A step costs p², so large networks get fewer."""
    return int(np.clip(3e7 / p**2, 40, 200))


def _gaps(positions: Floats) -> Floats:
    """Distances between all nodes, kept off zero."""
    norms = (positions**2).sum(axis=1, keepdims=True)
    ones = np.ones_like(norms)
    squares = np.hstack([positions, norms, ones]) @ np.hstack([-2 * positions, ones, norms]).T
    return np.sqrt(squares.clip(1e-4, out=squares), out=squares)


def _fill_frame(positions: Floats) -> Floats:
    """Turn the longest direction sideways and fill the frame, stretching the other at most threefold."""
    centred = positions.astype(float) - positions.mean(axis=0)
    turned = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    turned *= np.where((turned**3).sum(axis=0) < 0, -1, 1)
    low, high = turned.min(axis=0), turned.max(axis=0)
    return (2 * turned - low - high) / np.maximum(high - low, (high - low).max() / 3)


def _spread(positions: Floats) -> Floats:
    """Push apart nodes that would hide each other or their names."""
    room = min(0.3, 1.35 / np.sqrt(len(positions)))
    for _ in range(40):
        first, second = KDTree(positions).query_pairs(room, output_type="ndarray").T
        offsets = positions[first] - positions[second] + 1e-6  # gives nodes that coincide a way apart
        gaps = np.linalg.norm(offsets, axis=1, keepdims=True).clip(1e-9)
        shift = 0.3 * (room - gaps) * offsets / gaps
        np.add.at(positions, first, shift)
        np.subtract.at(positions, second, shift)
        positions = positions.clip(-1, 1)
    return positions
