"""Who matters most: what the others do on each stock's bad day, or at each variable's high value."""

import streamlit as st

from adefgm.explore.importance import TAIL, bad_day_losses, mean_effects
from adefgm.explore.shock import value_text
from adefgm.explore.summary import nouns
from adefgm.plots.what_if import parts_figure
from adefgm.ui.charts import show_figure, show_table
from adefgm.ui.text import escape_markdown
from adefgm.ui.what_if.subject import Moves, Subject, show_headline, signed

N_SHOWN = 15


def rank_variables(subject: Subject) -> None:
    subject, borrowed = subject.with_model()
    label = f"Shocking the {nouns(subject.dataset)[0]} one by one"
    if moves := Moves.of(subject.dataset):
        ranking = moves.factor * subject.ask(
            "bad days", lambda table, network, job: bad_day_losses(table, network, moves.log, job), label
        )
        top, first, unit = ranking.head(N_SHOWN), ranking.iloc[0], "The others' average loss (%)"
        sentence = (
            f"on its bad day ({signed(first['bad_day'])}) the others lose {first['loss']:.1f}% on average, "
            f"against {ranking['loss'].median():.1f}% on a typical stock's."
        )
        real = top["real_loss"].rename("On the real days")
        figure = parts_figure(top["loss"].to_frame("Model"), unit, real)
        title, values = "Against a typical stock's (%)", ranking["loss"].median() - ranking["loss"]
        method = (
            f"A bad day is the stock's average move on its worst {TAIL:.0%} of days. A stock ranks high if "
            "its bad days are everyone's, whatever its size or its number of links. On the network, orange "
            "stocks cost the others more than a typical one does, and blue stocks less."
        )
    else:
        ranking = subject.ask("mean effects", mean_effects, label)
        ranking = ranking.assign(held_at=ranking["held_at"].map(value_text))
        first, title, values = ranking.iloc[0], "The others' shift", ranking["effect"]
        sentence = (
            f"at {escape_markdown(first['held_at'])}, the others shift by {first['effect']:.2f} "
            "standard deviations on average."
        )
        unit = "The others' average shift, in standard deviations"
        figure = parts_figure(values.head(N_SHOWN).to_frame(title), unit)
        method = f"A number is held at its {1 - TAIL:.0%} point, and a category at its strongest level."

    if ranking.pop("clear").any():
        show_headline(f"**{escape_markdown(ranking.index[0])} matters most:** {sentence}")
    else:
        show_headline("**None stands out:** none shifts the others' means by more than chance would.")
    left, right = st.columns([2, 3])
    with left:
        show_figure(figure, "ranking", alt="Those that matter most")
    with right:
        subject.show_on_network(title, values, "ranking_network")
    st.caption(f"**This is association, not cause.** {borrowed}{method} Close ranks can swap by chance.")
    with st.expander(f"All {len(ranking):,} {nouns(subject.dataset)[0]}"):
        show_table(ranking.reset_index())
