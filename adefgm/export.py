"""A network as text that other programs read. Column names stay text in every format."""

import html
import re
from dataclasses import fields
from typing import Any, Protocol

import pandas as pd

from adefgm.bases import Basis
from adefgm.datasets import Dataset
from adefgm.results import Network
from adefgm.version import __version__

_REPORTED_EDGES = 1_000
# Plotly's default toolbar offers to send the chart to its cloud.
_FIGURE_CONFIG = {"showSendToCloud": False, "displaylogo": False}
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# The policy lets the page run what it carries and load nothing else.
_REPORT = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data: blob:;
  script-src 'unsafe-inline' 'unsafe-eval' blob:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem}}
table {{border-collapse: collapse}}
th, td {{text-align: left; padding: 0.15rem 1.5rem 0.15rem 0; border-bottom: 1px solid #ddd}}
pre {{background: #f5f5f5; padding: 1rem; white-space: pre-wrap}}
</style></head><body>
<h1>{title}</h1>
<p>{summary}</p>
{figure}
<ul>{notes}</ul>
<h2>Settings</h2>
{settings}
<h2>The same in Python</h2>
<pre>{snippet}</pre>
<h2>{edges_heading}</h2>
{edges}
<p>Made with adefgm {version}.</p>
</body></html>
"""


class Figure(Protocol):
    """A Plotly figure, named by what is used of it so that this module needs no Plotly."""

    def to_html(self, **options: Any) -> str: ...


def describe(network: Network) -> str:
    """One sentence on what was fitted and found."""
    return (
        f"{network.n_edges:,} link{'s' * (network.n_edges != 1)} among {len(network.names):,} variables, "
        f"from {network.n_rows:,} rows ({network.settings.estimator}, lambda {network.lam:.3g})."
        + ("" if network.converged else " The fit did not converge.")
    )


def edges_csv(network: Network, dataset: Dataset | None = None) -> str:
    """`network.edges()`, with both ends' groups if `dataset` has any."""
    edges = _edges(network, dataset)
    text = edges.select_dtypes(exclude="number").map(_as_spreadsheet_text)
    return edges.assign(**text).to_csv(index=False, lineterminator="\n")


def matrix_csv(network: Network) -> str:
    """The symmetric matrix of strengths, zero off the graph."""
    names = [_as_spreadsheet_text(name) for name in network.names]
    return pd.DataFrame(network.strength, index=names, columns=names).to_csv(lineterminator="\n")


def graphml(network: Network, dataset: Dataset | None = None) -> str:
    """For NetworkX, Gephi and Cytoscape. Nodes carry a `label`, and `group` and `name` where known."""
    import networkx as nx  # slow to import, and the command line seldom needs it

    graph = network.to_networkx()
    nx.set_node_attributes(graph, {name: name for name in network.names}, "label")
    if dataset is not None:
        nx.set_node_attributes(graph, dict(dataset.groups), "group")
        nx.set_node_attributes(graph, dict(dataset.labels), "name")
    document = _NOT_IN_XML.sub("", "\n".join(nx.generate_graphml(graph, named_key_ids=True)))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document}\n'


def python_snippet(network: Network, dataset: Dataset) -> str:
    """A script that rebuilds the table and fits this network again."""
    options = network.settings.changed()
    arguments = "".join(f", {name}={_as_source(value)}" for name, value in options.items())
    load = dataset.code or 'import pandas as pd\n\ntable = pd.read_csv("your_table.csv")'
    return f"import adefgm\n{load}\nnetwork = adefgm.fit(table{arguments})\nprint(network.edges())\n"


def html_report(network: Network, dataset: Dataset, figure: Figure | None = None) -> str:
    """One page that works offline: the figure, the notes, every setting, the script and the links."""
    index = dataset.table.index
    dates = f" Dates: {index.min():%Y-%m-%d} to {index.max():%Y-%m-%d}." if index.dtype.kind == "M" else ""
    values = {field.name: getattr(network.settings, field.name) for field in fields(network.settings)}
    settings = pd.Series(
        {name: "automatic" if value is None else str(value) for name, value in values.items()}
    )
    notes = [*([network.selection.summary] if network.selection else []), *network.notes, *dataset.notes]
    edges = _edges(network, dataset)
    cut = len(edges) > _REPORTED_EDGES
    return _REPORT.format(
        title=html.escape(dataset.title),
        summary=html.escape(
            f"{describe(network)}{dates} "
            + (
                "A link is a plain correlation, which other variables may explain."
                if network.weight_name == "correlation"
                else "A link joins two variables that depend on each other once all others are accounted for."
            )
        ),
        figure="" if figure is None else figure.to_html(full_html=False, config=_FIGURE_CONFIG),
        notes="".join(f"<li>{html.escape(note)}</li>" for note in notes),
        settings=settings.to_frame().to_html(header=False, border=0),
        snippet=html.escape(python_snippet(network, dataset)),
        edges_heading=f"The strongest {_REPORTED_EDGES:,} links" if cut else "Links, strongest first",
        edges=edges.head(_REPORTED_EDGES).to_html(index=False, border=0, float_format="{:.3f}".format),
        version=__version__,
    )


def _edges(network: Network, dataset: Dataset | None) -> pd.DataFrame:
    edges = network.edges()
    if dataset is not None and dataset.groups:
        for end in ("source", "target"):
            edges[f"{end}_group"] = [dataset.groups.get(name, "") for name in edges[end]]
    return edges


def _as_spreadsheet_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula; an apostrophe makes it text."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _as_source(value: object) -> str:
    if isinstance(value, Basis):
        return f"adefgm.bases.{value!r}"
    return repr(value) if isinstance(value, str) else str(value)  # str, since NumPy's repr names np
