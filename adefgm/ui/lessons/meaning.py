"""The lessons on what a link means."""

import numpy as np
import streamlit as st

from adefgm.explore import lessons
from adefgm.plots import lessons as plots
from adefgm.plots.edge_sets import edges_by_sign, edges_where
from adefgm.plots.network import network_figure
from adefgm.plots.surface import surface_figure
from adefgm.plots.theme import BLUE, RED
from adefgm.simulate.recovery import fitted_surface, surface_points
from adefgm.ui.address import setting
from adefgm.ui.lessons.lesson import Lesson, Panels, slide, switch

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


def _correlation() -> Panels:
    shape = switch("True links", SHAPES, "shape")
    views = lessons.gaussian_views(
        shape, slide("Their strength", STRENGTHS, 4.0, "pull", format_func="{:g}".format)
    )
    matrices = {
        "Correlation": views.correlation,
        "Partial correlation": views.partial_correlation,
        "Precision matrix": views.precision,
        "Regression slopes": views.slopes,
    }
    names = lessons.LETTERS[: len(views.truth)]
    return {title: plots.pair_matrix_figure(matrix, names, views.truth) for title, matrix in matrices.items()}


def _common_cause() -> Panels:
    n_effects = slide("Effects", EFFECT_COUNTS, 5, "n_effects")
    noise = slide("Error in measuring the cause", NOISES, 0.0, "error", format_func="{:g}".format)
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
        figure = network_figure(
            network.names,
            positions[: len(network.names)],
            edges,
            font_size=plots.FONT_SIZE,
            widest=1 / n_effects,
        )
        between = f"linked at {network.weights[induced].mean():.2f}" if induced.any() else "not linked"
        panels[f"{title}: effects {between}"] = figure
    return panels


def _curves() -> Panels:
    dependence = switch("Dependence", CURVED, "curve")
    degree = slide("Functions in the basis", DEGREES, 2, "functions")
    simulation, network = lessons.curved_pair(dependence, degree)
    assert network.model is not None
    a, b = simulation.table.to_numpy().T
    x, y = surface_points(simulation, 0), surface_points(simulation, 1)
    encoding = network.model.encoding
    features = encoding.pair_features(0, x)
    surface = surface_figure(
        x, y, fitted_surface(simulation, network.model, 0, 1), "A", "B", "Log density added"
    )
    return {
        f"The data: correlation {np.corrcoef(a, b)[0, 1]:.2f}".replace("-", "−"): plots.cloud_figure(a, b),
        "The basis: " + ("a straight line" if degree == 1 else "a line and curves"): plots.basis_figure(
            x, features
        ),
        "The fit: " + ("a link" if network.n_edges else "no link"): surface,
    }


def _simpson() -> Panels:
    with_species = switch("Species", SPECIES, "species") == "in"
    measure = setting(
        st.selectbox, "Bill depth against", list(MEASURES), format_func=MEASURES.__getitem__, key="measure"
    )
    table, network = lessons.penguins(measure, with_species)
    x, y = table.iloc[:, :2].to_numpy().T
    groups = table["species"].tolist() if with_species else ["All penguins"] * len(table)
    cloud = plots.trends_figure(
        x, y, groups, f"{MEASURES[measure]} ({measure.split('_')[-1]})", "Bill depth (mm)"
    )
    names = [MEASURES[measure], "Bill depth", "Species"][: len(network.names)]
    positions = np.array([[-1, 0.6], [1, 0.6], [0, -0.6]])[: len(names)]
    picture = network_figure(names, positions, edges_by_sign(network), font_size=plots.FONT_SIZE)
    trend = "rises" if network.signed_strength[0, 1] > 0 else "falls"
    where = "Within a species" if with_species else "Over all penguins"
    return {
        f"{where}, bill depth {trend} with {names[0].lower()}": cloud,
        f"Their link is {'positive' if trend == 'rises' else 'negative'}": picture,
    }


CORRELATION = Lesson(
    "Correlation",
    "Everything is correlated, but only neighbours are linked",
    "Five variables pull only on their neighbours (the framed pairs), yet correlation passes along to every "
    "pair. Hold the others fixed and only the true links remain. Partial correlation, the precision matrix "
    "(the inverse covariance) and each variable's regression on the rest all have the same zeros: one graph. "
    "**Change the strength, and watch the zeros stay.**",
    _correlation,
)
COMMON_CAUSE = Lesson(
    "Hidden cause",
    "A cause that you leave out links all of its effects, unless it is estimated",
    "One cause drives several effects, which never touch one another. With the cause in the table, the "
    "network shows just that. Without it, each effect is a clue to the others, so every pair is linked. "
    "The market does this to stocks. The cure is to estimate the cause from what its effects share, and take "
    "it out: that is the background's **Factors**, and it needs enough effects. "
    "**Add error to the measured cause, and watch its false links grow while the estimate stays clean.**",
    _common_cause,
)
CURVES = Lesson(
    "Basis",
    "Straight lines miss dependence that curves can see",
    "A and B depend on each other, yet their correlation is about zero. A basis is a short list of functions "
    "of one variable, and a link is a weighted sum of their products: blue where pairs of values become "
    "likelier, orange where rarer. **Slide to one function, the straight line of a Gaussian model, and the "
    "link disappears.**",
    _curves,
)
SIMPSON = Lesson(
    "Simpson's paradox",
    "A trend can reverse once the groups are told apart",
    "Among 342 real penguins, the larger birds have the shallower bills. Yet within each species, larger "
    "birds have deeper ones: Gentoos are simply big and shallow-billed. A network holds fixed only what "
    "is in its table, so a column of categories can turn a link's sign. **Put species in the table.**",
    _simpson,
)
