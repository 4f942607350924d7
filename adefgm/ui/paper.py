"""The sections of the page on the paper: the verdicts, and the stored results behind them."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from adefgm.datasets import load_sachs
from adefgm.layout import layout
from adefgm.metrics import adjacency_of
from adefgm.plots import paper as figures
from adefgm.plots.edge_sets import edges_against_truth
from adefgm.plots.network import network_figure
from adefgm.reproduce import EXPERIMENTS, Results, figure1, load_results, sachs
from adefgm.reproduce.verdicts import DID_NOT_HOLD, HELD, PARTLY_HELD, verdicts
from adefgm.ui.address import pick, setting
from adefgm.ui.charts import show_figure
from adefgm.ui.model_controls import pick_estimator
from adefgm.ui.slow import run_slow

_COLOURS: dict[str, Any] = {HELD: "green", PARTLY_HELD: "orange", DID_NOT_HOLD: "red"}
_METHODS = (
    "**joint** is the paper's estimator, and **joint-importance** the same with its sampling shortcut. "
    "**glasso** is the graphical lasso, and **skeptic** its version on ranks. The default picks its own λ."
)


def show_verdicts() -> None:
    with st.container(key="verdicts", gap="xsmall"):
        for verdict in verdicts():
            outcome, words = st.columns([1, 7], gap="xsmall")
            outcome.badge(verdict.outcome.capitalize(), color=_COLOURS[verdict.outcome])
            words.markdown(f"**{verdict.claim}**  \n{verdict.reason}")


def show_simulation() -> None:
    results = _measured("figure1")
    tip = (
        "The paper takes the λ that best predicts a second sample, and counts every link above 0.001. "
        "The other two choices peek at the true graph, and show what the fits hold."
    )
    score = pick("Score at", figure1.SCORES, "paper_score", st.radio, horizontal=True, help=tip)
    _show_panels(figures.recovery_figures(results.table, score), "figure1")
    st.caption(
        f"F is 1 for a perfect graph. P is the chance of a link. Each point is the mean of "
        f"{results.table['replicate'].nunique()} tables of {figure1.N_ROWS} rows, ± one standard error. "
        + _METHODS
    )
    _explain_shortcut(results.table)
    _report("figure1", results)
    _rerun_cell(results)


def _explain_shortcut(runs: pd.DataFrame) -> None:
    scores = runs.groupby("method")[["f_score", "best_f_score", "edges", "true_edges"]].mean()
    joint, shortcut = scores.loc["joint"], scores.loc["joint-importance"]
    if shortcut["f_score"] > joint["f_score"] and shortcut["edges"] < joint["edges"]:
        st.markdown(
            f"**Why does the shortcut that did not hold score higher than joint** ({shortcut['f_score']:.2f} "
            f"against {joint['f_score']:.2f})? The paper's choice of λ keeps far too many links: "
            f"{joint['edges']:,.0f} on average, for {joint['true_edges']:,.0f} true ones. The shortcut "
            f"breaks down before λ gets that small, and so stops at {shortcut['edges']:,.0f} by accident. "
            f"At the best λ of each, joint has {joint['best_f_score']:.2f} and the shortcut "
            f"{shortcut['best_f_score']:.2f}."
        )


def show_stocks() -> None:
    results = _measured("figure2")
    _show_panels(figures.category_figures(results.table), "figure2")
    st.caption(
        "A link counts as right when both stocks share a sector. This rewards plain likeness, "
        "which a network of direct links leaves out on purpose. " + _METHODS
    )
    _report("figure2", results)


def show_theory() -> None:
    st.subheader("Theorems 1 and 2", anchor=False)
    rates = _measured("rates")
    _show_panels(figures.rates_figures(rates.table), "rates")
    st.caption(
        "A cosine chain. The predicted rate is √(s ln p / n). The joint error covers all coefficients, and "
        "its s is p plus twice the number of links, so it grows with p. The node-wise error is the worst "
        "node's, and its s is the largest number of neighbours plus one. "
        "The theory leaves a constant open, so each dotted line starts at the first point."
    )
    _report("rates", rates)
    st.divider()
    st.subheader("Proposition 1", anchor=False)
    gaps = _measured("importance")
    _show_panels(figures.importance_figures(gaps.table), "importance")
    st.caption("A cosine chain of four variables, few enough for the exact optimum to be known.")
    _report("importance", gaps)


def show_proteins() -> None:
    st.markdown(
        "A textbook example, not in the paper: eleven signalling proteins (Sachs et al. 2005), scored "
        "against the links that biologists accept. The table is also in the other pages' data picker."
    )
    results, proteins = _measured("sachs"), load_sachs()
    with st.container(width=300):
        estimator = pick_estimator("Estimator", "paper_estimator")
    names = list(proteins.table)
    consensus = adjacency_of(names, proteins.true_edges or ())
    positions = layout(consensus)
    fits = results.table[results.table["estimator"] == estimator].fillna({"links": ""})
    for place, fit in zip(st.columns(len(sachs.SHARES)), fits.itertuples(), strict=False):
        with place:
            st.markdown(f"**F {fit.f_score:.2f}** at λ = {fit.lam:.3g}")
            edges = edges_against_truth(sachs.stored_network(names, fit.lam, fit.links), consensus)
            show_figure(network_figure(names, positions, edges, height=360), f"sachs_{fit.Index}")
    if len(fits) < len(sachs.SHARES):
        st.caption("This estimator has no answer at the smaller values of λ.")
    _report("sachs", results)


def _measured(name: str) -> Results:
    """Say the experiment's main finding, and return its stored results."""
    results = load_results(name)
    st.markdown(f"**Measured:** {EXPERIMENTS[name].findings(results.table)[0]}")
    return results


