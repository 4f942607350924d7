"""The simulation lab's sections."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from adefgm.arrays import Floats
from adefgm.errors import DataError
from adefgm.estimators import ESTIMATORS
from adefgm.explore.summary import count_links, penalty_words
from adefgm.metrics import Scores, category_curves, score_graph
from adefgm.plots.curves import along_lambda_figure, curves_figure, precision_recall_figure
from adefgm.plots.edge_sets import EdgeSet, edges_against_truth
from adefgm.plots.heat_maps import surface_figure
from adefgm.plots.network import network_figure
from adefgm.results import Result
from adefgm.simulate import BACKGROUNDS, Simulation
from adefgm.simulate.recovery import Recovery, fitted_surface, surface_points, true_surface
from adefgm.table.checking import unusable_columns
from adefgm.table.rows import as_numbers
from adefgm.ui.address import choose, setting
from adefgm.ui.charts import show_figure
from adefgm.ui.data.picker import SIMULATED
from adefgm.ui.fits import Fit, path_task
from adefgm.ui.lab.controls import AUTOMATIC, BEST
from adefgm.ui.shell import HOME, PAGES
from adefgm.ui.slow import run_slow
from adefgm.ui.text import advice

HEIGHT = 400


def check_draw(simulation: Simulation) -> None:
    """Warn of a sampler that has not mixed, and end the page if a column would be left out of the fits."""
    if simulation.mixing.warning:
        st.warning(simulation.mixing.warning)
    if unusable_columns(as_numbers(simulation.table), simulation.table.columns):
        raise DataError("Some columns came out as copies or constants. Lower the strength or add rows.")


def show_background(overlay: str, fit: Fit) -> None:
    """What was laid over the graph, and what the estimators did about it."""
    background = fit.network.background
    assert background is not None
    if overlay not in BACKGROUNDS and not background.parts:
        return
    laid = "**Nothing was laid over the graph.**"
    if overlay in BACKGROUNDS:
        laid = f"**{BACKGROUNDS[overlay].title}.** {BACKGROUNDS[overlay].summary}"
    hint = "Turn **Take out automatically** on in the sidebar to take it out."
    if fit.problem.asked.background == "auto":
        hint = "Turn **Take out automatically** off in the sidebar to see the fits without that."
        hint *= bool(background.parts)
    st.container(key="laid").markdown(f"{laid} {background.sentence} {hint}")


def recovery_of(simulation: Simulation, fit: Fit) -> Recovery:
    return Recovery(path_task(simulation.dataset, fit).wait(), fit.network, simulation.adjacency)


def network_at(penalty: str | int, simulation: Simulation, fit: Fit) -> Result:
    if penalty == AUTOMATIC:
        return fit.network
    recovery = recovery_of(simulation, fit)
    return recovery.best if penalty == BEST else recovery.path[min(int(penalty), len(recovery.path) - 1)]


def show_networks(simulation: Simulation, positions: Floats, networks: Mapping[str, Result]) -> None:
    names, groups = list(simulation.table), simulation.dataset.groups
    pairs = np.argwhere(np.triu(simulation.adjacency))
    first, *places = _places(1 + len(networks))
    with first:
        st.markdown(f"**The true network**  \n{len(pairs):,} links among {len(names)} variables")
        truth = [EdgeSet("True links", pairs, np.ones(len(pairs)))]
        show_figure(network_figure(names, positions, truth, groups, height=HEIGHT), "true_network")
    for place, (estimator, network) in zip(places, networks.items(), strict=True):
        scores = score_graph(network.adjacency, simulation.adjacency)
        with place:
            st.container(key=f"scores_{estimator}").markdown(
                f"**{ESTIMATORS[estimator].title}**  \n{_in_words(scores)}"
            )
            edges = edges_against_truth(network, simulation.adjacency)
            figure = network_figure(names, positions, edges, groups, height=HEIGHT)
            figure.update_traces(showlegend=False, selector={"mode": "markers"})  # the first has the groups
            show_figure(figure, f"network_{estimator}")
            size = f"{count_links(network.n_edges)}, {penalty_words(network)}."
            warning = "" if network.converged else "This fit did not converge."
            st.caption(" ".join(filter(None, [size, warning, *map(advice, network.notes)])))
    st.caption(
        "**Precision** is the share of learned links that are true, and **recall** the share of true links "
        "that were found. **F** joins the two: 1 is perfect."
    )


def show_curves(recoveries: Mapping[str, Recovery]) -> None:
    st.subheader("Scores at every λ")
    left, right = st.columns(2, gap="medium")
    with left:
        show_figure(along_lambda_figure(recoveries), "along_lambda")
    with right:
        show_figure(precision_recall_figure(recoveries), "precision_recall")
    st.caption(
        "The recommended rule has no λ: it tests each pair, and its links need not be those of any one λ. "
        "Its dot is drawn at the λ that keeps about as many links, and can lie above or below the curve."
    )
    for estimator, recovery in recoveries.items():
        if reason := recovery.path.stop_reason:
            st.caption(f"{ESTIMATORS[estimator].title} stops early. {advice(reason)}")


def show_categories(groups: Mapping[str, str], networks: Mapping[str, Result]) -> None:
    st.subheader("Do the strongest links stay inside a cluster?")
    st.caption("The score that the paper uses for stocks: a link is right when both ends share a group.")
    curves = {estimator: category_curves(network, groups) for estimator, network in networks.items()}
    show_figure(curves_figure(curves), "category_curves")


def show_surfaces(simulation: Simulation, networks: Mapping[str, Result]) -> None:
    st.subheader("The shape of one link")
    removed = any(network.rows.recorded is not None for network in networks.values())
    if removed or not np.array_equal(simulation.own, simulation.table):
        st.info("A background changes the units of the fitted values, so the shapes cannot be compared.")
        return
    names = list(simulation.table)
    links = {f"{names[s]} – {names[t]}": (s, t) for s, t in np.argwhere(np.triu(simulation.adjacency))}
    if not links:
        st.info("This graph has no links. Raise P or try another seed.")
        return
    tip = "Any link of the true network."
    s, t = links[setting(st.selectbox, "Link", list(links), key="lab_link", help=tip, width=200)]
    surfaces: dict[str, Floats | None] = {"True": true_surface(simulation, s, t)}
    for estimator, network in networks.items():
        if network.model is not None:
            surfaces[ESTIMATORS[estimator].title] = _refitted_surface(simulation, network, s, t)
    reach = max(np.abs(surface).max() for surface in surfaces.values() if surface is not None)
    x, y = surface_points(simulation, s), surface_points(simulation, t)
    places = _places(max(len(surfaces), 2))
    for place, (title, surface) in zip(places, surfaces.items(), strict=False):
        with place:
            st.markdown(f"**{title}**")
            if surface is None:
                st.info("This link was missed, so its fitted shape is flat.")
                continue
            figure = surface_figure(x, y, surface, (names[s], names[t], "Effect on log density"))
            show_figure(figure.update_traces(zmin=-reach, zmax=reach), f"surface_{places.index(place)}")
    if len(surfaces) == 1:
        places[1].info("Only the additive estimators learn a link's shape. Choose one to see its fit here.")
    st.caption(
        "The link makes blue pairs of values more likely, and orange ones less. "
        "Fitted shapes are refitted without the penalty, which would flatten them."
    )


def offer_table(simulation: Simulation) -> None:
    st.subheader("Take this table with you")
    with st.container(horizontal=True):
        if st.button("Use it on the other pages", help="Opens the Result page with this table as its data."):
            choose(data=SIMULATED)
            st.switch_page(PAGES[HOME])
        offer = partial(st.download_button, mime="text/csv", on_click="ignore")
        table, links = (partial(each.to_csv, index=False) for each in (simulation.table, simulation.edges()))
        offer("Download the table", table, "simulated.csv", help="One row an observation, as CSV.")
        offer("Download the true links", links, "true_links.csv", help="One row a link, as CSV.")
    st.code(simulation.dataset.code, "python", wrap_lines=True)


def _in_words(scores: Scores) -> str:
    """Only the defined scores: precision needs a learned link, and recall a true one."""
    if not scores.found + scores.missed:
        return f"Nothing to find, and {scores.false:,} false link{'' if scores.false == 1 else 's'}"
    if not scores.found + scores.false:
        return "**F 0.00** · no links found"
    return f"**F {scores.f_score:.2f}** · precision {scores.precision:.2f} · recall {scores.recall:.2f}"


def _refitted_surface(simulation: Simulation, network: Result, s: int, t: int) -> Floats | None:
    if (model := network.model) is None or not network.adjacency[s, t]:
        return None
    key = (simulation.dataset.digest, network.settings, "refit")
    return fitted_surface(simulation, run_slow(key, lambda _: model.refitted, "Refitting the links"), s, t)


def _places(count: int) -> list[DeltaGenerator]:
    """Equal cells in rows of three, or of two where that leaves no gap."""
    width = 2 if count in (2, 4) else 3
    return [cell for _ in range(-(-count // width)) for cell in st.columns(width, gap="medium")][:count]
