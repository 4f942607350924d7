"""A verdict follows the results: made-up ones give each of the three outcomes."""

import numpy as np
import pandas as pd
import pytest

from adefgm.reproduce import load_results, verdicts

OUTCOMES = [verdicts.HELD, verdicts.PARTLY_HELD, verdicts.DID_NOT_HOLD]


def test_recovery_needs_the_papers_own_tuning_to_hold_in_full():
    def outcome(tuned, ranked):
        scores = {"f_score": [tuned, 0.4, 0.5], "ranked_f_score": [ranked, 0.6, 0.7]}
        table = pd.DataFrame({"method": ["joint", "glasso", "skeptic"], "p": 50, "probability": 0.1} | scores)
        return verdicts.on_recovery(table).outcome

    assert [outcome(0.6, 0.8), outcome(0.45, 0.8), outcome(0.45, 0.65)] == OUTCOMES


def test_one_sample_is_enough_if_its_fits_reach_the_best_penalty():
    tables = (pd.DataFrame({"method": "joint-importance", "turned": np.arange(10) < n}) for n in (10, 7, 2))
    assert [verdicts.on_one_sample(table).outcome for table in tables] == OUTCOMES


def test_sectors_need_a_clear_lead_over_the_better_rival():
    tables = (
        pd.DataFrame({"method": ["joint", "glasso", "skeptic"], "k": 1000, "precision": [share, 0.5, 0.7]})
        for share in (0.9, 0.73, 0.65)
    )
    assert [verdicts.on_sectors(table).outcome for table in tables] == OUTCOMES


@pytest.mark.parametrize(("power", "outcome"), list(zip((1, 0.7, 0.2), OUTCOMES, strict=True)))
def test_the_rates_hold_as_far_as_the_measured_slopes_follow_them(power, outcome):
    errors = load_results("rates").table
    assert verdicts.on_rate(errors.assign(error=errors["rate"] ** power)).outcome == outcome


def test_the_gap_must_fall_at_least_as_fast_as_its_bound():
    m = np.array([100.0, 1000, 10_000])
    tables = (pd.DataFrame({"m": m, "gap": m**power}) for power in (-1, -0.3, -0.1))
    assert [verdicts.on_gap(table).outcome for table in tables] == OUTCOMES
