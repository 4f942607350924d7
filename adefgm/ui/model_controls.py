"""The controls that make a `Settings`. Each estimator shows the options it takes and no others."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from adefgm.bases import BASES
from adefgm.estimators import ESTIMATORS, selection_rules
from adefgm.settings import COUNT_RANGES, Settings
from adefgm.ui.address import choose, setting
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
PART_TITLES = {"repeats": "Repeats", "memory": "Time", "factors": "Factors", "volatility": "Volatility"}
_BACKGROUND_HELP = """What lies over the network makes false links, so it is taken out first. The lit parts
are accounted for. Press one to switch it, or turn this off to take the rows as they are.
- **Repeats**: rows that were entered twice.
- **Time**: the order of the rows, and what each column's own past predicts.
- **Factors**: hidden causes that move nearly every column, such as the market.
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


def pick_settings(prefix: str = "", columns: Sequence[str] = ()) -> Settings:
    """Draw the model controls in the current container (the sidebar).

    Pages that use the same `prefix` share the choice; another prefix gives an independent set.
    `columns` are offered to adjust for.
    """
    estimator = pick_estimator("Estimator", prefix + "estimator")
    options = ESTIMATORS[estimator].options
    chosen: dict[str, Any] = {"estimator": estimator}
    if "basis" in options:
        chosen |= _pick_basis(prefix)
    with st.expander("More options"):
        rules = {rule: RULE_TITLES[rule] for rule in selection_rules(estimator)}
        chosen["select"] = _pick("Choose the links by", rules, _RULE_HELP, prefix + "select")
        for name, (label, titles, explanation) in _OPTIONS.items():
            if name in options:
                chosen[name] = _pick(label, titles, explanation, prefix + name)
        draws_samples = "n_samples" in options and chosen.get("normaliser") != "quadrature"
        if draws_samples:
            chosen["n_samples"] = setting(
                st.number_input,
                "Monte-Carlo draws",
                *COUNT_RANGES["n_samples"],
                value=None,
                step=100,
                placeholder="The estimator's default",
                key=prefix + "n_samples",
                help="More draws are more accurate and slower.",
            )
        if draws_samples or chosen["select"] in ("holdout", "cv", "stars"):
            chosen["seed"] = setting(
                st.number_input,
                "Seed",
                *COUNT_RANGES["seed"],
                key=prefix + "fit_seed",
                help="The same seed repeats the same random draws and splits.",
            )
        chosen["min_ratio"] = setting(
            st.selectbox,
            "Smallest λ",
            (Settings.min_ratio, 0.3, 0.03, 0.01),
            format_func=lambda ratio: f"{ratio:g} of the largest",
            key=prefix + "min_ratio",
            help="Where the range of λ ends. Smaller values reach denser networks and take longer.",
        )
        if "penalize_nodes" in options:
            chosen["penalize_nodes"] = setting(
                st.checkbox,
                "Penalise node terms",
                key=prefix + "penalize_nodes",
                help="Also shrink each variable's own distribution, as the paper's experiments do.",
            )
    if len(columns) > 2:
        chosen["adjust_for"] = setting(
            st.multiselect,
            "Adjust for",
            columns,
            key=prefix + "adjust_for",
            placeholder="No column",
            select_all=False,
            help="These columns are held fixed for every pair, and are not drawn: age, site or person, say.",
        )
    if not setting(st.toggle, "Find the background", True, key=prefix + "background", help=_BACKGROUND_HELP):
        chosen["background"] = setting(st.pills, key=prefix + "parts", **_part_pills())
    return Settings(**chosen)


def show_found_parts(fit: Fit, prefix: str = "") -> None:
    """Call this just under `pick_settings`, once the fit is there. Pressing a part ends the search."""
    if fit.problem.asked.background != "auto" or fit.network.background is None:
        return
    found = list(fit.network.background.parts)
    key = "_".join([prefix + "found", *found])

    def switch() -> None:
        parts = [PART_TITLES[part] for part in st.session_state.pop(key)]
        choose(**{prefix + "background": "false", prefix + "parts": parts or None})

    st.pills(default=found, key=key, on_change=switch, **_part_pills())


def _part_pills() -> dict[str, Any]:
    return {
        "label": "Accounted for",
        "options": list(PART_TITLES),
        "selection_mode": "multi",
        "format_func": PART_TITLES.__getitem__,
        "label_visibility": "collapsed",
    }


def pick_estimator(label: str, key: str, default: str = Settings.estimator) -> str:
    """One estimator's name, with each explained in the help text."""
    return setting(
        st.selectbox,
        label,
        list(ESTIMATORS),
        list(ESTIMATORS).index(default),
        format_func=lambda name: ESTIMATORS[name].title,
        key=key,
        help="\n".join(f"- **{kind.title}**: {kind.summary}" for kind in ESTIMATORS.values()),
    )


def pick_others(label: str, key: str, explanation: str) -> list[str]:
    """The names of further estimators to compare with."""
    return setting(
        st.multiselect,
        label,
        list(ESTIMATORS),
        ["glasso"],
        format_func=lambda name: ESTIMATORS[name].title,
        key=key,
        placeholder="No other estimator",
        select_all=False,
        help=explanation,
    )


def _pick_basis(prefix: str) -> dict[str, Any]:
    explanation = "The shapes that a link can take.\n" + "\n".join(
        f"- **{name.capitalize()}**: {kind.summary}" for name, kind in BASES.items()
    )
    titles = {name: name.capitalize() for name in BASES} | {"auto": "Automatic"}
    basis = _pick("Basis", titles, explanation, prefix + "basis")
    kind: Any = BASES[basis]
    if kind.size_field is None:
        return {"basis": basis}
    default = getattr(kind(), kind.size_field)
    size = setting(
        st.select_slider,
        f"Basis {kind.size_field}",
        kind.sizes,
        default,
        key=f"{prefix}{basis}_size",
        help="Larger values allow more intricate shapes, but need more rows and more time.",
    )
    return {"basis": basis, "size": None if size == default else size}


def _pick(label: str, titles: Mapping[str, str], explanation: str, key: str) -> str:
    return setting(
        st.selectbox, label, list(titles), format_func=titles.__getitem__, key=key, help=explanation
    )
