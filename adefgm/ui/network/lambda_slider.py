"""The λ slider. It fits nothing: it looks a network up on the path."""

import re
from functools import partial

import streamlit as st

from adefgm.results import Result, ResultPath
from adefgm.ui.address import arrived_with, choose, chosen, setting
from adefgm.ui.fits import Fit
from adefgm.ui.slow import Task

AUTOMATIC = "Automatic"
_HELP = (
    "λ is the price of a link: a high one keeps only the strongest, and shrinks them. By the recommended "
    "rule, **Automatic** has no λ: it tests each pair, and fits the likely links without a penalty. It sits "
    "among the networks of about its size, and need not equal any of them."
)


def pick_step(fit: Fit, path: Task[ResultPath]) -> int | None:
    """Draw the slider and the way back. Returns a place in `fit.lambdas`, or None for automatic."""
    job = path.peek()
    landed: list[Result] = list(job.partial) if job else []
    ended = job is not None and job.done and landed
    labels = [lambda_label(lam) for lam in fit.lambdas[: len(landed) if ended else None]]
    # The automatic network sits among those of its size, so that a step either way is a small change.
    if ended or (landed and landed[-1].n_edges >= fit.network.n_edges):
        place = sum(network.n_edges < fit.network.n_edges for network in landed)
    else:
        place = int((fit.lambdas[: len(labels)] > (fit.network.lam or fit.lambdas.mean())).sum())
    asked = chosen("lam") or ""
    if asked not in labels and arrived_with("lam", asked) and re.fullmatch(r"\d+\.\d*(e-\d+)?", asked):
        # The address is from a version whose path had other steps.
        choose(lam=min(labels, key=lambda label: abs(float(label) - float(asked))))
    title = "Penalty λ: fewer links to the left, more to the right"
    steps = [*labels[:place], AUTOMATIC, *labels[place:]]
    label = setting(st.select_slider, title, steps, AUTOMATIC, key="lam", help=_HELP)
    reset = partial(st.button, "Reset", "automatic", "Back to the automatic network.", icon=":material/undo:")
    reset(disabled=label == AUTOMATIC, on_click=lambda: choose(lam=None))
    return None if label == AUTOMATIC else labels.index(label)


def lambda_label(lam: float) -> str:
    """How λ reads on the slider and in the URL."""
    return f"{lam:#.3g}"


def network_at(step: int | None, fit: Fit, path: Task[ResultPath]) -> Result:
    """Waits only if the path has not come this far yet."""
    if step is None:
        return fit.network
    job = path.follow(lambda job: len(job.partial) > step)
    return job.partial[step] if len(job.partial) > step else (path.wait() or [fit.network])[-1]
