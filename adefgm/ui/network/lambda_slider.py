"""The λ slider. It looks a network up on the path, and fits one only for an address's own λ."""

import re
from dataclasses import replace
from functools import partial
from math import isclose

import streamlit as st

from adefgm import api
from adefgm.datasets import Dataset
from adefgm.results import Result, ResultPath
from adefgm.ui.address import VERSION, arrived_with, choose, chosen, setting
from adefgm.ui.fits import Fit, fit_task
from adefgm.ui.slow import Task, run_slow

AUTOMATIC = "Automatic"
SAME_STEP = 0.025
"""An address whose λ is within this share of a step opens on that step."""
_HELP = (
    "λ is the price of a link: a high one keeps only the strongest, and shrinks them. By the recommended "
    "rule, **Automatic** has no λ: it tests each pair, and fits the likely links without a penalty. It sits "
    "among the networks of about its size, and need not equal any of them."
)
_NUMBER = re.compile(r"\d+\.\d*(e-\d+)?")


def pick_lambda(dataset: Dataset, fit: Fit, path: Task[ResultPath]) -> str:
    """Draw the slider and the way back. Returns its label, for `network_at`.

    Automatic sits among the networks of its size, so that a step left has fewer links. Until the path has
    come that far, its place is unknown, and the slider counts steps from it.
    """
    job, counted = path.peek(), _counted_steps(fit)
    ended = job is not None and job.done and job.error is None
    landed: list[Result] = list(job.partial) if job else []
    place = _place(fit, landed)
    placed = ended or place < len(landed)
    asked = chosen("lam") or AUTOMATIC
    # The penalties can be slow to find, so the first picture does not wait for them.
    labels = _labels(fit)[: len(landed) if ended else None] if placed or asked not in counted else []
    if asked not in (*labels, *counted):
        asked = _meant_by(asked, dataset, fit, path)
    if asked in counted and not placed:
        steps = list(counted)
    else:
        before, after = (labels[:place], labels[place:]) if placed else (labels, [])
        if asked not in (*labels, *counted):
            side = after if after and float(asked) < float(after[0]) else before
            side[:] = sorted([*side, asked], key=float, reverse=True)
        steps = [*before, AUTOMATIC, *after]
        if asked in counted:
            asked = steps[min(max(place + counted[asked], 0), len(steps) - 1)]
    choose(lam=None if asked == AUTOMATIC else asked)
    title = "Fewer links to the left, more to the right (penalty λ)"
    label: str = setting(st.select_slider, title, steps, AUTOMATIC, key="lam", help=_HELP)
    st.session_state.setdefault("path_of_lambda", {})[label] = path.key
    reset = partial(st.button, "Reset", "automatic", "Back to the automatic network.", icon=":material/undo:")
    reset(disabled=label == AUTOMATIC, on_click=lambda: choose(lam=None))
    return label


def lambda_label(lam: float) -> str:
    """How λ reads on the slider and in the URL."""
    return f"{lam:#.3g}"


def network_at(label: str, dataset: Dataset, fit: Fit, path: Task[ResultPath]) -> Result:
    """Waits only if the path has not come this far yet."""
    if label == AUTOMATIC:
        return fit.network
    if label in _counted_steps(fit):
        job = path.follow(lambda job: _place(fit, list(job.partial)) < len(job.partial))
        if job.error is not None:
            choose(lam=None)
        st.rerun()
    if label not in _labels(fit):
        settings = replace(fit.problem.settings, lam=float(label))
        work = partial(api.fit, dataset.table, settings)
        return run_slow((dataset.digest, settings), lambda job: work(progress=job), f"Fitting λ = {label}")
    step = _labels(fit).index(label)
    job = path.follow(lambda job: len(job.partial) > step)
    return job.partial[step] if len(job.partial) > step else (path.wait() or [fit.network])[-1]


def _labels(fit: Fit) -> list[str]:
    return [lambda_label(lam) for lam in fit.problem.lambdas]


def _place(fit: Fit, landed: list[Result]) -> int:
    """How many of the path's first networks have fewer links than the automatic one."""
    larger = (step for step, network in enumerate(landed) if network.n_edges >= fit.network.n_edges)
    return next(larger, len(landed))


def _counted_steps(fit: Fit) -> dict[str, int]:
    reach = fit.problem.settings.n_lambdas // 2
    fewer = {f"Fewer ({count})": -count for count in range(reach, 0, -1)}
    return fewer | {AUTOMATIC: 0} | {f"More ({count})": count for count in range(1, reach + 1)}


def _meant_by(asked: str, dataset: Dataset, fit: Fit, path: Task[ResultPath]) -> str:
    """The label for a λ that is no step of this path. An address keeps its own, and another fit's lapses."""
    left_over = st.session_state.get("path_of_lambda", {}).get(asked, path.key) != path.key
    if left_over or not _NUMBER.fullmatch(asked):
        return AUTOMATIC
    lam, unversioned = float(asked), arrived_with("lam", asked) and not arrived_with("v", VERSION)
    if unversioned and fit.problem.asked.background == "auto" and fit.problem.settings.background != "none":
        # The first addresses had no background. Their λ is a step of that path, or else would empty this one.
        plain = fit_task(dataset, replace(fit.problem.asked, background="none")).wait()
        if asked in _labels(plain) or lam > fit.problem.lambdas[:2].mean():
            choose(background="false")
            st.rerun()
    nearest = min(fit.problem.lambdas, key=lambda step: abs(step - lam))
    off_the_path = not fit.problem.lambdas[-1] / 2 < lam < 2 * fit.problem.lambdas[0]
    return lambda_label(nearest if off_the_path or isclose(lam, nearest, rel_tol=SAME_STEP) else lam)
