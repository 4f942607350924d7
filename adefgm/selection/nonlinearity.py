"""Does nonlinearity help on this data? A comparison of bases on held-out rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from adefgm.additive.conditional_loss import ConditionalLoss
from adefgm.additive.group_penalty import GroupPenalty
from adefgm.additive.proximal_newton import minimise
from adefgm.additive.solving import empty_graph
from adefgm.arrays import Floats, Ints
from adefgm.bases import Copula
from adefgm.bases.encoding import encode
from adefgm.errors import DataError
from adefgm.parallel import parallel_map
from adefgm.progress import Progress, silent
from adefgm.selection.problem import prepare
from adefgm.selection.splits import folds
from adefgm.settings import Settings
from adefgm.table.rows import Rows

MODELS = {"Straight lines": 1, "With U-shapes and shared spread": 2, "With S-shapes too": 3}
N_FOLDS = 3
N_BATCHES = 7
"""Batches in each fold. Their means give the uncertainty, which then allows for runs of similar days."""
FEWEST_ROWS = 40
PENALTY_RATIOS = 0.6 ** np.arange(11)
TOLERANCE = 0.1
"""As a share of the penalty. A rough fit predicts as well as an exact one, in a fraction of the time."""


@dataclass(frozen=True, eq=False)
class Comparison:
    sentence: str
    table: pd.DataFrame
    """model, gain, low, high: held-out nats a value gained over straight lines, with a 95% interval."""


def compare_nonlinearity(
    table: pd.DataFrame | Floats,
    seed: int = 0,
    progress: Progress = silent,
    *,
    adjust_for: Collection[str] = (),
    kinds: Mapping[str, str] | Collection[tuple[str, str]] = (),
) -> Comparison:
    """Cross-validate the Gaussian copula against richer bases, each at the penalty that suits it best.

    The background goes first, since curves would otherwise win by imitating memory or repeated rows.
    """
    settings = Settings(basis=Copula(1), background="auto", adjust_for=adjust_for, kinds=kinds)
    rows = prepare(table, settings, choosing=False).rows
    if len(rows) < FEWEST_ROWS:
        raise DataError(f"The table has {len(rows)} rows. This comparison needs {FEWEST_ROWS} or more.")
    tasks = [(degree, held_out) for degree in MODELS.values() for held_out in folds(rows, N_FOLDS, seed)]
    curves = list(parallel_map(partial(_held_out_scores, rows), tasks, progress))
    batches = np.array([_at_best_penalty(curves[k : k + N_FOLDS]) for k in range(0, len(tasks), N_FOLDS)])
    gains = batches - batches[0]
    gain = gains.mean(axis=1)
    margin = stdtrit(gains.shape[1] - 1, 0.975) * gains.std(axis=1, ddof=1) / gains.shape[1] ** 0.5
    result = pd.DataFrame({"model": list(MODELS), "gain": gain, "low": gain - margin, "high": gain + margin})
    return Comparison(_verdict(result.iloc[1 + gain[1:].argmax()], float(batches[0].mean())), result)


def _held_out_scores(rows: Rows, task: tuple[int, Ints]) -> Floats:
    """Penalties x batches: mean held-out log density. It stops once that has levelled off."""
    degree, held_out = task
    training, unseen = rows.take(np.delete(np.arange(len(rows)), held_out)), rows.values[held_out]
    encoding = encode(Copula(degree), training)
    loss = ConditionalLoss(encoding, training.values, covariates=training.covariates)
    largest, fit = empty_graph(loss, loss.zeros(), penalize_nodes=False)
    features, scores = encoding.features(unseen), []
    counts = np.array([max(np.isfinite(part).sum(), 1) for part in np.array_split(unseen, N_BATCHES)])
    for lam in (largest * PENALTY_RATIOS).tolist():
        fit = minimise(loss, GroupPenalty(lam), fit.coefficients, TOLERANCE * lam)
        held_out_loss = ConditionalLoss(encoding, unseen, loss.grid, features)
        parts = np.array_split(held_out_loss.conditionals(fit.coefficients).log_density.T, N_BATCHES)
        scores.append(np.array([part.sum(dtype=float) for part in parts]) / counts)
        if len(scores) > 2 and np.mean(scores[-1] - scores[-2]) <= 0.01 * np.mean(scores[-1] - scores[0]):
            break
    return np.array(scores)


def _at_best_penalty(curves: list[Floats]) -> Floats:
    """Each fold's batches at the penalty that the other folds prefer, so that no row picks its own."""
    longest = max(map(len, curves))
    padded = np.array([np.pad(curve, ((0, longest - len(curve)), (0, 0)), "edge") for curve in curves])
    means = padded.mean(axis=2)
    return padded[np.arange(len(curves)), (means.sum(axis=0) - means).argmax(axis=1)].ravel()


def _verdict(best: pd.Series, straight: float) -> str:
    figures = f"{best.gain:+.3f} nats a value (95% interval {best.low:+.3f} to {best.high:+.3f})"
    if best.low <= 0:
        verdict = "No" if best.high < max(0.02 * straight, 0.005) else "Not clearly"
        return f"{verdict}: curved links change the prediction of held-out rows by {figures}."
    if best.gain < 0.1 * straight:
        return (
            f"A little: curved links improve the prediction of held-out rows by {figures}, "
            f"{best.gain / straight:.0%} on top of what straight lines achieve."
        )
    return f"Yes: curved links improve the prediction of held-out rows by {figures}."
