"""The controls that make a `Settings`. Each estimator shows the options it takes and no others."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import streamlit as st

from adefgm.bases import BASES
from adefgm.datasets import Dataset
from adefgm.estimators import ESTIMATORS, selection_rules
from adefgm.settings import COUNT_RANGES, Settings
from adefgm.ui.address import choose, pick, setting
from adefgm.ui.fits import Fit

RULE_TITLES = {
    "auto": "The recommended rule",
    "holdout": "Held-out likelihood",
    "ebic": "EBIC",
    "cv": "Cross-validation",
    "stars": "StARS",
}
_RULE_HELP = """How the automatic network is chosen.
- **The recommended rule** aims at the true graph. It tests each pair given the rest, keeps those that are
  more likely linked than not, and fits them without a penalty.
- **Held-out likelihood** (the paper's rule) and **cross-validation** aim at prediction, and keep more links.
- **EBIC** charges for each link.
- **StARS** asks that subsamples agree."""
_PART_TITLES = {"repeats": "Repeats", "memory": "The past", "factors": "Factors", "volatility": "Volatility"}
_BACKGROUND_HELP = """Some things make unrelated columns look linked, so they are taken out first. The lit
ones were found here. Press one to decide for yourself, or turn this off to take the rows as they are.
- **Repeats**: rows that were entered twice.
- **The past**: what earlier rows predict, such as trends and seasons.
- **Market** or **Factors**: hidden causes that move nearly every column.
- **Volatility**: rows or periods that are wilder than others."""
_OPTIONS = {
    "rule": (
        "Keep a link if",
        {"and": "Both ends pick it (AND)", "or": "Either end picks it (OR)"},
        "Each variable picks its own neighbours, and two variables can disagree.",
    ),
    "solver": (
        "Solver",
        {"fast": "Fast", "admm": "ADMM"},
        "Both reach the same answer. ADMM is the textbook route, and slower.",
    ),
    "normaliser": (
        "Normaliser",
        {"quadrature": "Quadrature", "monte-carlo": "Monte Carlo"},
        "How each distribution is made to sum to one: on a fine grid, or on random points as in the paper.",
    ),
    "proposal": (
        "Proposal",
        {"uniform": "Uniform", "fitted": "Fitted"},
        "Where the importance sample is drawn from: evenly, or from each variable's own distribution.",
    ),
}


def pick_settings(prefix: str = "", dataset: Dataset | None = None) -> Settings:
    """Draw the model controls in the current container (the sidebar).

    Pages that use the same `prefix` share the choice; another prefix gives an independent set.
    The columns of `dataset` are offered to adjust for.
    """
    estimator = pick_estimator("Estimator", prefix + "estimator")
    chosen = _pick_basis(prefix) if "basis" in ESTIMATORS[estimator].options else {}
    with st.expander("More options"):
        chosen |= _pick_more(estimator, prefix)
    if dataset and len(columns := list(dataset.table)) > 2:
        tip = "These columns are held fixed for every pair, and are not drawn: age, site or person, say."
        box = partial(setting, st.multiselect, placeholder="No column", select_all=False)
        chosen["adjust_for"] = box("Adjust for", columns, key=prefix + "adjust_for", help=tip)
    searching = setting(
        st.toggle,
        "Take out automatically",
        True,
        key=prefix + "background",
        help=_BACKGROUND_HELP,
        on_change=lambda _: choose(**{prefix + "parts": None}),
    )
    if not searching:
        chosen["background"] = _pick_parts(prefix, dataset, [])
    return Settings(estimator, **chosen)


def show_found_parts(fit: Fit, prefix: str = "", dataset: Dataset | None = None) -> None:
    """Call this just under `pick_settings`, once the fit is there."""
    if fit.problem.asked.background == "auto" and fit.network.background is not None:
        choose(**{prefix + "parts": None})
        _pick_parts(prefix, dataset, list(fit.network.background.parts))


def _pick_parts(prefix: str, dataset: Dataset | None, found: list[str]) -> list[str]:
    """One control whether or not the search is on, so that presses during a refit add up."""
    titles = _PART_TITLES | ({"factors": "Market"} if dataset and dataset.is_returns else {})
    parts: list[str] = setting(
        st.pills,
        "Taken out",
        list(titles),
        selection_mode="multi",
        default=found,
        format_func=titles.__getitem__,
        by_value=True,
        label_visibility="collapsed",
        key=prefix + "parts",
        on_change=lambda _: choose(**{prefix + "background": "false"}),
    )
    return parts


def pick_kind(label: str, kinds: Mapping[str, Any], key: str, tip: str = "", index: int = 0) -> str:
    """A name from a registry whose entries have a `title` and a `summary`, which the help text lists."""
    tip += "".join(f"\n- **{kind.title}**: {kind.summary}" for kind in kinds.values())
    return pick(label, {name: kind.title for name, kind in kinds.items()}, key, index=index, help=tip)


def pick_estimator(label: str, key: str, default: str = Settings.estimator) -> str:
    return pick_kind(label, ESTIMATORS, key, index=list(ESTIMATORS).index(default))


def pick_others(label: str, key: str, tip: str) -> list[str]:
    """The names of further estimators to compare with."""
    titles = {name: kind.title for name, kind in ESTIMATORS.items()}
    box = partial(setting, st.multiselect, placeholder="No other estimator", select_all=False)
    return box(label, list(titles), ["glasso"], format_func=titles.get, key=key, help=tip)


def _pick_basis(prefix: str) -> dict[str, Any]:
    tip = "The shapes that a link can take."
    tip += "".join(f"\n- **{name.capitalize()}**: {kind.summary}" for name, kind in BASES.items())
    titles = {name: name.capitalize() for name in BASES} | {"auto": "Automatic"}
    basis = pick("Basis", titles, prefix + "basis", help=tip)
    kind: Any = BASES[basis]
    if kind.size_field is None:
        return {"basis": basis}
    label, default = f"Basis {kind.size_field}", getattr(kind(), kind.size_field)
    tip = "Larger values allow more intricate shapes, but need more rows and more time."
    size = setting(st.select_slider, label, kind.sizes, default, key=f"{prefix}{basis}_size", help=tip)
    return {"basis": basis, "size": None if size == default else size}


def _pick_more(estimator: str, prefix: str) -> dict[str, Any]:
    options = ESTIMATORS[estimator].options
    rules = {rule: RULE_TITLES[rule] for rule in selection_rules(estimator)}
    chosen: dict[str, Any] = {}
    chosen["select"] = pick("Choose the links by", rules, prefix + "select", help=_RULE_HELP)
    for name, (label, titles, tip) in _OPTIONS.items():
        if name in options:
            chosen[name] = pick(label, titles, prefix + name, help=tip)
    draws_samples = "n_samples" in options and chosen.get("normaliser") != "quadrature"
    if draws_samples:
        tip, limits = "More draws are more accurate and slower.", COUNT_RANGES["n_samples"]
        box = partial(setting, st.number_input, value=None, step=100, placeholder="The estimator's default")
        chosen["n_samples"] = box("Monte-Carlo draws", *limits, key=prefix + "n_samples", help=tip)
    if draws_samples or chosen["select"] in ("holdout", "cv", "stars"):
        tip, limits = "The same seed repeats the same random draws and splits.", COUNT_RANGES["seed"]
        chosen["seed"] = setting(st.number_input, "Seed", *limits, key=prefix + "fit_seed", help=tip)
    ratios = {ratio: f"{ratio:g} of the largest" for ratio in (Settings.min_ratio, 0.3, 0.03, 0.01)}
    tip = "Where the range of λ ends. Smaller values reach denser networks and take longer."
    chosen["min_ratio"] = pick("Smallest λ", ratios, prefix + "min_ratio", help=tip)
    if (name := "penalize_nodes") in options:
        tip = "Also shrink each variable's own distribution, as the paper's experiments do."
        chosen[name] = setting(st.checkbox, "Penalise node terms", key=prefix + name, help=tip)
    return chosen
