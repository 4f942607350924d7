"""The download buttons. A file is built only when its button is clicked."""

import plotly.graph_objects as go
import streamlit as st

from adefgm import export
from adefgm.datasets import Dataset
from adefgm.results import Network


def show_downloads(dataset: Dataset, network: Network, figure: go.Figure) -> None:
    """Offer the network on show in every format, with the script that fits it again."""
    snippet = export.python_snippet(network, dataset)
    offers = (
        (
            "Links (CSV)",
            "edges.csv",
            "A row per link, strongest first.",
            lambda: export.edges_csv(network, dataset),
        ),
        (
            "Matrix (CSV)",
            "matrix.csv",
            "The strength of every pair; 0 means no link.",
            lambda: export.matrix_csv(network),
        ),
        (
            "GraphML",
            "network.graphml",
            "Opens in Gephi, Cytoscape and NetworkX.",
            lambda: export.graphml(network, dataset),
        ),
        (
            "Report (HTML)",
            "report.html",
            "The picture, settings and links on one page that works offline.",
            lambda: export.html_report(network, dataset, figure),
        ),
        ("Python script", "network.py", "The script below, as a file.", lambda: snippet),
    )
    with st.container(horizontal=True):
        for label, file_name, help_text, build in offers:
            st.download_button(
                label, build, file_name, help=help_text, icon=":material/download:", on_click="ignore"
            )
    st.caption("This script fits the same network. If you uploaded files, run it in their folder.")
    st.code(snippet, wrap_lines=True)
