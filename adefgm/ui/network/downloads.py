"""The download buttons. A file is built only when its button is clicked."""

from dataclasses import replace
from functools import partial

import plotly.graph_objects as go
import streamlit as st

from adefgm import export
from adefgm.ui.network.scene import Scene


def show_downloads(scene: Scene, figure: go.Figure) -> None:
    """Offer the network on show in every format, with its methods and the ways to fit it again."""
    dataset, network = scene.dataset, scene.network
    methods = export.methods_paragraph(scene.whole or network, dataset)
    snippet = export.python_snippet(network, dataset)
    if scene.whole:
        cut = f"Of its links, we kept the {network.n_edges:,} with {scene.rule}, and changed no estimate."
        methods, dataset = f"{methods} {cut}", replace(dataset, notes=(*dataset.notes, cut))
    with st.container(horizontal=True):
        offer = partial(st.download_button, icon=":material/download:", on_click="ignore")
        tip = "A row per link, strongest first."
        offer("Links (CSV)", lambda: export.edges_csv(network, dataset), export.LINKS_FILE, help=tip)
        if export.has_arrows(network):
            tip = "A row per arrow: whose past helps to predict whom, and at which lag."
            offer("Arrows (CSV)", lambda: export.arrows_csv(network), "arrows.csv", help=tip)
        if export.has_subjects(network):
            tip = "The links among the subjects' usual levels."
            offer("Between (CSV)", lambda: export.between_csv(network, dataset), "between.csv", help=tip)
        tip = "The strength of every pair; 0 means no link."
        offer("Matrix (CSV)", lambda: export.matrix_csv(network), "matrix.csv", help=tip)
        tip = "Opens in Gephi, Cytoscape and NetworkX."
        offer("GraphML", lambda: export.graphml(network, dataset), "network.graphml", help=tip)
        tip = "The picture, methods and links on one page that works offline."
        offer("Report (HTML)", lambda: export.html_report(network, dataset, figure), "report.html", help=tip)
        offer("Python script", lambda: snippet, "network.py", help="The script below, as a file.")
        tip = "The rows that were given to the fit."
        offer("Table (CSV)", lambda: export.table_csv(dataset), export.TABLE_FILE, help=tip)
    needs = ["the files that you uploaded" if dataset.files else "**Table (CSV)**"]
    needs += ["**Links (CSV)**"] * (network.settings.links is not None)
    _show_text("Methods", "A paragraph on this fit, for a paper.", methods)
    same = "the same links and effects" if network.cut else "the same network"
    about = f"This command fits {same}. Run it in a folder with {' and '.join(needs)}."
    _show_text("Command line", about, export.command_line(network, dataset), "sh")
    about = f"This script fits {same}. If you uploaded files, run it in their folder."
    _show_text("Python", about, snippet, "python")


def _show_text(title: str, about: str, text: str, language: str | None = None) -> None:
    st.subheader(title, anchor=False)
    st.caption(about)
    st.code(text, language, wrap_lines=True, height=240 if len(text) > 1500 else "content")
