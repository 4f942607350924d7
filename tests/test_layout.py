import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import adefgm
from adefgm.datasets import default_tickers, load_stocks
from adefgm.layout import layout, network_layout


@pytest.mark.parametrize("p", [2, 3, 4, 11, 100, 200])
@pytest.mark.parametrize("density", [0, 0.03, 0.3, 1])
def test_any_graph_gets_repeatable_separate_places_in_the_frame(p, density):
    rng = np.random.default_rng(p)
    strength = np.triu(rng.random((p, p)) < density, 1) * 1.0
    positions = layout(strength + strength.T)
    assert positions.shape == (p, 2)
    assert np.abs(positions).max() <= 1
    assert pdist(positions).min() > 0.5 / np.sqrt(p)
    np.testing.assert_array_equal(positions, layout(strength + strength.T))


def test_a_shuffled_grid_is_unfolded():
    cells = np.random.default_rng(0).permutation(np.argwhere(np.ones((7, 7))))
    positions = layout(squareform(pdist(cells)) == 1)
    assert np.corrcoef(pdist(cells), pdist(positions))[0, 1] > 0.95


def test_sectors_gather_though_the_layout_never_sees_them():
    stocks = load_stocks(default_tickers())
    network = adefgm.fit(stocks.table, estimator="glasso", lam=0.25)
    gaps = squareform(pdist(network_layout(network))) + 9 * np.eye(len(network.names))
    sectors = np.array([stocks.groups[name] for name in network.names])
    assert (sectors[gaps.argmin(axis=1)] == sectors).mean() > 0.45  # chance gives 0.09
