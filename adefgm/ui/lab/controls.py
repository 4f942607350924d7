"""The simulation lab's controls: what to draw, and what to fit to it."""

from collections.abc import Mapping
from dataclasses import replace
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
from adefgm.ui.address import setting
from adefgm.ui.model_controls import pick_others

AUTOMATIC, BEST, BY_HAND = "Automatic", "Best possible", "By hand"
_NOTHING = Overlay("Nothing", "The rows are clean and independent.", lambda rows, rng: rows)


def pick_design() -> dict[str, Any]:
    """The keyword arguments of `simulate`."""
    dependence = _pick_kind("Dependence", DEPENDENCES, "How two linked variables affect each other.")
    graph = _pick_kind("Graph", GRAPHS, "Which variables are truly linked.")
    design: dict[str, Any] = {"graph": graph, "dependence": dependence}
    design["background"] = _pick_kind(
        "Laid over it",
        {"none": _NOTHING} | BACKGROUNDS,
        "A background that hides the graph, as in real tables.",
        "overlay",
    )
    left, right = st.columns(2)
    design["p"] = setting(
        left.number_input,
        "Variables p",
        4,
        300,
        30,
        10,
        key="p",
        help="The table's columns: the network's nodes.",
    )
    design["n"] = setting(
        right.number_input,
        "Rows n",
        20,
        5_000,
        200,
        100,
        key="n",
        help="Observations. More make it easier.",
    )
    design["strength"] = setting(
        left.number_input,
        "Strength",
        0.05,
        float(MAX_STRENGTH),
        1.0,
        0.25,
        key="strength",
        help="Weak links are hard to see; very strong ones lock everything together. The paper uses 1.",
    )
    design["seed"] = setting(
        right.number_input,
        "Seed",
        *COUNT_RANGES["seed"],
        key="seed",
        help="Another seed draws another table.",
    )
    if (probability := GRAPHS[graph].probability) is not None:
        design["probability"] = setting(
            st.slider,
            "Chance of a link P",
            0.01,
            1.0 if graph == "clusters" else 0.3,
            probability,
            0.01,
            key=f"{graph}_probability",
            help="Higher values give a denser graph, which is harder to recover.",
        )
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
        shared = {key: getattr(first, key) for key in ("basis", "size", "penalize_nodes")}
        options = {key: value for key, value in shared.items() if key in ESTIMATORS[name].options}
        select = first.select if first.select in selection_rules(name) else Settings.select
        settings = Settings(
            name,
            select=select,
            min_ratio=first.min_ratio,
            seed=first.seed,
            background=first.background,
            **options,
        )
        chosen.setdefault(name, settings)
    return chosen


def pick_penalty(settings: Settings) -> str | int:
    """`AUTOMATIC`, `BEST` or a step of the path."""
    left, right = st.columns([3, 2], vertical_alignment="center")
    choice = setting(
        left.radio,
        "Penalty λ",
        (AUTOMATIC, BEST, BY_HAND),
        key="lab_penalty",
        horizontal=True,
        help="A larger λ keeps fewer links. **Automatic** sees only the table, as on real data. "
        "**Best possible** peeks at the true graph and takes the network with the highest F, "
        "of any λ or the automatic one.",
    )
    if choice != BY_HAND:
        return choice
    shares = np.geomspace(1, settings.min_ratio, settings.n_lambdas)
    return setting(
        right.select_slider,
        "λ as a share of the largest",
        range(len(shares)),
        len(shares) // 3,
        format_func=lambda step: f"{shares[step]:.3f}",
        key="lab_step",
        help="The largest λ is the one that just empties an estimator's network.",
    )


def _pick_kind(label: str, kinds: Mapping[str, Any], explanation: str, key: str = "") -> str:
    return setting(
        st.selectbox,
        label,
        list(kinds),
        format_func=lambda name: kinds[name].title,
        key=key or label.lower(),
        help=explanation + "".join(f"\n- **{kind.title}**: {kind.summary}" for kind in kinds.values()),
    )
