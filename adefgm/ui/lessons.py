"""The lessons in order. Each makes one claim, and shows it with one or two controls."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from adefgm.explore import lessons
from adefgm.explore.summary import count_links
from adefgm.plots import lessons as plots
from adefgm.plots.edge_sets import edges_against_truth, edges_by_sign, edges_where
from adefgm.plots.heat_maps import surface_figure
from adefgm.plots.lessons import FONT_SIZE
from adefgm.plots.network import network_figure
from adefgm.plots.theme import BLUE, RED
from adefgm.simulate.recovery import fitted_surface, surface_points
from adefgm.ui.address import pick, setting
from adefgm.ui.charts import show_figure

SHAPES = {"chain": "Chain", "hub": "Star"}
STRENGTHS = (2.0, 3.0, 4.0, 5.0)
EFFECT_COUNTS = (3, 4, 5, 6)
NOISES = (0.0, 0.25, 0.35, 0.5, 0.7, 1.0, 2.0)
CURVED = {"u-shaped": "U-shaped", "spread": "Shared swings"}
DEGREES = (1, 2, 3, 4)
SPECIES = {"out": "Left out", "in": "In the table"}
MEASURES = {
    "body_mass_g": "Body mass",
    "flipper_length_mm": "Flipper length",
    "bill_length_mm": "Bill length",
}
RULES = {"and": "AND", "or": "OR"}
GROUP_PENALTIES = (0.3, 0.4, 0.5, 0.6, 0.8, 1.5)
DRAWS = (100, 300, 1000, 3000, 10_000)

Panels = Mapping[str, go.Figure]
"""Figures side by side, each under a line that says what it shows right now."""


class Lesson(NamedTuple):
    topic: str
    claim: str
    text: str
    """A short paragraph that ends with what to try."""
    experiment: Callable[[], Panels]
    """Draws the controls."""


LESSONS: list[Lesson] = []
_slide = partial(setting, st.select_slider)
_switch = partial(pick, widget=st.radio, horizontal=True)


def show_lesson(lesson: Lesson) -> None:
    st.title(lesson.claim, anchor=False)
    words, controls = st.columns([3, 1], gap="large")
    words.container(key="headline").markdown(lesson.text)
    with controls.container(gap="xxsmall"):
        panels = lesson.experiment()
    for number, (column, title) in enumerate(zip(st.columns(len(panels)), panels, strict=True)):
        with column.container(gap="xxsmall"):
            st.subheader(title, anchor=False)
            show_figure(plots.enlarged(panels[title]), f"panel_{number}", alt=title)


def _lesson(topic: str, claim: str, text: str) -> Callable[[Callable[[], Panels]], None]:
    """Adds the decorated experiment to `LESSONS`."""
    return lambda experiment: LESSONS.append(Lesson(topic, claim, text, experiment))


@_lesson(
    "Correlation",
    "Everything is correlated, but only neighbours are linked",
    "Five variables pull only on their neighbours (the framed pairs), yet correlation passes along to every "
    "pair. Hold the others fixed and only the true links remain. Partial correlation, the precision matrix "
    "(the inverse covariance) and each variable's regression on the rest all have the same zeros: one graph. "
    "**Change the strength, and watch the zeros stay.**",
)
def _correlation() -> Panels:
    shape = _switch("True links", SHAPES, "shape")
    strength = _slide("Their strength", STRENGTHS, 4.0, key="pull", format_func="{:g}".format)
    views = lessons.gaussian_views(shape, strength)
    matrices = {
        "Correlation": views.correlation,
        "Partial correlation": views.partial_correlation,
        "Precision matrix": views.precision,
        "Regression slopes": views.slopes,
    }
    names = lessons.LETTERS[: len(views.truth)]
    return {title: plots.pair_matrix_figure(matrix, names, views.truth) for title, matrix in matrices.items()}


@_lesson(
    "Hidden cause",
    "A cause that you leave out links all of its effects, unless it is estimated",
    "One cause drives several effects, which never touch one another. With the cause in the table, the "
    "network shows just that. Without it, each effect is a clue to the others, so every pair is linked. "
    "The market does this to stocks. The cure is to estimate the cause from what its effects share, and take "
    "it out: that is the background's **Factors**, and it needs enough effects. "
    "**Add error to the measured cause, and watch its false links grow while the estimate stays clean.**",
)
def _common_cause() -> Panels:
    n_effects = _slide("Effects", EFFECT_COUNTS, 5, key="n_effects")
    noise = _slide("Error in measuring the cause", NOISES, 0.0, key="error", format_func="{:g}".format)
    angles = 2 * np.pi * (np.arange(n_effects) + 0.5) / n_effects
    # The cause sits off centre, clear of the lines between opposite effects.
    positions = np.vstack([np.column_stack([np.sin(angles), np.cos(angles)]), [0, 0.25]])
    titles = "Rough cause" if noise else "Exact cause", "Cause left out", "Cause estimated"
    panels = {}
    for title, network in zip(titles, lessons.common_cause(n_effects, noise), strict=True):
        induced = network.pairs[:, 1] < n_effects
        edges = [
            edges_where(network, ~induced, "Cause to effect", BLUE),
            edges_where(network, induced, "Between effects", RED, "dash"),
        ]
        # The widest line is as strong as the links between effects get, which is with the cause left out.
        places = positions[: len(network.names)]
        figure = network_figure(network.names, places, edges, font_size=FONT_SIZE, widest=1 / n_effects)
        between = f"linked at {network.weights[induced].mean():.2f}" if induced.any() else "not linked"
        panels[f"{title}: effects {between}"] = figure
    return panels


@_lesson(
    "Penalty",
    "A larger λ keeps fewer links, and AND never keeps more than OR",
    "Each of 16 variables on a grid picks the others that predict it, and pays λ for each unit of slope. "
    "Two variables can disagree: AND keeps a link that both picked, OR one that either did. "
    "**Slide λ: too small lets false links in, too large loses true ones.**",
)
def _penalty() -> Panels:
    simulation, paths = lessons.penalty_paths()
    rule = _switch("Rule", RULES, "join")
    path = paths[rule]
    steps = {step: f"{path[step].lam:.3f}" for step in reversed(range(len(path)))}
    network = path[pick("Penalty λ", steps, "penalty", st.select_slider, value=7)]
    side = round(len(network.names) ** 0.5)
    positions = np.column_stack(np.divmod(np.arange(side**2), side)) * 2 / (side - 1) - 1
    # Bent rows keep a long false link from hiding behind the true ones.
    positions = 0.85 * positions + 0.15 * positions * (1 - positions[:, ::-1] ** 2)
    edges = edges_against_truth(network, simulation.adjacency)
    grid = network_figure(network.names, positions, edges, font_size=13)
    return {
        f"{RULES[rule]} keeps {count_links(network.n_edges)}": grid,
        "Every λ, under both rules": plots.link_counts_figure(paths, network, len(simulation.edges())),
    }


@_lesson(
    "Basis",
    "Straight lines miss dependence that curves can see",
    "A and B depend on each other, yet their correlation is about zero. A basis is a short list of functions "
    "of one variable, and a link is a weighted sum of their products: blue where pairs of values become "
    "likelier, orange where rarer. **Slide to one function, the straight line of a Gaussian model, and the "
    "link disappears.**",
)
def _curves() -> Panels:
    dependence = _switch("Dependence", CURVED, "curve")
    degree = _slide("Functions in the basis", DEGREES, 2, key="functions")
    simulation, network = lessons.curved_pair(dependence, degree)
    assert network.model is not None
    a, b = simulation.table.to_numpy().T
    x, y = surface_points(simulation, 0), surface_points(simulation, 1)
    basis = plots.basis_figure(x, network.model.encoding.pair_features(0, x))
    fitted = fitted_surface(simulation, network.model, 0, 1)
    surface = surface_figure(x, y, fitted, ("A", "B", "Log density added"))
    return {
        f"The data: correlation {np.corrcoef(a, b)[0, 1]:.2f}".replace("-", "−"): plots.cloud_figure(a, b),
        "The basis: " + ("a straight line" if degree == 1 else "a line and curves"): basis,
        "The fit: " + ("a link" if network.n_edges else "no link"): surface,
    }


@_lesson(
    "Groups",
    "A link goes only when all of its coefficients go, so they are penalised together",
    "Here each pair has nine coefficients, one column of cells, and a single blue cell makes it a link. "
    "Shrinking them one by one leaves strays all over. Shrinking each column's length keeps it whole or "
    "removes it whole. Both sides keep equally many coefficients, and the true links are framed. "
    "**Slide λ and count the links.**",
)
def _groups() -> Panels:
    shrunk = lessons.shrunk_coefficients(_slide("Penalty λ", GROUP_PENALTIES, 0.8, key="group_penalty"))
    return {
        f"{title}: {np.count_nonzero(left)} coefficients, {count_links(int(left.any(axis=1).sum()))}": (
            plots.coefficients_figure(left, shrunk.pairs, shrunk.true)
        )
        for title, left in (("One by one", shrunk.singly), ("In groups", shrunk.together))
    }


@_lesson(
    "Normaliser",
    "With many variables, importance weights collapse and chains do not",
    "Fitting the joint likelihood means averaging over every possible row, because of its normalising "
    "constant. The paper reweights uniform random rows, but with many variables almost none looks "
    f"like the model's. Just {lessons.N_CHAINS} Gibbs chains, redrawing one variable at a time, walk to the "
    "rows that do. **Add variables, then try to repair the damage with more draws.**",
)
def _normaliser() -> Panels:
    p = _slide("Variables", lessons.CHAIN_SIZES, 64, key="variables")
    n_draws = _slide("Importance draws", DRAWS, 1000, key="draws")
    by_size = {size: lessons.model_averages(size, n_draws) for size in lessons.CHAIN_SIZES}
    return {
        f"{n_draws:,} draws count for {by_size[p].effective_size:,.0f}": plots.weights_figure(by_size[p]),
        f"One average, {lessons.N_REPEATS} tries of each method": plots.averages_figure(by_size, p),
    }


@_lesson(
    "Simpson's paradox",
    "A trend can reverse once the groups are told apart",
    "Among 342 real penguins, the larger birds have the shallower bills. Yet within each species, larger "
    "birds have deeper ones: Gentoos are simply big and shallow-billed. A network holds fixed only what "
    "is in its table, so a column of categories can turn a link's sign. **Put species in the table.**",
)
def _simpson() -> Panels:
    with_species = _switch("Species", SPECIES, "species") == "in"
    measure = pick("Bill depth against", MEASURES, "measure")
    table, network = lessons.penguins(measure, with_species)
    x, y = table.iloc[:, :2].to_numpy().T
    groups = table["species"].tolist() if with_species else ["All penguins"] * len(table)
    unit = measure.split("_")[-1]
    cloud = plots.trends_figure(x, y, groups, f"{MEASURES[measure]} ({unit})", "Bill depth (mm)")
    names = [MEASURES[measure], "Bill depth", "Species"][: len(network.names)]
    positions = np.array([[-1, 0.6], [1, 0.6], [0, -0.6]])[: len(names)]
    picture = network_figure(names, positions, edges_by_sign(network), font_size=FONT_SIZE)
    trend, sign = ("rises", "positive") if network.signed_strength[0, 1] > 0 else ("falls", "negative")
    where = "Within a species" if with_species else "Over all penguins"
    return {f"{where}, bill depth {trend} with {names[0].lower()}": cloud, f"Their link is {sign}": picture}
