"""The simulation lab's controls: what to draw, and what to fit to it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import streamlit as st

from adefgm.bases import Fourier
from adefgm.estimators import ESTIMATORS, selection_rules
from adefgm.settings import COUNT_RANGES, Settings
from adefgm.simulate import BACKGROUNDS, DEPENDENCES, GRAPHS
from adefgm.simulate.backgrounds import Overlay
from adefgm.simulate.laws import COSINE_PERIOD
from adefgm.simulate.simulation import MAX_STRENGTH
from adefgm.ui.address import pick, setting
from adefgm.ui.model_controls import pick_kind, pick_others

AUTOMATIC, BEST, BY_HAND = "Automatic", "Best possible", "By hand"
_NOTHING = Overlay("Nothing", "The rows are clean and independent.", lambda rows, rng: rows)
_STRENGTH_HELP = "Weak links are hard to see; very strong ones lock everything together. The paper uses 1."
_NUMBERS: dict[str, tuple[str, tuple[float, ...], str]] = {
    "p": ("Variables p", (4, 300, 30, 10), "The table's columns: the network's nodes."),
    "n": ("Rows n", (20, 5_000, 200, 100), "Observations. More make it easier."),
    "strength": ("Strength", (0.05, float(MAX_STRENGTH), 1.0, 0.25), _STRENGTH_HELP),
    "seed": ("Seed", COUNT_RANGES["seed"], "Another seed draws another table."),
}
"""Each box's label; its least, greatest and default value and its step; and its help text."""


def pick_design() -> dict[str, Any]:
    """The keyword arguments of `simulate`."""
    tip = "How two linked variables affect each other."
    dependence = pick_kind("Dependence", DEPENDENCES, "dependence", tip)
    graph = pick_kind("Graph", GRAPHS, "graph", "Which variables are truly linked.")
    tip = "A background that hides the graph, as in real tables."
    background = pick_kind("Laid over it", {"none": _NOTHING} | BACKGROUNDS, "overlay", tip)
    design: dict[str, Any] = {"graph": graph, "dependence": dependence, "background": background}
    for column, (key, (label, numbers, tip)) in zip(cycle(st.columns(2)), _NUMBERS.items()):
        design[key] = setting(column.number_input, label, *numbers, key=key, help=tip)
    if (usual := GRAPHS[graph].probability) is not None:
        numbers, key = (0.01, 1.0 if graph == "clusters" else 0.3, usual, 0.01), f"{graph}_probability"
        tip = "Higher values give a denser graph, which is harder to recover."
        design["probability"] = setting(st.slider, "Chance of a link P", *numbers, key=key, help=tip)
    return design


def pick_estimators(first: Settings, design: Mapping[str, Any]) -> dict[str, Settings]:
    """The chosen estimator, then those to compare it with, which share its settings where they apply."""
    if design["dependence"] == "cosine" and design["background"] == "none" and first.basis == "fourier":
        first = replace(first, basis=Fourier(first.size or Fourier.size, COSINE_PERIOD), size=None)
        st.caption("As in the paper, the waves have the cosine's own period.")
    explanation = "Further estimators, with the same table and background. Additive ones use the same basis."
    others = pick_others("Compare with", "lab_others", explanation)
    chosen = {first.estimator: first}
    for name in others:
        shared = {"basis", "size", "penalize_nodes"}.intersection(ESTIMATORS[name].options)
        options = {key: getattr(first, key) for key in (*shared, "min_ratio", "seed", "background")}
        select = first.select if first.select in selection_rules(name) else Settings.select
        chosen.setdefault(name, Settings(name, select=select, **options))
    return chosen


def pick_penalty(settings: Settings) -> str | int:
    """`AUTOMATIC`, `BEST` or a step of the path."""
    left, right = st.columns([3, 2], vertical_alignment="center")
    tip = (
        "A larger λ keeps fewer links. **Automatic** sees only the table, as on real data. **Best possible** "
        "peeks at the true graph and takes the network with the highest F, of any λ or the automatic one."
    )
    choices = (AUTOMATIC, BEST, BY_HAND)
    choice = setting(left.radio, "Penalty λ", choices, key="lab_penalty", horizontal=True, help=tip)
    if choice != BY_HAND:
        return choice
    shares = np.geomspace(1, settings.min_ratio, settings.n_lambdas)
    steps, start = {step: f"{share:.3f}" for step, share in enumerate(shares)}, len(shares) // 3
    tip = "The largest λ is the one that just empties an estimator's network."
    return pick("λ as a share of the largest", steps, "lab_step", right.select_slider, value=start, help=tip)
