from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from tables import chain, chain_graph, f_score

import adefgm
from adefgm.datasets import load_penguins
from adefgm.table import capacity


def links(network):
    return {frozenset(pair) for pair in network.edges()[["source", "target"]].to_numpy()}


def test_the_penguins_come_out_right_whatever_the_species_are_called():
    table = load_penguins().table
    first = adefgm.fit(table)
    assert {"species", "island"} in links(first)
    signs = pd.DataFrame(first.signed_strength, first.names, first.names)
    assert (signs.loc["bill_depth_mm", ["body_mass_g", "flipper_length_mm"]] >= 0).all()
    pair = ["bill_depth_mm", "flipper_length_mm"]
    assert (
        adefgm.fit(table[pair]).signed_strength[0, 1]
        < 0
        < adefgm.fit(table[[*pair, "species"]]).signed_strength[0, 1]
    )
    for names in permutations("xyz"):
        renamed = adefgm.fit(table.assign(species=table.species.cat.rename_categories(names).astype(str)))
        assert np.allclose(renamed.strength, first.strength, atol=0.01)


def test_two_categories_get_the_conditional_frequencies_of_their_table():
    rng = np.random.default_rng(0)
    first = rng.choice(4, 5000, p=[0.4, 0.3, 0.2, 0.1])
    second = np.where(rng.random(5000) < 0.4, first % 3, rng.integers(3, size=5000))
    table = pd.DataFrame({"first": first, "second": second})
    model = adefgm.fit(table, kinds=dict.fromkeys(table, "nominal")).model
    frequencies = pd.crosstab(first, second, normalize="index").to_numpy()
    against_margin = frequencies[first, second] / (np.bincount(second) / 5000)[second]
    assert np.exp(model.log_conditionals(model.values)[:, 1]) == pytest.approx(against_margin, abs=0.03)


@pytest.mark.parametrize("estimator", ["pseudolikelihood", "nodewise"])
def test_rare_levels_and_levels_that_never_meet_converge(estimator):
    rng = np.random.default_rng(0)
    town = np.append(rng.integers(6, size=298), [6, 7])
    table = pd.DataFrame({"town": town, "region": town // 3, "size": town % 2 + rng.normal(size=300)})
    table["noise"] = rng.integers(4, size=300)
    network = adefgm.fit(
        table, estimator=estimator, kinds=dict.fromkeys(["town", "region", "noise"], "nominal")
    )
    assert network.converged
    assert links(network) == {frozenset({"town", "region"}), frozenset({"town", "size"})}
    assert (network.signs == 0).all()


def test_a_classic_estimator_takes_two_levels_and_names_a_column_with_more():
    table = load_penguins().table
    with pytest.raises(adefgm.DataError, match="'species', 'island'"):
        adefgm.fit(table, estimator="glasso")
    assert {"sex", "body_mass_g"} in links(
        adefgm.fit(table, estimator="glasso", adjust_for=["species", "island"])
    )


@pytest.mark.parametrize("estimator", ["pseudolikelihood", "glasso"])
@pytest.mark.parametrize("coarse", [False, True])
def test_adjusting_for_the_person_leaves_the_links_within_people(estimator, coarse):
    person = np.repeat(np.arange(20), 50)
    values = chain(1000, 12, link=lambda parent, noise: 0.4 * parent + noise)
    values += np.random.default_rng(1).normal(size=(20, 12))[person]
    table = pd.DataFrame(values.round().clip(-3, 3) if coarse else values)
    adjusted = adefgm.fit(table.assign(who=person), estimator=estimator, adjust_for="who")
    assert f_score(adjusted, chain_graph(12)) > 0.95
    assert "'who'" in adjusted.background.sentence
    assert f_score(adefgm.fit(table, estimator=estimator), chain_graph(12)) < 0.85


@pytest.mark.parametrize("options", [{}, {"lam": 0.2}])
def test_adjusting_holds_for_curves_gaps_and_between_categories(options):
    rng = np.random.default_rng(0)
    age, noise = rng.uniform(20, 80, 2000), rng.normal(size=(4, 2000))
    table = pd.DataFrame({"a": (age - 50) ** 2 / 200 + noise[0], "b": np.abs(age - 50) / 5 + noise[1]})
    for name, own in zip("cd", noise[2:], strict=True):
        table[name] = np.array(["red", "green", "blue"])[np.digitize(age + 10 * own, [40, 60])]
    table = table.mask(rng.random(table.shape) < 0.05)
    assert adefgm.fit(table, **options).n_edges >= 2
    assert adefgm.fit(table.assign(age=age), adjust_for=["age"], **options).n_edges == 0


def test_an_unknown_or_too_fine_adjustment_is_refused():
    table = pd.DataFrame(chain(40, 3)).assign(who=[f"p{row}" for row in range(40)])
    with pytest.raises(adefgm.DataError, match="no column 'age'"):
        adefgm.fit(table, adjust_for="age")
    with pytest.raises(adefgm.DataError, match="too many for 40 rows"):
        adefgm.fit(table, adjust_for="who")


def test_a_table_that_cannot_fit_in_memory_is_refused_with_its_size():
    with pytest.raises(adefgm.DataError, match=r"needs about [\d.]+ GB"):
        capacity.check_memory(10**9, 5000)
    with pytest.raises(adefgm.DataError, match="ran out of memory"), capacity.within_memory():
        np.empty(10**17)
