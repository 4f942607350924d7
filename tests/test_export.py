import io
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

import adefgm
from adefgm import export
from adefgm.cli import main
from adefgm.datasets import ReadOptions, load_penguins, load_stocks, read_files
from adefgm.selection.certainty import sure_links
from adefgm.simulate import simulate

STOCKS = load_stocks(["JPM", "BAC", "XOM", "CVX", "KO"], end="2008-12-31")
PENGUINS = load_penguins()
NAMES = ["=1+1", "<b>é & x</b>", 'a,"b"', "@c", "-d"]
ODD = replace(
    STOCKS, table=STOCKS.table.set_axis(NAMES, axis=1), title="<i>t</i>", groups={"@c": "+g"}, labels={}
)


@pytest.fixture(scope="module")
def network():
    return adefgm.fit(ODD.table, estimator="glasso", lam=0.05)


def test_csv_files_hold_the_numbers_and_no_formulas(network):
    safe = ["'=1+1", "<b>é & x</b>", 'a,"b"', "'@c", "'-d"]
    edges = pd.read_csv(io.StringIO(export.edges_csv(network, ODD)))
    assert {*edges.source, *edges.target} == set(safe)
    assert {*edges.source_group.dropna(), *edges.target_group.dropna()} == {"'+g"}
    np.testing.assert_allclose(edges.strength, network.edges().strength)
    matrix = pd.read_csv(io.StringIO(export.matrix_csv(network)), index_col=0)
    assert list(matrix.index) == list(matrix.columns) == safe
    np.testing.assert_allclose(matrix, network.strength)


def test_graphml_opens_in_networkx(network):
    graph = nx.read_graphml(io.BytesIO(export.graphml(network, ODD).encode()))
    np.testing.assert_allclose(nx.to_numpy_array(graph, NAMES), network.strength)
    assert graph.nodes["@c"] == {"label": "@c", "group": "+g"}


def test_the_report_carries_its_own_script_and_keeps_names_as_text(network):
    report = export.html_report(network, ODD, go.Figure())
    assert "<b>é" not in report
    assert "<i>t</i>" not in report
    assert "&lt;b&gt;é &amp; x" in report
    assert "<script src" not in report
    assert '"showSendToCloud": false' in report
    assert "by the graphical lasso" in report


def test_no_name_can_end_the_pictures_script():
    network = adefgm.fit(STOCKS.table.rename(columns={"KO": "</script>"}), "glasso", lam=0.05)
    report = export.html_report(network, STOCKS, network.plot())
    assert report[report.index("function networkView") :].count("</script>") == 1


def test_a_network_without_links_exports():
    empty = adefgm.fit(STOCKS.table, estimator="glasso", lam=5)
    assert pd.read_csv(io.StringIO(export.edges_csv(empty, STOCKS))).empty
    assert len(nx.parse_graphml(export.graphml(empty, STOCKS))) == 5
    assert "0 links" in export.html_report(empty, STOCKS)


def on_the_path(dataset):
    """As the app's slider has it: with the background that the automatic fit found."""
    return adefgm.fit_path(dataset, adefgm.fit(dataset).settings)[8]


FITS = {
    "automatic": (STOCKS, adefgm.fit),
    "on the path": (STOCKS, on_the_path),
    "a rule": (STOCKS, lambda data: adefgm.fit(data, "neighborhood", select="ebic", rule="or")),
    "a switch": (STOCKS, lambda data: adefgm.fit(data, basis="cosine", size=2, lam=0.2, penalize_nodes=True)),
    "given links": (STOCKS, lambda data: adefgm.fit(data, links=[("JPM", "KO"), ("XOM", "CVX")])),
    "sure links": (PENGUINS, lambda data: sure_links(adefgm.fit(data), 0.99)),
    "categories": (PENGUINS, lambda data: adefgm.fit(data, adjust_for="island", kinds={"year": "nominal"})),
}


@pytest.fixture(scope="module", params=FITS)
def fitted(request):
    dataset, make = FITS[request.param]
    return make(dataset), dataset


def assert_same_links(edges, network):
    expected = network.edges()[["source", "target", "strength", "sign"]]
    assert len(expected) > 0
    # Among given links, a fit reaches the same optimum from another start.
    tolerance = 1e-5 if network.settings.links is None else 0.02
    found, expected = (each.set_index(["source", "target"]).sort_index() for each in (edges, expected))
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=tolerance)


