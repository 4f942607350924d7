import numpy as np
import pandas as pd
import pytest

import adefgm
from adefgm.datasets import load_world_indices
from adefgm.simulate.backgrounds import remembered


@pytest.fixture(scope="module")
def world():
    return adefgm.fit(load_world_indices().table["2008":"2012"])


def test_a_path_follows_the_impulse_response():
    values = remembered(np.random.default_rng(0).normal(size=(3000, 3)), np.array([0.6, 0, 0]))
    values[1:, 1] += 0.5 * values[:-1, 0]
    table = pd.DataFrame(values, pd.date_range("2000", periods=3000), list("abc"))
    network = adefgm.fit(table)
    for as_of in (None, table.index[-1]):
        path = network.shock({"a": 2.0}, as_of, steps=4).path().set_index(["variable", "step"])
        assert path["mean"]["a"].to_numpy() == pytest.approx(2 * 0.6 ** np.arange(4), abs=0.15)
        assert path["mean"]["b"].to_numpy()[1:] == pytest.approx(0.6 ** np.arange(3), abs=0.15)
        assert (path["high"] - path["low"])["a", 2] == pytest.approx(2.563 * 1.36**0.5, rel=0.1)


def test_tokyo_falls_the_day_after_new_york(world):
    path = world.shock({"S&P 500": -0.05}, steps=2).path().set_index(["variable", "step"])
    assert -0.04 < path["mean"]["Nikkei 225", 1] < -0.02


def test_a_portfolio_is_held_over_all_steps_and_a_crash_widens_them(world):
    crash, calm = (world.shock({"S&P 500": move}, "2012-12-28", steps=10) for move in (-0.05, 0.0))
    assert crash.portfolio({"DAX": 1}).moves == pytest.approx(np.expm1(sum(crash.steps)["DAX"]))
    assert crash.steps[3]["DAX"].std() > 1.2 * calm.steps[3]["DAX"].std()
    assert calm.portfolio({"DAX": 1}).value_at_risk > 2 * calm.draws["DAX"].std()


def test_steps_need_time(world):
    with pytest.raises(adefgm.DataError, match="time order"):
        adefgm.fit(np.random.default_rng(0).normal(size=(100, 3))).shock({"x0": 1}, steps=2)
    with pytest.raises(adefgm.DataError, match="steps is 0"):
        world.shock({"DAX": 0.01}, steps=0)
