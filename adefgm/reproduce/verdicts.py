"""A verdict on each of the paper's five claims, worked out from the results of a run."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from adefgm.reproduce import figure1, rates
from adefgm.reproduce.importance_gap import BOUND_SLOPE, gap_slope
from adefgm.reproduce.protocol import GAUSSIAN
from adefgm.reproduce.store import BUNDLED, load_results

HELD, PARTLY_HELD, DID_NOT_HOLD = "held", "partly held", "did not hold"
NEARLY_ALL = 0.9
CLEAR_LEAD = 0.1
"""The lead, in the share of links that stay within a sector, that counts as "far more often"."""
SAME_SLOPE = 0.1


@dataclass(frozen=True)
class Verdict:
    claim: str
    outcome: str
    reason: str


def verdicts(folder: Path | str = BUNDLED) -> list[Verdict]:
    """From the stored run, or from the one in `folder`."""
    simulated, stocks, errors, gaps = (
        load_results(name, folder).table for name in ("figure1", "figure2", "rates", "importance")
    )
    return [
        on_recovery(simulated),
        on_one_sample(simulated),
        on_sectors(stocks),
        on_rate(errors),
        on_gap(gaps),
    ]


def on_recovery(results: pd.DataFrame) -> Verdict:
    tables = (figure1.means(results, score) for score in ("f_score", "ranked_f_score"))
    tuned, ranked = (table["joint"] > table[GAUSSIAN].max(axis=1) for table in tables)
    return Verdict(
        "The additive model recovers graphs with cosine links better than Gaussian methods do.",
        _outcome(tuned.mean() >= NEARLY_ALL, max(tuned.mean(), ranked.mean()) > 0.5),
        f"It ranks the pairs better in {ranked.sum()} of {len(ranked)} settings, and with the paper's own "
        f"choice of λ its graph is the better one in {tuned.sum()}.",
    )


def on_one_sample(results: pd.DataFrame) -> Verdict:
    reached = results.loc[results["method"] == "joint-importance", "turned"].eq(True)
    return Verdict(
        "One fixed importance sample is enough to fit the model.",
        _outcome(reached.mean() >= NEARLY_ALL, reached.mean() > 0.5),
        f"In {(~reached).sum()} of {len(reached)} runs, that fit broke down before it reached the λ "
        "that predicts best.",
    )


def on_sectors(results: pd.DataFrame) -> Verdict:
    fewest = results["k"].min()
    shares = results[results["k"] <= 10 * fewest].pivot(index="k", columns="method", values="precision")
    rival = shares[GAUSSIAN].max(axis=1)
    lead = (shares["joint"] - rival).mean()
    return Verdict(
        "Among stocks, its strongest links stay within a sector far more often.",
        _outcome(lead >= CLEAR_LEAD, lead > 0),
        f"Over the {fewest:,} to {shares.index.max():,} strongest links, {shares['joint'].mean():.0%} do on "
        f"average, against {rival.mean():.0%} for the better Gaussian method.",
    )


def on_rate(results: pd.DataFrame) -> Verdict:
    slopes = rates.summarise(results).set_index(["estimator", "against"])
    fitted, predicted = slopes["fitted slope"], slopes["predicted slope"]
    return Verdict(
        "The error of the coefficients falls as √(s ln p / n), where s counts the model's nonzero terms.",
        _outcome(((fitted - predicted).abs() <= SAME_SLOPE).all(), (fitted / predicted > 0.5).all()),
        f"The joint estimator's error goes as n to the power {fitted['joint', 'n']:.2f} where "
        f"{predicted['joint', 'n']:.2f} is predicted, and as p to the power {fitted['joint', 'p']:.2f} where "
        f"{predicted['joint', 'p']:.2f} is, since s grows with p.".replace("-", "−"),
    )


def on_gap(results: pd.DataFrame) -> Verdict:
    slope, error = gap_slope(results)
    return Verdict(
        "Using m importance samples costs the objective at most a constant over √m.",
        _outcome(slope - 2 * error <= BOUND_SLOPE, slope < BOUND_SLOPE / 2),
        f"On four variables, where the exact answer is known, the cost goes as m to the power {slope:.2f}, "
        f"and the bound as {BOUND_SLOPE:.2f}.".replace("-", "−"),
    )


def _outcome(fully: bool, partly: bool) -> str:
    return HELD if fully else PARTLY_HELD if partly else DID_NOT_HOLD
