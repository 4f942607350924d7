"""Independent rows from an additive model, with a check that the chains mixed.

A model built by hand, here cos(pi (x - y) / 5) between neighbours in a chain of three on [-5, 5]:

    grid = even_grid(3, -5, 5, lambda x: np.stack([np.cos(np.pi * x / 5), np.sin(np.pi * x / 5)], -1))
    node, pairs, edge = np.zeros((3, 2)), np.array([1, 5]), np.ones((2, 1))
    rows = sample(grid, Coefficients.uniform(node, pairs, edge, np.eye(2)[None]), n=200, seed=0).positions
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.arrays import Floats
from adefgm.bases.grid import Grid, Rules
from adefgm.sampling.gibbs import Chains, independent_nodes

MIXED = 1.1
"""The R-hat below which chains count as mixed."""
WATCHED = 128
"""The chains from which R-hat is computed."""


@dataclass(frozen=True, eq=False)
class Draws:
    positions: Floats
    """n x p: the last state of each chain."""
    r_hat: float
    """The largest split R-hat of any variable's pair features."""


def even_grid(
    p: int, low: float, high: float, features: Callable[[Floats], Floats], n_nodes: int = 48
) -> Grid:
    """p variables, each uniform on [low, high] before the model acts. `features` maps m values to m x D."""
    width = (high - low) / n_nodes
    return value_grid(p, low + width * (np.arange(n_nodes) + 0.5), features, width)


def value_grid(p: int, values: Floats, features: Callable[[Floats], Floats], width: float = 0.0) -> Grid:
    """p variables that take the given values, such as -1 and 1, all equally likely before the model acts."""
    shape = (p, len(values))
    rules = Rules(
        np.arange(p),
        np.tile(np.asarray(values, float), (p, 1)),
        np.full(shape, width),
        np.full(shape, -np.log(len(values)), np.float32),
        np.tile(features(np.asarray(values, float)).astype(np.float32), (p, 1, 1)),
    )
    return Grid((rules,))


def sample(grid: Grid, coefficients: Coefficients, n: int, seed: int, n_sweeps: int = 200) -> Draws:
    """Run n chains from independent starts, so that the n rows are independent."""
    rng = np.random.default_rng(seed)
    chains = Chains(grid, coefficients.layout, independent_nodes(grid, n, rng, coefficients), rng)
    chains.follow(coefficients)
    chains.sweep(n_sweeps // 2)
    return watch(chains, n_sweeps - n_sweeps // 2)


def watch(chains: Chains, n_sweeps: int, mirrored: float = 0.0) -> Draws:
    """Take further sweeps, at least four, and compare the halves of the chains with one another."""
    n_states = min(n_sweeps, 16)
    trace = []
    for _ in range(n_states):
        chains.sweep(n_sweeps // n_states, mirrored)
        trace.append(chains.pair_features[chains.layout.pair.repeat(chains.free), :WATCHED])
    return Draws(chains.positions().T, float(split_r_hat(np.stack(trace, axis=1)).max(initial=0)))


def split_r_hat(trace: Floats) -> Floats:
    """Gelman and Rubin's ratio over the halves of the chains. `trace` is ... x steps x chains."""
    length = trace.shape[-2] // 2
    halves = np.concatenate([trace[..., :length, :], trace[..., -length:, :]], axis=-1)
    within, between = halves.var(axis=-2, ddof=1).mean(axis=-1), halves.mean(axis=-2).var(axis=-1, ddof=1)
    return np.sqrt((within * (length - 1) / length + between + 1e-8) / (within + 1e-8))
