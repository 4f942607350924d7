"""The network between a panel's subjects: that of their usual levels."""

from dataclasses import replace

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.background import Background
from adefgm.background.subjects import Responses, pair_weights
from adefgm.constants import NEGLIGIBLE
from adefgm.results import Result
from adefgm.selection.problem import prepare
from adefgm.selection.refitting import for_columns
from adefgm.selection.rules import choose
from adefgm.selection.splits import varying
from adefgm.table.checking import MIN_ROWS, unusable_columns
from adefgm.table.rows import as_numbers, assigned
from adefgm.table.timeline import subject_means, subjects_of, within_subjects

NOISE_ERROR = 0.25
"""The relative error of the noise that means inherit, which grows quickly with an error in the slopes."""


def between_subjects(network: Result) -> Result | None:
    """Fitted with a row for each subject. None if the table is no panel, or has too few subjects."""
    background = network.background
    if background is None or not background.subject:
        return None
    levels = subject_levels(background)
    levels = levels.loc[:, varying(levels)]
    levels = levels.drop(columns=list(unusable_columns(as_numbers(levels), levels.columns)))
    settings = for_columns(network.settings, levels.columns)
    if len(levels) < MIN_ROWS or levels.shape[1] - len(settings.adjust_for) < 2:
        return None
    # The columns have their kinds by now, and a mean of ratings is a number.
    settings = replace(
        settings, subject=False, time=False, background=None, links=None, kinds=(), target=None
    )
    return choose(prepare(levels, settings))


def subject_levels(background: Background) -> pd.DataFrame:
    """Each subject's means of the ordered variables and adjusting numbers, and what is fixed within it."""
    table, subjects = background.table, subjects_of(background.table.index)
    assert subjects is not None and background.traits is not None
    values = background.units.forward(as_numbers(table[list(background.names)]))
    means = subject_means(values, subjects)
    noise = _noise_of_means(background, values)
    # Columns that came centred on each subject's mean have no levels left.
    means[:, np.nanvar(means, axis=0) < NEGLIGIBLE**2 * np.diag(noise)] = 0
    if len(means) >= MIN_ROWS:
        means = np.where(means.any(axis=0), _without_inherited(means, noise), 0)
    levels = pd.DataFrame(background.units.back(means), columns=list(background.names))
    known = table[list(background.adjust_for)].groupby(subjects)
    held = {
        name: known[name].mean() if dtype != "category" else known[name].first()
        for name, dtype in table.dtypes[list(background.adjust_for)].items()
        if dtype != "category" or known[name].nunique().max() == 1
    }
    people = table.index.get_level_values(0)[np.unique(subjects, return_index=True)[1]]
    return assigned(levels.join(background.traits), held).set_axis(people)


def _noise_of_means(background: Background, values: Floats) -> Floats:
    index, p = background.table.index, values.shape[1]
    subjects, slopes, surprises = subjects_of(index), np.zeros((1, p, p)), values
    assert subjects is not None
    if background.memory:
        slopes = background.memory.lines()[:, background.ordered][:, :, background.ordered]
        surprises = values - background.expected(background.table)
    surprises = within_subjects(surprises, subjects)
    seen = np.isfinite(surprises)
    free = seen.sum(axis=0) - np.isfinite(subject_means(surprises, subjects)).sum(axis=0)
    scaled = np.nan_to_num(surprises) / np.sqrt(free.clip(1))
    pairs = pair_weights(index, np.ones(len(index), bool), 2) / (subjects.max() + 1)
    return Responses.of(slopes, scaled.T @ scaled).noise_of_means(pairs)


def _without_inherited(means: Floats, noise: Floats) -> Floats:
    """The means, mixed so that their covariance loses what different variables' noise shares."""
    centred = np.nan_to_num(means - np.nanmean(means, axis=0))
    n, p = centred.shape
    covariance = centred.T @ centred / (n - 1)
    # With few subjects the covariance is nearly singular, and only a part of the noise can be taken from it.
    covariance += p / n * np.diag(np.diag(covariance)).clip(0) / 10 + 1e-12 * np.eye(p)
    possible = np.sqrt((np.diag(covariance) / np.diag(noise).clip(1e-300)).clip(max=1))
    noise = noise * np.outer(possible, possible)
    # The noise is only estimated, so what is left of a covariance counts less the more was taken from it.
    doubt = n * np.square(NOISE_ERROR * noise) / np.outer(np.diag(covariance), np.diag(covariance))
    noise = covariance - (covariance - noise) / np.sqrt(1 + doubt)
    values, vectors = np.linalg.eigh(covariance)
    root, inverse_root = vectors * values**0.5 @ vectors.T, vectors * values**-0.5 @ vectors.T
    shares, turned = np.linalg.eigh(inverse_root @ (noise - np.diag(np.diag(noise))) @ inverse_root)
    change = turned * (np.sqrt((1 - shares).clip(0.25)) - 1) @ turned.T
    return np.asarray(means + centred @ inverse_root @ change @ root)
