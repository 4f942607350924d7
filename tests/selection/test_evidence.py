import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from tables import chain, chain_graph, f_score

import adefgm
from adefgm.selection.blocks import Blocks
from adefgm.selection.neighbourhoods import Neighbourhoods
from adefgm.selection.refitting import keeping


def test_each_slots_score_is_the_covariance_given_the_other_neighbours():
    rng, widths = np.random.default_rng(0), np.array([2, 1, 2, 7, 0, 3])
    blocks = Blocks(np.append(0, widths.cumsum()), np.array([0, 1, 0, 0, 1, *[0] * 10]))
    gram = np.cov(rng.normal(size=(15, 15)) @ rng.normal(size=(15, 200)))
    owner, other = np.nonzero(~np.eye(6, dtype=bool))
    found = Neighbourhoods(
        lambda _, features: gram[np.ix_(features, features)], blocks, owner, other, noise=0.0
    )
    used = (rng.random(len(found.slot)) < 0.5) & (found.feature >= 0)
    found.weights = used.astype(float)
    found.regress(np.arange(6))
    for slot, (s, t) in enumerate(zip(owner, other, strict=True)):
        given = found.feature[used & (owner[found.slot] == s) & (found.slot != slot)]
        left = gram - gram[:, given] @ np.linalg.solve(gram[np.ix_(given, given)], gram[given])
        lines = found.first[slot] + np.arange(widths[t])
        assert np.allclose(found.score[lines, : widths[s]], left[blocks[t], blocks[s]], atol=1e-4)
        assert np.allclose(found.spread[lines, : widths[t]], left[blocks[t], blocks[t]], atol=1e-4)


def test_look_alikes_share_the_probability_of_one_link():
    shares = []
    for seed in range(6):
        a, twin, y, other = np.random.default_rng(seed).normal(size=(4, 400))
        network = adefgm.fit(np.column_stack([a, a + 0.03 * twin, 0.4 * a + y, other]))
        assert network.adjacency[2, :2].sum() == 1
        shares.append(network.probability[2, :2])
    assert np.sum(shares, axis=1) == pytest.approx(1, abs=0.15)
    assert np.median(np.max(shares, axis=1)) < 0.8


@pytest.mark.parametrize("kept", [0.3, 0.7])
def test_a_chain_of_rare_events_keeps_its_links(kept):
    rng = np.random.default_rng(0)
    events = rng.random((2000, 20)) < 0.05
    for column in range(1, 20):
        events[:, column] = np.where(rng.random(2000) < kept, events[:, column - 1], events[:, column])
    assert f_score(adefgm.fit(events.astype(float)), chain_graph(20)) >= 0.95


def test_small_changes_to_a_real_table_change_few_links():
    wine = load_wine().data
    links = adefgm.fit(wine).adjacency
    noise = np.random.default_rng(0).normal(size=(len(wine), 4))
    assert (adefgm.fit(-wine).adjacency == links).all()
    for changed in (wine[1:], np.hstack([wine, noise])):
        assert (adefgm.fit(changed).adjacency[:13, :13] != links).sum() <= 0.15 * links.sum()


def test_no_link_joins_columns_of_which_one_never_moves_on_their_shared_rows():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(900, 12)) + 2 * rng.normal(size=(900, 1))
    values[:450, 0], values[450:, 1] = 0, np.nan
    assert adefgm.fit(values).probability[0, 1] == 0


def test_nearly_fixed_columns_converge_and_are_named():
    table = pd.DataFrame(chain(2000, 4), columns=["heat", "dew", "wind", "rain"])
    noise = np.random.default_rng(1).normal(size=2000)
    network = adefgm.fit(table.assign(damp=np.tanh((table.dew - table.heat) / 2) + 0.003 * noise))
    assert network.converged
    assert "'heat', 'dew', 'damp'" in network.notes[0]


@pytest.mark.parametrize("options", [{}, {"estimator": "glasso"}, {"lam": 0.1}, {"select": "ebic"}])
def test_a_network_with_fewer_links_is_one_consistent_thing(options):
    table = chain(300, 6)
    network = adefgm.fit(table, **options)
    fewer = keeping(network, np.arange(network.n_edges) < 3)
    assert sorted(fewer.pairs.tolist()) == sorted(network.pairs[:3].tolist())
    again = adefgm.fit(table, fewer.settings)
    assert (again.adjacency == fewer.adjacency).all()
    assert np.allclose(*(np.sort(one.edges().effect) for one in (again, fewer)))


def test_a_vanishing_penalty_gives_the_unpenalised_fit():
    tiny, small = (adefgm.fit(chain(300, 10), lam=lam) for lam in (1e-12, 1e-4))
    assert tiny.converged
    assert np.allclose(tiny.strength, small.strength, atol=0.01)
