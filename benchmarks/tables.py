"""Tables that more than one benchmark uses: simulated look-alikes of real ones, and published ones.

The published tables are not ours to ship. ADEFGM_REFERENCE names the folder that holds them, and the
benchmarks leave out what is not there.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats
from adefgm.metrics import adjacency_of
from adefgm.simulate.backgrounds import remembered

REFERENCE = Path(os.environ.get("ADEFGM_REFERENCE", Path(__file__).parents[2] / "shared/data/reference"))


def published(name: str, text: bool = False) -> tuple[pd.DataFrame, Bools]:
    """A table of graphs/NAME.csv.gz, with the graph of graphs/NAME.truth.csv."""
    path = REFERENCE / "graphs" / name
    table = pd.read_csv(f"{path}.csv.gz", dtype=str if text else None, keep_default_na=False)
    links = pd.read_csv(f"{path}.truth.csv", dtype=str).itertuples(index=False, name=None)
    return table, adjacency_of(list(table), list(links))


def questionnaire(rng: np.random.Generator, n: int, gaps: float = 0.0) -> Floats:
    """25 items on a five-point scale: five for each of five traits that correlate at 0.3."""
    traits = np.repeat(rng.multivariate_normal(np.zeros(5), 0.3 + 0.7 * np.eye(5), n), 5, axis=1)
    loadings = rng.uniform(0.55, 0.8, 25)
    scores = (traits * loadings + np.sqrt(1 - loadings**2) * rng.normal(size=(n, 25))) * rng.choice(
        [-1, 1], 25
    )
    return np.where(rng.random(scores.shape) < gaps, np.nan, np.digitize(scores, [-1.5, -0.5, 0.5, 1.5]))


def currencies(rng: np.random.Generator, n: int = 4094) -> pd.DataFrame:
    """33 daily returns in three regions against one base, with pegs, idle spells and discontinued series."""
    base = rng.standard_t(4, (n, 1)) * rng.uniform(0, 1, 33)
    own = 0.6 * rng.standard_t(5, (n, 33)) + 0.5 * np.repeat(rng.normal(size=(n, 3)), 11, axis=1)
    returns = 0.005 * (base + own) * np.exp(remembered(0.05 * rng.normal(size=(n, 1)), 0.99))
    returns[:, 1:3] = returns[:, :1] + 2e-4 * rng.standard_t(3, (n, 2))
    returns[:2500, 5] = returns[rng.random(n) < 0.7, 7] = 0
    returns[2000:, 6] = returns[3000:, 8] = returns[:1000, 9] = returns[1200:, 10] = np.nan
    return pd.DataFrame(returns, pd.bdate_range("2000", periods=n))
