"""One Gibbs chain for each row of a simulation, run until the rows no longer depend on their starts.

The rows' chains start with all variables independent. Witness chains start at the other extreme, with all
variables equal. The two sets must come to agree on the mean log density and on the mean of each feature.
R-hat would be too strict: it needs each chain to visit all states that are alike by symmetry, such as all
phases of the cosine model, and independent rows do not.
"""

from dataclasses import dataclass

import numpy as np

from adefgm.additive.coefficients import Coefficients
from adefgm.arrays import Floats
from adefgm.bases.grid import Grid
from adefgm.sampling.gibbs import Chains, independent_nodes

WITNESSES = 96
AGREEMENT = 3.5
"""The gap between the two sets, in standard errors, below which they agree."""
CHECKS = (16, 32, 64, 128, 256, 512)
"""The sweeps after which they are compared."""


@dataclass(frozen=True)
class Mixing:
    mixed: bool = True
    n_sweeps: int = 0
    """Zero where the rows are drawn exactly."""
    gap: float = 0.0
    """The largest difference between the two sets of chains, in standard errors."""

    @property
    def warning(self) -> str | None:
        if self.mixed:
            return None
        return (
            f"The sampler has not mixed: after {self.n_sweeps} sweeps, chains from different starts had not "
            "come to agree, so these rows may not follow the model. Lower the strength or thin the graph."
        )


def draw_rows(
    grid: Grid, coefficients: Coefficients, n: int, rng: np.random.Generator
) -> tuple[Floats, Mixing]:
    """n x p independent rows, and whether to trust them."""
    p, n_nodes = len(grid), grid.of(0).n_nodes
    n_scattered = max(n, WITNESSES)
    aligned = np.tile(np.arange(WITNESSES) * n_nodes // WITNESSES, (p, 1))
    starts = np.hstack([independent_nodes(grid, n_scattered, rng), aligned])
    chains = Chains(grid, coefficients.layout, starts, rng)
    chains.follow(coefficients)
    mixing, gap = Mixing(mixed=False), np.inf
    for check in CHECKS:
        chains.sweep(check - mixing.n_sweeps)
        earlier, gap = gap, _gap(chains, n_scattered)
        # Two checks in a row must agree, so that a gap too small to detect has as many sweeps again to fade.
        mixing = Mixing(bool(max(earlier, gap) < AGREEMENT), check, gap)
        if mixing.mixed:
            break
    return chains.positions()[:, :n].T, mixing


def _gap(chains: Chains, n_scattered: int) -> float:
    features = chains.pair_features[chains.layout.pair.stacked(np.arange(len(chains.nodes)))]
    summaries = np.vstack([chains.energy(), features.mean(axis=0, dtype=float)])
    scattered, aligned = np.split(summaries, [n_scattered], axis=1)
    variance = scattered.var(axis=1) / n_scattered + aligned.var(axis=1) / WITNESSES
    return float((np.abs(scattered.mean(axis=1) - aligned.mean(axis=1)) / np.sqrt(variance + 1e-8)).max())
