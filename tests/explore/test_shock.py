import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import adefgm
from adefgm.explore.shock import shock, similar_rows
from adefgm.simulate import simulate


def test_a_shock_matches_the_gaussian_conditional_law_in_the_datas_units():
    simulation = simulate("chain", "gaussian", p=5, n=4000, strength=4)
    scale, centre = np.array([1, 100, 0.01, 5, 2]), np.array([0, 50, 1, -3, 0])
    table = simulation.table * scale + centre
    effects = shock(table, adefgm.fit(table, lam=0.3), {"X1": -1.5}).effects()

    slope = np.linalg.inv(simulation.law.precision)[0, 1:]
    shift, spread = -1.5 * slope, np.sqrt(1 - slope**2)
    assert list(effects.index) == ["X2", "X3", "X4", "X5"]
    assert effects["effect"].to_numpy() == pytest.approx(shift, rel=0.15, abs=0.1)
    assert effects["spread"].to_numpy() == pytest.approx(spread, rel=0.1)
    low = (effects["model_low"] - centre[1:]) / scale[1:]
    assert low.to_numpy() == pytest.approx(shift + spread * norm.ppf(0.1), abs=0.2)


def test_a_shock_ranks_a_change_in_spread_alone_above_no_change():
    table = simulate("chain", "spread", p=2, n=3000, strength=3).table
    table["alone"] = np.random.default_rng(0).standard_normal(len(table))
    effects = shock(table, adefgm.fit(table), {"X1": 1.5}).effects()
    assert list(effects.index) == ["X2", "alone"]
    near = table["X2"][(table["X1"].abs() - 1.5).abs() < 0.2]
    assert effects["spread"]["X2"] == pytest.approx(near.std() / table["X2"].std(), rel=0.15)
    assert effects["spread"]["X2"] > 1.3


def test_similar_rows_are_the_nearest_complete_ones_with_all_ties():
    table = pd.DataFrame({"a": np.arange(400.0), "b": np.arange(400.0) % 2})
    table.loc[100, "a"] = np.nan
    assert sorted(similar_rows(table, {"a": 100}).index) == [*range(90, 100), *range(101, 111)]
    assert len(similar_rows(table, {"b": 1})) == 200
