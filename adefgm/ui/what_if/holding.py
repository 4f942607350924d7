"""The shock: hold some variables fixed and see what the others do."""

from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from adefgm.bases.axes import FEW_VALUES
from adefgm.datasets import Dataset
from adefgm.errors import DataError
from adefgm.estimators import ESTIMATORS
from adefgm.explore.shock import Shock, shock
from adefgm.explore.structure import hubs
from adefgm.explore.summary import nouns
from adefgm.plots.shock import effects_figure, outcome_figure
from adefgm.results import Network
from adefgm.sampling.sample import MIXED
from adefgm.settings import Settings
from adefgm.ui.address import setting
from adefgm.ui.charts import show_figure, show_table
from adefgm.ui.text import escape_markdown
from adefgm.ui.what_if.subject import Subject, show_headline

MOST_HELD = 3
N_SHOWN = 10
FAMILIAR = "JPM"
LARGEST_TYPICAL_RETURN = 0.1
NOISE = 0.15
"""A shift below this many standard deviations is within the noise of the draws."""


def hold_fixed(subject: Subject) -> None:
    dataset, estimator = subject.dataset, ESTIMATORS[subject.settings.estimator]
    borrowed = ""
    if "basis" not in estimator.options:
        subject = replace(subject, settings=Settings())
        borrowed = f"{estimator.title} has no model to draw from, so this uses the default estimator. "
    percent = _in_percent(dataset)
    given = _pick_given(dataset, subject.fit().network, percent)
    result = subject.ask(
        ("shock", *given.items()), lambda table, network, _: shock(table, network, given), "Drawing outcomes"
    )
    if percent:
        result = result.converted(lambda rows: 100 * rows)
    effects = result.effects()
    rows = "days" if isinstance(dataset.table.index, pd.DatetimeIndex) else "rows"
    titles = {
        "usual": f"All {rows}",
        "model": "Model",
        "similar": f"{len(result.similar):,} most similar {rows}",
    }

    show_headline(_sentence(result, effects, titles["similar"], percent))
    left, right = st.columns([3, 2])
    with left:
        shown, unit = effects.head(N_SHOWN), "Return (%)"
        if not percent:  # columns in different units cannot share an axis
            shown = result.converted(lambda rows: (rows - result.usual.mean()) / result.usual.std()).effects()
            shown, unit = shown.head(N_SHOWN), "Standard deviations from the usual mean"
        show_figure(effects_figure(shown, titles, unit), "effects", alt="The largest effects")
    with right:
        name = setting(
            st.selectbox,
            "Look closer at",
            effects.index,
            index=None,
            placeholder=effects.index[0],
            key="closer",
            help="Listed from the largest effect down.",
        )
        figure = outcome_figure(
            result, name or effects.index[0], titles, "Return (%)" if percent else "Value"
        )
        show_figure(figure, "outcome", alt="One variable's distribution, as usual and under the shock")
    suffix = "%" if percent else ""
    nearest = ", ".join(
        f"{escape_markdown(name)} averaged {result.similar[name].mean():.3g}{suffix}" for name in given
    )
    st.caption(
        f"**This is association, not cause:** what tends to happen on such {rows}, not what forcing the move "
        f"would do. {borrowed}On the similar {rows}, {nearest}. Effects are ranked against each one's "
        f"usual swings.{_mixing_note(result, rows)}"
    )
    with st.expander(f"All {len(effects):,} {nouns(dataset)[0]}"):
        st.caption(
            "Effect is the shift of the mean in usual standard deviations; spread is the standard deviation "
            "over the usual one. Low and high are the 10% and 90% points. The model is refitted without its "
            "penalty, which would understate every effect."
            + " Returns computed from prices are log returns."
            * percent
        )
        show_table(effects.reset_index())


def _mixing_note(result: Shock, rows: str) -> str:
    if result.r_hat < MIXED:
        return ""
    return f" The draws still lean on the real {rows} they start from (R-hat {result.r_hat:.1f})."


def _pick_given(dataset: Dataset, network: Network, percent: bool) -> dict[str, float]:
    """The held values in the table's units. Returns are entered as percentages."""
    first, *places = st.columns([2] + [1] * MOST_HELD)
    with first:
        names = setting(
            st.multiselect,
            "Hold fixed",
            network.names,
            [FAMILIAR if FAMILIAR in network.names else hubs(network)["variable"][0]],
            max_selections=MOST_HELD,
            key="hold",
            help=f"Up to {MOST_HELD} to set by hand. The model answers for all the others.",
        )
    given = {}
    for name, place in zip(names, places, strict=False):
        column = dataset.table[name]
        entered = 100 * column if percent else column
        low, high, suffix = entered.min(), entered.max(), "%" if percent else ""
        value = setting(
            place.number_input,
            f"{escape_markdown(name)} {'moves by (%)' if percent else 'is at'}",
            value=_telling_value(entered, percent),
            step=10 ** np.floor(np.log10(entered.std())).item(),
            format="%g",
            key=f"at_{name}",
            help=f"The data run from {low:.4g}{suffix} to {high:.4g}{suffix}.",
        )
        if percent:
            if not low <= value <= high:  # the library's own refusal would not be in percent
                raise DataError(
                    f"'{name}' never moved by {value:g}%. Use a move from {low:.3g}% to {high:.3g}%."
                )
            value = np.clip(value / 100, column.min(), column.max())
        given[name] = float(value)
    return given


def _telling_value(column: pd.Series, percent: bool) -> float:
    """A bad day or a high level: rare enough to matter, and common enough to have similar rows."""
    value = float(column.quantile(0.02 if percent else 0.95, interpolation="nearest"))
    rounded = float(f"{value:.{1 if percent else 3}g}")
    return rounded if column.nunique() > FEW_VALUES and column.min() <= rounded <= column.max() else value


def _in_percent(dataset: Dataset) -> bool:
    """Whether to show values times 100. Returns that a file already gives in percent stay as they are."""
    return dataset.is_returns and float(dataset.table.abs().median().median()) < LARGEST_TYPICAL_RETURN


def _sentence(result: Shock, effects: pd.DataFrame, similar: str, percent: bool) -> str:
    def doing(name: str, value: float) -> str:
        state = (
            f"{'falls' if value < 0 else 'rises'} {abs(round(value, 1)):g}%"
            if percent
            else f"is at {value:.4g}"
        )
        return f"{escape_markdown(name)} {state}"

    when = " and ".join(doing(name, result.draws[name].iloc[0]) for name in result.given)
    name, top = effects.index[0], effects.iloc[0]
    if abs(top["effect"]) > max(NOISE, abs(top["spread"] - 1) / 2):
        real = f"{top['similar_mean']:+.1f}%".replace("-", "−") if percent else f"{top['similar_mean']:.4g}"
        usual = "" if percent else f", against a usual {top['usual_mean']:.4g}"
        return (
            f"When {when}, **{doing(name, top['model_mean'])}** on average{usual}, the most unusual move. "
            f"The {similar} gave {real}."
        )
    if abs(top["spread"] - 1) > NOISE:
        return (
            f"When {when}, **{escape_markdown(name)} swings {top['spread']:.1f} times as widely** as usual."
        )
    return f"When {when}, **the others hardly change.**"
