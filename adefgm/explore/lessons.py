"""The experiments behind the lessons. Each is small enough to answer at once, and remembers its answers."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import i0, i1, softmax

from adefgm.additive.group_penalty import shrink
from adefgm.api import fit, fit_path
from adefgm.arrays import Bools, Floats
from adefgm.bases import Copula, Cosine
from adefgm.bases.ragged import Segments
from adefgm.datasets import load_penguins
from adefgm.gaussian.correlations import pearson
from adefgm.joint.importance_loss import ImportanceSample, effective_sample_size
from adefgm.results import Result, ResultPath
from adefgm.sampling.sample import sample
from adefgm.selection.refitting import keeping
from adefgm.settings import Settings
from adefgm.simulate import Simulation, simulate
from adefgm.simulate.laws import CosineDistance

LETTERS = tuple("ABCDEF")
NO_PENALTY = 1e-4
MANY_ROWS = 40_000
"""Enough that a partial correlation errs by about 0.005."""
CLEAR = 0.025
"""A partial correlation that so many rows cannot give by chance."""
USUAL_ROWS = 1_000
N_PENALTIES = 16
N_CHAINS = 200
CHAIN_SIZES = (2, 4, 8, 16, 32, 64, 128)
N_REPEATS = 3


@dataclass(frozen=True, eq=False)
class Views:
    """Four p x p summaries of one Gaussian table, with its true graph."""

    truth: Bools
    correlation: Floats
    precision: Floats
    partial_correlation: Floats
    slopes: Floats
    """Row s holds the slopes of variable s on the others."""


@cache
def gaussian_views(graph: str, strength: float) -> Views:
    simulation = simulate(graph, "gaussian", p=5, n=MANY_ROWS, strength=strength)
    table = simulation.table
    inverse = fit(table, estimator="glasso", lam=NO_PENALTY)
    slopes = fit(table, estimator="neighborhood", lam=NO_PENALTY).regressions
    assert inverse.precision is not None and slopes is not None
    correlation = pearson(table.to_numpy())
    return Views(
        simulation.adjacency, correlation, inverse.precision, inverse.signed_strength, slopes.toarray().T
    )


@cache
def common_cause(n_effects: int, noise: float) -> tuple[Result, Result, Result]:
    """A cause drives each effect. The networks with the cause measured with this much noise, with it left
    out, and with it left out but estimated from the effects as a hidden factor."""
    cause, error, *own = np.random.default_rng(0).standard_normal((2 + n_effects, MANY_ROWS))
    effects = pd.DataFrame((cause + np.array(own)).T, columns=LETTERS[:n_effects])
    cured = fit(effects[:USUAL_ROWS], estimator="glasso", background="factors")
    return _clear_links(effects.assign(Cause=cause + noise * error)), _clear_links(effects), cured


def _clear_links(table: pd.DataFrame) -> Result:
    network = fit(table, estimator="glasso", lam=NO_PENALTY)
    return keeping(network, network.weights > CLEAR)


@cache
def penguins(measure: str, with_species: bool) -> tuple[pd.DataFrame, Result]:
    """A measure, bill depth and species; and a straight link for every pair, with or without species."""
    table = load_penguins().table[[measure, "bill_depth_mm", "species"]].dropna()
    used = table.iloc[:, : 2 + with_species]
    return table, fit(used, basis="product", background="none", links=list(combinations(used, 2)))


@cache
def penalty_paths() -> tuple[Simulation, dict[str, ResultPath]]:
    """Neighbourhood selection on a grid with few rows, under each rule."""
    simulation = simulate("grid", "gaussian", p=16, n=120)
    settings = Settings("neighborhood", n_lambdas=N_PENALTIES)
    return simulation, {rule: fit_path(simulation.table, settings, rule=rule) for rule in ("and", "or")}


@cache
def curved_pair(dependence: str, degree: int) -> tuple[Simulation, Result]:
    """Two uncorrelated but dependent variables, and their network with `degree` basis functions each."""
    simulation = _pair(dependence)
    return simulation, fit(simulation.table, basis=Copula(degree), lam=0.15)


@cache
def _pair(dependence: str) -> Simulation:
    return simulate("chain", dependence, p=2, n=1500, strength=5)


@dataclass(frozen=True, eq=False)
class Shrunk:
    """Pairs x terms coefficients after each kind of penalty, with equally many left in both."""

    pairs: list[str]
    true: Bools
    together: Floats
    singly: Floats


def shrunk_coefficients(lam: float) -> Shrunk:
    """Apply each penalty's shrinking step, which the solver repeats, to the unpenalised coefficients."""
    pairs, true, free = _free_coefficients()
    together = shrink(free.ravel(), Segments(np.full(len(free), free.shape[1])), lam).reshape(free.shape)
    threshold = np.append(np.sort(np.abs(free), axis=None)[::-1], 0)[np.count_nonzero(together)]
    singly = shrink(free.ravel(), Segments(np.ones(free.size, int)), threshold).reshape(free.shape)
    return Shrunk(pairs, true, together, singly)


@cache
def _free_coefficients() -> tuple[list[str], Bools, Floats]:
    simulation = simulate("chain", "cosine", p=6, n=400)
    model = fit(simulation.table, basis=Cosine(3), lam=NO_PENALTY).model
    assert model is not None
    source, target = model.coefficients.ends
    pairs = [f"{LETTERS[s]}–{LETTERS[t]}" for s, t in zip(source, target, strict=True)]
    return pairs, simulation.adjacency[source, target], model.coefficients.edge.reshape(len(pairs), -1)


@dataclass(frozen=True, eq=False)
class Averages:
    """Estimates of the mean of cos(pi (x - y) / 5) over the links of the paper's model on a chain."""

    weights: Floats
    """The importance weights of one sample, largest first; they sum to 1."""
    effective_size: float
    importance: Floats
    """One estimate for each of several independent samples."""
    chains: Floats
    exact: float = float(i1(1) / i0(1))
    """On a chain the differences are independent von Mises variables, whatever its length."""


@cache
def model_averages(p: int, n_draws: int) -> Averages:
    """An average that the normalising constant's gradient needs, by reweighted draws and by chains."""
    law = _cosine_chain(p)
    grid, coefficients, rng = law.grid(), law.coefficients, np.random.default_rng(0)
    estimates = []
    for _ in range(N_REPEATS):
        log_weights = ImportanceSample.draw(grid, n_draws, rng, coefficients).log_weights(coefficients)
        # Under uniform draws, a row's log weight is the sum of its links' cosines.
        estimates.append(softmax(log_weights) @ log_weights / (p - 1))
    weights = np.sort(softmax(log_weights))[::-1]
    return Averages(weights, effective_sample_size(log_weights), np.array(estimates), _chain_averages(p))


@cache
def _chain_averages(p: int) -> Floats:
    law = _cosine_chain(p)
    rows = sample(law.grid(), law.coefficients, N_REPEATS * N_CHAINS, 0, n_sweeps=10).positions
    return law.edge_function(0, 1, rows[:, :-1], rows[:, 1:]).reshape(N_REPEATS, -1).mean(axis=1)


def _cosine_chain(p: int) -> CosineDistance:
    links = np.eye(p, k=1, dtype=bool)
    return CosineDistance(links | links.T, 1.0)
