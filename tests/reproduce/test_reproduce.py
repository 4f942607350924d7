import re

import numpy as np
import pandas as pd
import pytest
from scipy import special

import adefgm
from adefgm import DataError
from adefgm.additive.coefficients import Coefficients
from adefgm.cli import main
from adefgm.datasets import load_sachs, load_stocks
from adefgm.reproduce import (
    EXPERIMENTS,
    figure1,
    figure2,
    importance_gap,
    load_results,
    rates,
    reproduce,
    sachs,
)
from adefgm.reproduce.experiment import Experiment, log_slope
from adefgm.reproduce.protocol import PAPER_BASIS, paper_settings, tune
from adefgm.root import ROOT
from adefgm.selection.problem import prepare
from adefgm.simulate import simulate

RIBOFLAVIN = ROOT.parent / "shared" / "data" / "reference" / "riboflavin.csv.gz"


@pytest.fixture
def measured(monkeypatch):
    """Adds an experiment "toy" of four instant cells, and lists the cells that get measured."""
    log = []

    def measure(number, seed):
        log.append(number)
        return [{"value": 10 * seed + number}]

    toy = Experiment(
        "Toy", lambda quick: [{"number": n} for n in range(4)], measure, lambda table: table, list
    )
    monkeypatch.setitem(EXPERIMENTS, "toy", toy)
    return log


def interrupt_halfway(share):
    if share >= 0.5:
        raise KeyboardInterrupt


