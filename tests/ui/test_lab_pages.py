import re

import pytest
from page_runner import charts, run_page

import adefgm
from adefgm.bases import Fourier
from adefgm.metrics import score_graph
from adefgm.simulate import simulate


def f_scores(app):
    return [float(found[1]) for text in app.markdown if (found := re.search(r"\*\*F (\d\.\d+)", text.value))]


def test_the_lab_scores_what_the_library_fits_at_each_choice_of_penalty():
    simulation = simulate("grid", p=9, n=100)
    options = {"basis": Fourier(8, period=10)}, {"estimator": "glasso"}
    state = {"graph": "grid", "p": 9, "n": 100, "lab_basis": "fourier"}

    def score(network):
        return round(score_graph(network.adjacency, simulation.adjacency).f_score, 2)

    automatic = [score(adefgm.fit(simulation.table, **each)) for each in options]
    paths = [
        [score(network) for network in adefgm.fit_path(simulation.table, background="auto", **each)]
        for each in options
    ]
    assert f_scores(run_page("simulation", **state)) == automatic
    best = [max(own, *path) for own, path in zip(automatic, paths, strict=True)]
    assert f_scores(run_page("simulation", **state, lab_penalty="Best possible")) == best
    by_hand = run_page("simulation", **state, lab_penalty="By hand", lab_step=15)
    assert f_scores(by_hand) == [path[15] for path in paths]


def test_a_background_ruins_the_labs_fits_only_when_the_cure_is_off():
    state = {"graph": "chain", "dependence": "gaussian", "p": 20, "n": 400, "overlay": "memory"}
    assert min(f_scores(run_page("simulation", **state))) > 0.9
    assert max(f_scores(run_page("simulation", **state, lab_background=False))) < 0.7


def test_the_lab_warns_when_the_sampler_has_not_mixed():
    state = {"graph": "grid", "dependence": "ising", "p": 144, "n": 40, "strength": 5.0}
    app = run_page("simulation", **state)
    assert "has not mixed" in app.warning[0].value
    assert "Lower the strength or add rows" in app.warning[1].value


def test_the_lab_says_why_a_gaussian_estimator_has_no_surface():
    app = run_page("simulation", lab_estimator="correlation", lab_others=[])
    assert "Only the additive estimators" in app.info[0].value


def test_the_lab_copes_with_a_graph_without_links():
    app = run_page("simulation", p=4, n=20, **{"erdos-renyi_probability": 0.01})
    assert "no links" in app.info[0].value
    assert f_scores(app) == []


def test_the_lab_gives_no_precision_to_a_network_without_links():
    app = run_page("simulation", p=10, lab_penalty="By hand", lab_step=0)
    assert f_scores(app) == [0, 0]
    assert not any("precision" in text.value for text in app.markdown)


def test_each_claim_of_the_paper_gets_its_verdict():
    said = " ".join(text.value for text in run_page("paper").markdown)
    assert len(re.findall(r"badge\[(Held|Partly held|Did not hold)\]", said)) == 5
    assert "One fixed importance sample" in said


@pytest.mark.parametrize(
    ("section", "name", "n_charts"),
    [
        ("Simulated graphs (Figure 1)", "figure1", 4),
        ("Stocks (Figure 2)", "figure2", 4),
        ("Theory", "importance", 5),
        ("Proteins", "sachs", 4),
    ],
)
def test_each_experiment_is_shown_with_the_command_that_made_it(section, name, n_charts):
    app = run_page("paper", experiment=section)
    assert len(charts(app)) == n_charts
    assert any(f"adefgm reproduce {name}" in caption.value for caption in app.caption)


def test_rerunning_a_cell_fits_the_stored_table_again():
    app = run_page("paper", cell_replicate=2)
    assert not app.table
    app.button[0].click().run()
    scores = app.table[0].value
    assert len(scores) == 5
    exact = scores.loc[["glasso", "skeptic"]]
    assert exact["edges now"].tolist() == pytest.approx(exact["edges stored"].tolist(), rel=0.03)
    assert exact["F now"].tolist() == pytest.approx(exact["F stored"].tolist(), abs=0.01)