def _show_panels(drawn: Iterable[go.Figure], key: str) -> None:
    panels = list(drawn)
    with st.container(key=key, gap=None):
        show_figure(figures.legend_figure(panels[0]), f"{key}_legend")
        for number, (column, panel) in enumerate(zip(st.columns(len(panels)), panels, strict=True)):
            with column:
                show_figure(panel, f"{key}_{number}")


def _report(name: str, results: Results) -> None:
    experiment, record = EXPERIMENTS[name], results.record
    if details := experiment.findings(results.table)[1:]:
        st.markdown("\n".join(f"- {sentence}" for sentence in details))
    with st.expander("The numbers"):
        table = experiment.summarise(results.table)
        decimals = dict.fromkeys(table.select_dtypes(float), st.column_config.NumberColumn(format="%.3g"))
        st.dataframe(table, hide_index=True, column_config=decimals)
        runs, tip = results.table.to_csv(index=False), "One row for each fit, as CSV."
        st.download_button("Download every run", runs, f"{name}.csv", "text/csv", help=tip, on_click="ignore")
    st.caption(
        f"Stored results of a {'quick' if record.quick else 'full'} run: `{record.command}`, "
        f"seed {record.seed}, version {record.version}."
    )


def _rerun_cell(results: Results) -> None:
    st.subheader("Check one table yourself")
    stored = results.table
    choices = {
        "p": ("Variables p", "The largest tables take a minute or so."),
        "probability": ("Chance of a link P", "Higher is denser, and harder."),
        "replicate": ("Replicate", "Which of the setting's tables to draw again."),
    }
    cell = {}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for column, (label, tip) in choices.items():
            values = stored[column].unique().tolist()
            cell[column] = setting(st.selectbox, label, values, key=f"cell_{column}", help=tip, width=170)
            stored = stored[stored[column] == cell[column]]
        if st.button("Rerun it now", type="primary", help="Draws this table again and repeats every fit."):
            st.session_state["rerun_cell"] = cell
    if st.session_state.get("rerun_cell") != cell:
        return
    seed = results.record.seed
    key = ("figure1", *cell.values(), seed)
    rows = run_slow(key, lambda job: figure1.measure(**cell, seed=seed, progress=job), "Drawing and fitting")
    both = stored.merge(pd.DataFrame(rows), on="method", suffixes=(" stored", " now"))
    shown = both[["method", "f_score stored", "f_score now", "edges stored", "edges now"]]
    with st.container(key="rerun_scores"):
        st.table(shown.rename(columns=lambda name: name.replace("f_score", "F")).set_index("method").round(3))
    st.caption("Another processor rounds differently, so the sampled fits can differ by a few links.")