def test_an_interrupted_run_resumes_and_a_finished_one_starts_afresh(measured, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        reproduce(tmp_path, ["toy"], seed=1, progress=interrupt_halfway)
    shares = []
    results = reproduce(tmp_path, ["toy"], seed=1, progress=shares.append)["toy"]
    assert measured == [0, 1, 2, 3]
    assert shares == [0.75, 1]
    assert results.table["value"].tolist() == [10, 11, 12, 13]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["toy.csv", "toy.json"]
    stored = load_results("toy", tmp_path)
    assert stored.table.equals(results.table)
    assert stored.record.command == "adefgm reproduce toy --seed 1"
    assert stored.record.version == adefgm.__version__
    reproduce(tmp_path, ["toy"], seed=1)
    assert len(measured) == 8


def test_a_run_takes_up_no_cells_of_another_seed(measured, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        reproduce(tmp_path, ["toy"], seed=1, progress=interrupt_halfway)
    assert reproduce(tmp_path, ["toy"], seed=2)["toy"].table["value"].tolist() == [20, 21, 22, 23]


@pytest.mark.parametrize(
    ("options", "message"), [({"experiments": ["x"]}, "figure1"), ({"seed": -1}, "seed")]
)
def test_bad_arguments_are_refused_before_anything_is_written(options, message, tmp_path):
    with pytest.raises(DataError, match=message):
        reproduce(tmp_path / "out", **options)
    assert not any(tmp_path.iterdir())


def test_the_command_writes_below_the_working_folder_and_workers_change_nothing(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(["reproduce", "importance", "--quick", "--jobs", "2"]) == 0
    printed = capsys.readouterr()
    assert "the gap's log-log slope is -" in printed.out
    assert "100% of the cells done" in printed.err
    stored = load_results("importance", tmp_path / "reproduction" / "quick-seed0")
    assert stored.record.command == "adefgm reproduce importance --quick --seed 0"
    serial = reproduce(tmp_path, ["importance"], quick=True)["importance"]
    pd.testing.assert_frame_equal(stored.table, serial.table, rtol=1e-5)


def test_the_full_form_of_figure_1_is_the_papers_design():
    cells = pd.DataFrame(figure1.cells(quick=False))
    assert sorted(set(cells["p"])) == [50, 100, 150, 200, 250, 300]
    assert sorted(set(cells["probability"])) == [0.02, 0.05, 0.1]
    assert len(cells.drop_duplicates()) == 180


@pytest.mark.parametrize("estimator", ["glasso", "pseudolikelihood"])
def test_stopping_early_finds_the_held_out_optimum_of_the_whole_path(estimator):
    table = simulate("grid", p=9, n=400).table
    settings, independent = paper_settings(estimator, PAPER_BASIS, 0), table[200:].to_numpy()
    tuned = tune(table[:200], independent, settings)
    problem = prepare(table[:200], settings, choosing=False)
    best = min(problem.walk(), key=lambda network: problem.estimator.loss(network, independent))
    assert tuned.turned
    assert tuned.chosen.lam == best.lam
    assert tuned.chosen.n_edges
    assert len(tuned.walked) < settings.n_lambdas


def test_a_cell_of_figure_1_scores_every_method():
    rows = pd.DataFrame(figure1.measure(p=16, probability=0.15, replicate=1, seed=0)).set_index("method")
    assert tuple(rows.index) == figure1.METHODS
    assert np.allclose(rows["precision"] * rows["edges"], rows["recall"] * rows["true_edges"])
    assert (rows["best_f_score"] >= rows["f_score"]).drop("default").all()
    assert rows.loc["default", "f_score"] > 0.85
    assert rows.loc["joint", "best_f_score"] > 0.85


def test_figure_2_counts_same_sector_pairs_among_the_most_correlated():
    stocks = load_stocks()
    upper = np.triu_indices(431, 1)
    sectors = np.array([stocks.groups[name] for name in stocks.table])
    strongest = np.argsort(-np.abs(np.corrcoef(stocks.table.rank().T)[upper]))[:1000]
    first, *_, last = figure2.measure("correlation", all_stocks=True, seed=0)
    assert (first["k"], last["k"], last["recall"]) == (1000, 431 * 430 // 2, 1)
    assert first["precision"] == pytest.approx(
        (sectors[:, None] == sectors)[upper][strongest].mean(), abs=0.002
    )


@pytest.mark.parametrize("estimator", ["pseudolikelihood", "nodewise"])
def test_the_parameter_error_is_the_truths_norm_for_an_empty_fit_and_vanishes_with_data(estimator):
    simulation = simulate("chain", p=3, n=20_000)
    settings = paper_settings(estimator, PAPER_BASIS, 0)
    empty, close = (adefgm.fit(simulation.table, settings, lam=lam).model for lam in (10, 0.002))
    edges_owned = [1, 2, 1] if estimator == "nodewise" else [1, 1, 0]
    assert np.allclose(rates.node_errors(empty, simulation.adjacency) ** 2, 2 * np.array(edges_owned))
    assert rates.node_errors(close, simulation.adjacency).max() < 0.12


def test_log_slope_finds_a_power():
    x = pd.Series([1.0, 4, 9, 100])
    assert log_slope(x, 3 / np.sqrt(x)) == pytest.approx((-0.5, 0), abs=1e-6)


def test_the_exact_objective_has_the_chains_closed_form_and_its_minimiser_is_minimal():
    values = simulate("chain", p=4, n=200).table.to_numpy()
    objective = importance_gap.ExactObjective(values)
    edge = np.tile([1.0, 0, 0, 1, 0, 0, 0, 0], (3, 1))
    truth = Coefficients.uniform(np.zeros((4, 4)), np.array([1, 6, 11]), edge, PAPER_BASIS.pair_terms)
    fit = np.cos(np.pi * np.diff(values) / 5).sum(axis=1).mean()
    assert objective(truth) == pytest.approx(3 * np.log(special.i0(1)) - fit + 0.1 * 3 * np.sqrt(2))
    best, rng = objective.minimiser(), np.random.default_rng(0)
    for _ in range(20):
        nudge = 1e-4 * rng.standard_normal(64) * (best.vector != 0)
        assert objective(best.with_vector(best.vector + nudge)) > objective(best)


def test_stored_links_are_the_fitted_networks():
    table = load_sachs().table
    rows = sachs.measure("glasso", every=1, seed=0)
    assert len(rows) == 4
    for row in rows:
        stored = sachs.stored_network(list(table), row["lam"], row["links"])
        assert stored.n_edges == row["edges"] > 0
        assert np.array_equal(
            stored.adjacency, adefgm.fit(table, estimator="glasso", lam=row["lam"]).adjacency
        )


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_bundled_results_hold_every_cell_of_their_run(name):
    results, experiment = load_results(name), EXPERIMENTS[name]
    cells = pd.DataFrame(experiment.cells(results.record.quick))
    assert results.table[cells.columns].drop_duplicates(ignore_index=True).equals(cells)
    assert not re.search(r"\bnan\b", " ".join(experiment.findings(results.table)))


@pytest.mark.skipif(not RIBOFLAVIN.exists(), reason="The riboflavin table is not shipped.")
def test_the_documented_riboflavin_recipe_fits_more_columns_than_rows():
    (recipe,) = re.findall(
        r"```python no-run\n(.*?)```", (ROOT / "docs" / "paper.md").read_text("utf-8"), re.S
    )
    made = {}
    exec(recipe.replace('"riboflavin.csv"', repr(str(RIBOFLAVIN))), made)
    edges = [network.n_edges for network in made["path"]]
    assert made["table"].shape == (71, 160)
    assert len(edges) == 6
    assert 0 < edges[0] < edges[2] < edges[5]
    assert all(network.converged for network in made["path"])