def run_command(network, dataset, capsys):
    capsys.readouterr()
    assert main(shlex.split(export.command_line(network, dataset))[1:]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


def test_the_script_fits_the_same_network_and_prints_every_link(fitted, capsys):
    names = {}
    with pd.option_context("display.max_rows", 2):
        exec(export.python_snippet(*fitted), names)
    assert_same_links(names["network"].edges(), fitted[0])
    sentence, _, *links = capsys.readouterr().out.splitlines()
    n_arrows = len(names["network"].arrows())
    n_lines = fitted[0].n_edges + n_arrows + (n_arrows > 0)
    assert (sentence, len(links)) == (fitted[0].background.sentence, n_lines)


def test_the_command_fits_the_same_network(fitted, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path(export.TABLE_FILE).write_text(export.table_csv(fitted[1]), encoding="utf-8")
    Path(export.LINKS_FILE).write_text(export.edges_csv(*fitted), encoding="utf-8")
    assert_same_links(run_command(*fitted, capsys), fitted[0])


def test_the_command_reads_a_file_as_it_was_read(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    prices = np.exp(STOCKS.table.cumsum()).rename(columns={"KO": "-it's out"})
    prices.iloc[40, 0] = -7
    prices.to_csv("my prices.csv")
    options = ReadOptions(kind="levels", drop=["-it's out"], missing=["-7"], header_row=1)
    dataset = read_files("my prices.csv", options).dataset
    network = adefgm.fit(dataset, "glasso")
    assert_same_links(run_command(network, dataset, capsys), network)


def test_the_command_and_script_carry_the_groups_and_the_order_of_levels(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = STOCKS.table.assign(KO=pd.qcut(STOCKS.table["KO"], 3, ["up & away", "flat", "down"]))
    table.to_csv("table.csv")
    Path("my groups.csv").write_text("name,size,trade\nJPM,1,bank\nBAC,1,bank\nXOM,2,oil\nCVX,2,oil\n")
    options = ReadOptions(levels={"KO": ["up & away", "flat", "down"]}, groups_column="trade")
    dataset = read_files("table.csv", options, "my groups.csv").dataset
    network, names = adefgm.fit(dataset, time=False), {}
    edges = run_command(network, dataset, capsys)
    assert_same_links(edges, network)
    assert {"bank", "oil"} <= set(edges.source_group)
    assert "'" not in export.command_line(network, dataset)  # cmd.exe knows no single quotes.
    exec(export.python_snippet(network, dataset), names)
    assert names["network"].groups == dataset.groups


@pytest.mark.skipif(not shutil.which("sh"), reason="There is no sh.")
def test_a_quoted_word_reaches_the_program_as_it_is():
    words = [
        "a b",
        "it's",
        "Price ($)",
        "$HOME",
        "$(id)",
        "`id`",
        'a "b"',
        "a!b",
        "C:\\my data\\",
        "*",
        "a;b",
        "",
    ]
    command = " ".join(["printf '%s\\n'", *map(export.quoted, words)])
    assert subprocess.check_output(["sh", "-c", command], text=True).splitlines() == words


def test_every_way_out_carries_a_panels_three_networks(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    simulate(p=5, n=2000, arrows=3, subjects=200, seed=1).table.to_csv("panel.csv")
    dataset = read_files("panel.csv").dataset
    network = adefgm.fit(dataset)
    expected = {"arrows": network.arrows(), "between": network.between.edges()}
    written = {"arrows": export.arrows_csv(network), "between": export.between_csv(network)}
    for show, table in expected.items():
        assert main(["fit", "panel.csv", "--show", show]) == 0
        assert capsys.readouterr().out == written[show]
        assert list(pd.read_csv(io.StringIO(written[show])).target) == list(table.target) != []
    exec(export.python_snippet(network, dataset), {})
    printed = capsys.readouterr().out
    assert all(table.to_string() in printed for table in expected.values())
    report = export.html_report(network, dataset)
    assert report.count("<table") == 3
    assert f"gave {len(expected['arrows'].query('source != target'))} arrow" in report


def test_a_basis_object_has_a_script_but_no_command():
    network, names = adefgm.fit(STOCKS, basis=adefgm.bases.Cosine(degree=2), lam=np.float64(0.2)), {}
    exec(export.python_snippet(network, STOCKS), names)
    assert_same_links(names["network"].edges(), network)
    with pytest.raises(adefgm.DataError, match="Python script"):
        export.command_line(network, STOCKS)


def test_links_are_read_back_under_their_own_names(network, tmp_path):
    (tmp_path / "edges.csv").write_text(export.edges_csv(network), encoding="utf-8")
    expected = list(zip(network.edges().source, network.edges().target, strict=True))
    assert export.read_links(tmp_path / "edges.csv") == expected


def test_the_methods_say_what_was_done(fitted):
    network, dataset = fitted
    paragraph = export.methods_paragraph(network, dataset)
    assert f"{network.n_rows} observations of {len(network.names)} " in paragraph
    assert f"has {network.n_edges} links" in paragraph
    assert network.background.sentence in paragraph
    penalised = network.settings.lam is not None or network.settings.select != "auto"
    assert (
        (f"λ = {network.lam or 0:.3g}" in paragraph)
        == penalised
        == (network.lam is not None)
        == ("lambda" in network.summary)
    )
    given = network.settings.links is not None and not network.cut
    assert ("empirical Bayes" in paragraph) == (not penalised and not given)
    assert ("'species'" in paragraph) == (dataset is PENGUINS)


def test_every_format_carries_categories_probabilities_and_effects():
    network = adefgm.fit(PENGUINS)
    edges = pd.read_csv(io.StringIO(export.edges_csv(network)))
    assert set(edges.sign[edges.source == "species"]) == {0}
    graph = nx.parse_graphml(export.graphml(network))
    link = graph.edges["species", "island"]
    assert link["sign"] == 0 and link["probability"] > 0.9 and 0 < link["effect_low"] < link["effect"]
    assert network.background.sentence in graph.graph["description"]
    report = export.html_report(network, PENGUINS)
    assert "<th>effect_high</th>" in report and network.background.sentence in report


VERSION_1_SCRIPTS = [
    """import adefgm
from adefgm.datasets import load_stocks

table = load_stocks(['JPM', 'BAC', 'XOM', 'CVX', 'KO'], end='2008-12-31').table
network = adefgm.fit(table)
print(network.edges())
""",
    """import adefgm
from adefgm.datasets import load_stocks

table = load_stocks(['JPM', 'BAC', 'XOM', 'CVX', 'KO'], end='2008-12-31').table
network = adefgm.fit(table, estimator='nodewise', basis=adefgm.bases.Cosine(degree=2, node_degree=None), lam=0.1, rule='or')
print(network.edges())
""",  # noqa: E501
    """import adefgm
from adefgm.datasets import ReadOptions, read_files

table = read_files(['prices.csv'], ReadOptions(kind='prices', drop=('KO',))).dataset.table
network = adefgm.fit(table, estimator='glasso', select='ebic')
print(network.edges())
""",
]


@pytest.mark.parametrize("script", VERSION_1_SCRIPTS, ids=["automatic", "penalty", "file"])
def test_a_script_of_format_version_1_still_runs(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.exp(STOCKS.table.cumsum()).to_csv("prices.csv")
    names = {}
    exec(script, names)
    links = names["network"].to_networkx()
    assert links.has_edge("JPM", "BAC") and links.has_edge("XOM", "CVX")


def test_the_methods_call_a_cut_a_filter_and_name_the_target():
    cut = export.methods_paragraph(sure_links(adefgm.fit(STOCKS, lam=0.02), 0.9), STOCKS)
    assert "kept only the links with a probability of at least 0.9" in cut and "given pairs" not in cut
    assert "pairs with 'sex'" in export.methods_paragraph(adefgm.fit(PENGUINS, target="sex"), PENGUINS)


def test_the_report_on_a_target_has_its_curves_in_words(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    PENGUINS.table.rename(columns={"sex": "<sex>"}).to_csv("birds.csv", index=False)
    assert main(["fit", "birds.csv", "--target", "body_mass_g", "--out", "mass.html"]) == 0
    assert "higher where <sex> is male" in capsys.readouterr().err
    report = Path("mass.html").read_text(encoding="utf-8")
    assert "higher where &lt;sex&gt; is male" in report and "<sex>" not in report
