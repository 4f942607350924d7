"""The download buttons. A file is built only when its button is clicked."""

from dataclasses import replace

import plotly.graph_objects as go
import streamlit as st

from adefgm import export
from adefgm.ui.network.scene import Scene


def show_downloads(scene: Scene, figure: go.Figure) -> None:
    """Offer the network on show in every format, with its methods and the ways to fit it again."""
    dataset, network = scene.dataset, scene.network
    methods, snippet = (
        export.methods_paragraph(scene.whole or network, dataset),
        export.python_snippet(network, dataset),
    )
    if scene.whole:
        cut = f"Of its links, we kept the {network.n_edges:,} with {scene.rule}, and fitted them again."
        methods, dataset = f"{methods} {cut}", replace(dataset, notes=(*dataset.notes, cut))
    offers = {
        "Links (CSV)": (
            export.LINKS_FILE,
            "A row per link, strongest first.",
            lambda: export.edges_csv(network, dataset),
        ),
        "Matrix (CSV)": (
            "matrix.csv",
            "The strength of every pair; 0 means no link.",
            lambda: export.matrix_csv(network),
        ),
        "GraphML": (
            "network.graphml",
            "Opens in Gephi, Cytoscape and NetworkX.",
            lambda: export.graphml(network, dataset),
        ),
        "Report (HTML)": (
            "report.html",
            "The picture, methods and links on one page that works offline.",
            lambda: export.html_report(network, dataset, figure),
        ),
        "Python script": ("network.py", "The script below, as a file.", lambda: snippet),
        "Table (CSV)": (
            export.TABLE_FILE,
            "The rows that were given to the fit.",
            lambda: export.table_csv(dataset),
        ),
    }
    with st.container(horizontal=True):
        for label, (file_name, help_text, build) in offers.items():
            st.download_button(
                label, build, file_name, help=help_text, icon=":material/download:", on_click="ignore"
            )
    needs = ["the files that you uploaded" if dataset.files else "**Table (CSV)**"]
    needs += ["**Links (CSV)**"] * (network.settings.links is not None)
    texts = (
        ("Methods", "A paragraph on this fit, for a paper.", methods, None),
        (
            "Command line",
            f"This command fits the same network. Run it in a folder with {' and '.join(needs)}.",
            export.command_line(network, dataset),
            "sh",
        ),
        (
            "Python",
            "This script fits the same network. If you uploaded files, run it in their folder.",
            snippet,
            "python",
        ),
    )
    for title, explanation, text, language in texts:
        st.subheader(title, anchor=False)
        st.caption(explanation)
        st.code(text, language, wrap_lines=True, height=240 if len(text) > 1500 else "content")
