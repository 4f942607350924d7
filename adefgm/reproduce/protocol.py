"""The paper's way to choose the penalty: the best likelihood on an independent sample of equal size."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats
from adefgm.bases import Fourier
from adefgm.estimate import Estimate
from adefgm.estimators import ESTIMATORS
from adefgm.progress import Progress, silent
from adefgm.selection.problem import prepare
from adefgm.settings import Settings
from adefgm.simulate.laws import COSINE_PERIOD

PAPER_BASIS = Fourier(size=8, period=COSINE_PERIOD)
GAUSSIAN = ["glasso", "skeptic"]
PAPER_ESTIMATORS = ("joint", *GAUSSIAN, "joint-importance")
CUT_OFF = 1e-3
"""The paper counts a pair as an edge when its strength exceeds this."""
STEP = 0.8
"""Each penalty as a share of the one before."""
IMPORTANCE_STEP = 0.95
"""The fixed sample fails early, and should not lose its last good fit to a coarse grid."""
MIN_RATIO = 0.005
CLEAR_RISE = 0.5
"""The walk stops once the held-out loss is this many nats a row above its best, or above it twice running."""


@dataclass(frozen=True, eq=False)
class Tuned:
    walked: list[Estimate]
    chosen: Estimate
    turned: bool
    """Whether the held-out loss rose again before the path ended. If not, a smaller penalty may be better."""


def paper_settings(estimator: str, basis: Fourier, seed: int) -> Settings:
    """A geometric grid of penalties that, as in the paper, applies to the node terms too."""
    additive = "basis" in ESTIMATORS[estimator].options
    step = IMPORTANCE_STEP if estimator == "joint-importance" else STEP
    n_steps = round(np.log(MIN_RATIO) / np.log(step))
    return Settings(
        estimator,
        basis=basis if additive else "auto",
        penalize_nodes=additive,
        n_lambdas=n_steps + 1,
        min_ratio=step**n_steps,
        seed=seed,
    )


def tune(table: pd.DataFrame, independent: Floats, settings: Settings, progress: Progress = silent) -> Tuned:
    """Walk down the path until the loss on the `independent` rows has passed its minimum."""
    problem = prepare(table, settings, choosing=False)
    walked, losses = [], []
    for network, loss in problem.estimator.walk_scored(problem.lambdas, independent):
        walked.append(network)
        losses.append(loss)
        progress(len(walked) / settings.n_lambdas)
        if losses[-1] > min(losses) + CLEAR_RISE or np.argmin(losses) < len(losses) - 2:
            break
    best = int(np.argmin(losses))
    return Tuned(walked, walked[best], turned=best < len(walked) - 1)


def above_cut_off(network: Estimate) -> Bools:
    return network.strength > CUT_OFF
