import io
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

import adefgm
from adefgm import export
from adefgm.datasets import load_stocks

STOCKS = load_stocks(["JPM", "BAC", "XOM", "CVX", "KO"], end="2008-12-31")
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
    np.testing.assert_allclose(edges.strength, network.weights)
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
    assert "<td>glasso</td>" in report


def test_a_network_without_links_exports():
    empty = adefgm.fit(STOCKS.table, estimator="glasso", lam=5)
    assert pd.read_csv(io.StringIO(export.edges_csv(empty, STOCKS))).empty
    assert len(nx.parse_graphml(export.graphml(empty, STOCKS))) == 5
    assert "0 links" in export.html_report(empty, STOCKS)


@pytest.mark.parametrize(
    "make",
    [
        lambda table: adefgm.fit(table),
        lambda table: adefgm.fit_path(table)[8],
        lambda table: adefgm.fit(table, basis=adefgm.bases.Cosine(degree=2), lam=np.float64(0.2)),
    ],
    ids=["automatic", "on the path", "basis object"],
)
def test_the_snippet_fits_the_same_network(make):
    network, names = make(STOCKS.table), {}
    exec(export.python_snippet(network, STOCKS), names)
    assert network.n_edges > 0
    pd.testing.assert_frame_equal(names["network"].edges(), network.edges())
