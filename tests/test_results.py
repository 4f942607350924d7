import pandas as pd
import pytest

import adefgm
from adefgm.datasets import load_stocks
from adefgm.selection.certainty import sure_links

STOCKS = load_stocks(["JPM", "BAC", "XOM", "CVX", "KO"], end="2008-12-31")


@pytest.fixture(scope="module")
def network():
    return adefgm.fit(STOCKS)


@pytest.fixture(scope="module")
def path():
    return adefgm.fit_path(STOCKS, "glasso")


def legend(figure):
    return {trace.name for trace in figure.data if trace.showlegend}


def test_the_picture_has_every_link_and_the_datasets_groups(network, path):
    figure = network.plot()
    assert next(figure.select_traces({"name": "links"})).customdata == tuple(network.pairs.tolist())
    for each in (network, path[-1], sure_links(path[-1], 0.9)):
        assert legend(each.plot()) == {"Financials", "Energy", "Consumer Staples"}


def test_groups_may_be_given_for_some_variables(network):
    assert legend(network.plot(pd.Series({"JPM": 1, "BAC": 1, "KO": None}, dtype=object))) == {
        "1",
        "No group",
    }
    assert legend(network.plot(groups={})) == set()
    with pytest.raises(adefgm.DataError, match="'JPM': 'a group'"):
        network.plot(groups=["bank"] * 5)
    with pytest.raises(adefgm.DataError, match="no variable 'GS'"):
        network.plot(focus="GS")


def test_a_path_plots_each_links_strength(path):
    line = next(path.plot().select_traces({"name": "XOM – CVX"}))
    assert list(line.y) == [member.signed_strength[2, 3] for member in path]


def test_results_print_in_a_line_or_two(network, path):
    assert f"{network.n_edges} links among 5 variables" in repr(network)
    assert f"20 networks of 5 variables (glasso), with 0 to {path[-1].n_edges} links" in repr(path)
    assert max(len(repr(each)) for each in (network, path, STOCKS, network.background)) < 160


def test_the_notebook_display_keeps_names_as_text():
    table = STOCKS.table.rename(columns={"JPM": "<b>J</b>"}).assign(**{"<i>id</i>": range(len(STOCKS.table))})
    display = adefgm.fit(table, "glasso")._repr_html_()
    assert "&lt;b&gt;J" in display and "&lt;i&gt;id" in display
    assert "<b>" not in display and "<i>" not in display
