"""Each lesson's claim, at every setting of its controls."""

from itertools import pairwise, product
from math import comb

import numpy as np
import pytest
from scipy.integrate import quad

from adefgm.explore import lessons
from adefgm.metrics import score_graph
from adefgm.ui import lessons as page


@pytest.mark.parametrize(("shape", "strength"), list(product(page.SHAPES, page.STRENGTHS)))
def test_everything_is_correlated_but_only_neighbours_are_linked(shape, strength):
    views, between = lessons.gaussian_views(shape, strength), ~np.eye(5, dtype=bool)
    assert views.correlation.round(1).all()
    for matrix in (views.partial_correlation, views.precision, views.slopes):
        assert np.array_equal((matrix.round(1) != 0) & between, views.truth)
    inverse = np.linalg.inv(views.correlation)
    assert views.slopes[between] == pytest.approx((-inverse / np.diag(inverse)[:, None])[between], abs=0.01)


@pytest.mark.parametrize(("n_effects", "noise"), list(product(page.EFFECT_COUNTS, page.NOISES)))
def test_a_cause_left_out_or_measured_roughly_links_all_its_effects(n_effects, noise):
    measured, hidden, cured = lessons.common_cause(n_effects, noise)
    assert hidden.n_edges == comb(n_effects, 2)
    assert n_effects == 3 or cured.n_edges == 0
    assert measured.adjacency[-1].sum() == n_effects
    assert measured.n_edges - n_effects == (comb(n_effects, 2) if noise else 0)


@pytest.mark.parametrize("measure", page.MEASURES)
def test_species_reverses_the_trend_of_bill_depth(measure):
    (table, without), (_, within) = (lessons.penguins(measure, known) for known in (False, True))
    assert len(table) == 342
    assert table[measure].corr(table["bill_depth_mm"]) < 0 > without.signed_strength[0, 1]
    assert all(rows[measure].corr(rows["bill_depth_mm"]) > 0 for _, rows in table.groupby("species"))
    assert within.signed_strength[0, 1] > 0 and within.n_edges == 3


def test_a_larger_penalty_keeps_fewer_links_and_the_and_rule_never_more():
    simulation, paths = lessons.penalty_paths()
    for path in paths.values():
        assert all(larger.n_edges < smaller.n_edges for larger, smaller in pairwise(path))
        assert score_graph(path[2].adjacency, simulation.adjacency).missed > 5
        assert score_graph(path[-1].adjacency, simulation.adjacency).false > 5
    assert all(
        (both.adjacency <= either.adjacency).all() for both, either in zip(*paths.values(), strict=True)
    )
    assert paths["and"][-1].n_edges < paths["or"][-1].n_edges


@pytest.mark.parametrize(("dependence", "degree"), list(product(page.CURVED, page.DEGREES)))
def test_only_curves_see_the_uncorrelated_pair(dependence, degree):
    simulation, network = lessons.curved_pair(dependence, degree)
    assert abs(simulation.table.corr().iloc[0, 1]) < 0.1
    assert network.n_edges == (degree > 1)


@pytest.mark.parametrize("lam", page.GROUP_PENALTIES)
def test_groups_go_whole_and_single_coefficients_leave_strays(lam):
    shrunk = lessons.shrunk_coefficients(lam)
    assert np.count_nonzero(shrunk.singly) == np.count_nonzero(shrunk.together) > 0
    assert np.array_equal(shrunk.together.any(axis=1), shrunk.together.all(axis=1))
    false_singly, false_together = (
        left[~shrunk.true].any(axis=1).sum() for left in (shrunk.singly, shrunk.together)
    )
    assert false_singly > false_together


@pytest.mark.parametrize("n_draws", page.DRAWS)
def test_importance_weights_collapse_and_chains_do_not(n_draws):
    weighted = quad(lambda angle: np.cos(angle) * np.exp(np.cos(angle)), 0, np.pi)[0]
    exact = weighted / quad(lambda angle: np.exp(np.cos(angle)), 0, np.pi)[0]
    by_size = [lessons.model_averages(p, n_draws) for p in lessons.CHAIN_SIZES]
    few, many = by_size[0], by_size[-1]
    assert few.exact == pytest.approx(exact)
    assert few.effective_size > n_draws / 2
    assert few.importance.mean() == pytest.approx(exact, abs=0.08)
    assert many.effective_size < 15
    assert many.importance.max() < exact - 0.1
    assert [averages.chains.mean() for averages in by_size] == pytest.approx([exact] * len(by_size), abs=0.05)
