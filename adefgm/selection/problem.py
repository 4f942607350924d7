"""A fit from the top: check the table, find the background, weigh the evidence, set up the estimator."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats, Ints
from adefgm.background import Background, find_level
from adefgm.background.finding import find_background
from adefgm.background.totals import find_totals
from adefgm.bases import Auto, Copula, make_basis
from adefgm.constants import CLEAR
from adefgm.errors import DataError
from adefgm.estimate import Estimate
from adefgm.estimator import Estimator, PathEnd
from adefgm.estimators import estimator_for
from adefgm.progress import Progress, silent
from adefgm.results import Result, ResultPath
from adefgm.selection.arrows import with_arrows
from adefgm.selection.auto_basis import search_basis, supported_basis
from adefgm.selection.evidence import Evidence, weigh_evidence
from adefgm.selection.target import restatements, weigh_target
from adefgm.settings import Settings
from adefgm.table.arranging import arranged
from adefgm.table.capacity import check_memory, within_memory
from adefgm.table.checking import AnyTable, code_notes, left_out_notes, list_names, screen_table
from adefgm.table.rows import Rows
from adefgm.table.timeline import times_of

LONG_STEP = 0.65
"""The ratio of successive penalties when only the last fit is wanted."""


@within_memory()
def prepare(
    table: AnyTable, settings: Settings, progress: Progress = silent, choosing: bool = True
) -> "Problem":
    """Everything that comes before a penalty is tried. `choosing` is False if only a path is wanted."""
    estimator_for(settings)
    choosing = choosing and settings.lam is None
    if choosing:
        settings = replace(settings, background=settings.background or "auto")
    table, settings, notes = arranged(table, settings)
    table, left_out = screen_table(table, dict(settings.kinds), settings.adjust_for)
    check_memory(*table.shape)
    held = list(settings.adjust_for)
    if settings.target is not None:
        restating = restatements(table.drop(columns=held), settings.target, left_out)
        table, left_out = table.drop(columns=list(restating)), left_out | restating
    if settings.background is not None:
        totals = find_totals(table.drop(columns=held))
        totals.pop(settings.target or "", None)
        table, left_out = table.drop(columns=list(totals)), left_out | totals
    background = background_of(table, settings)
    problem = pose(background.rows, settings, progress, choosing)
    found = replace(settings, background=background.parts if settings.background else None)
    if background.traits is not None:
        left_out |= dict.fromkeys(
            background.traits, "it never changes within a subject, so it is linked only between them"
        )
    notes += [*left_out_notes(left_out), *code_notes(table), *problem.notes]
    return replace(problem, settings=found, asked=settings, background=background, notes=tuple(notes))


def background_of(table: pd.DataFrame, settings: Settings) -> Background:
    """The background of an arranged and checked table, as far as the settings ask for one."""
    return find_background(level_of(table, settings), _parts(settings))


def level_of(table: pd.DataFrame, settings: Settings) -> Background:
    """The background without what the columns of a row share: all that is known before the row is."""
    level = find_level(table, _parts(settings), tuple(settings.adjust_for), settings.time)
    told = bool(settings.time) or times_of(table.index) is not None
    return with_arrows(level, told) if level.timed else level


def _parts(settings: Settings) -> Collection[str] | None:
    asked = settings.background
    return None if asked == "auto" else () if asked in (None, "none") else asked


def pose(rows: Rows, settings: Settings, progress: Progress = silent, choosing: bool = True) -> "Problem":
    """The problem for rows whose background is already out."""
    kind = estimator_for(settings)
    kind.check(rows)
    basis = make_basis(settings.basis, settings.size) if "basis" in kind.options else kind.test_basis
    tested = choosing and settings.lam is None and settings.select == "auto" and kind.conditional
    evidence = None
    if tested or isinstance(basis, Auto):
        basis = search_basis(rows, basis.degree) if isinstance(basis, Auto) else basis
        if tested and settings.target is not None and settings.estimator == Settings.estimator:
            evidence = weigh_target(rows, basis, settings.target, settings.seed, progress)
        else:
            evidence = weigh_evidence(rows, basis, settings.seed, progress)
    return Problem(rows, evidence, settings, settings, notes=evidence.notes if evidence else ())


@dataclass(frozen=True, eq=False)
class Problem:
    """The one object from which a table's paths and single fits are taken."""

    rows: Rows
    evidence: Evidence | None
    settings: Settings
    """With the parts of the background that were found."""
    asked: Settings
    """As they were given."""
    background: Background | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def estimator(self) -> Estimator:
        """Made on demand: choosing the automatic basis takes a fit, which the default can do without."""
        kind, settings = estimator_for(self.settings), self.settings
        if self.evidence and "basis" in kind.options and isinstance(make_basis(settings.basis), Auto):
            settings = replace(settings, basis=supported_basis(self.rows, self.evidence), size=None)
        return kind(self.rows, settings)

    def on_graph(self, graph: Bools) -> Estimate:
        return self.estimator.on_graph(graph)

    @cached_property
    def lambdas(self) -> Floats:
        """The path's penalties, evenly spaced in the logarithm from the smallest that empties the graph."""
        ratios = np.geomspace(1, self.settings.min_ratio, self.settings.n_lambdas)
        return self.estimator.largest_lambda * ratios

    @cached_property
    def allowed(self) -> Bools | None:
        """p x p: the pairs of `settings.links`, if it is given."""
        if self.settings.links is None:
            return None
        ends = [name for link in self.settings.links for name in link]
        places = pd.Index(self.rows.names).get_indexer(ends)
        if (places < 0).any():
            raise DataError(
                f"There is no variable {list_names(np.unique(np.array(ends)[places < 0]))} to link."
            )
        allowed = np.zeros((len(self.rows.names),) * 2, bool)
        allowed[places[::2], places[1::2]] = places[::2] != places[1::2]
        return allowed | allowed.T

    def light(self) -> "Problem":
        """A copy without what the estimator has computed, to hand to parallel workers."""
        light = replace(self, evidence=None)
        estimator = type(self.estimator)(self.rows, self.estimator.settings)
        vars(light).update(lambdas=self.lambdas, estimator=estimator)
        return light

    def without(self, held_out: Ints) -> tuple[Estimator, Floats]:
        """An estimator whose background and basis have not seen these rows, and the rows as it would."""
        assert self.background is not None
        table, held_out = self.background.table, self.background.kept[held_out]
        background = background_of(table.iloc[np.setdiff1d(np.arange(len(table)), held_out)], self.asked)
        return pose(background.rows, self.asked, choosing=False).estimator, background.remove(table).values[
            held_out
        ]

    def finished(self, estimate: Estimate, lam: float | None, **more: Any) -> Result:
        """An estimate with what is known of the table. `lam` is None if a rule chose it."""
        return Result.of(
            estimate,
            rows=self.rows,
            signs=self._signs(estimate),
            settings=replace(self.settings, lam=lam),
            background=self.background,
            evidence=self.evidence,
            notes=tuple(dict.fromkeys((*self.notes, *estimate.notes))),
            **more,
        )

    def _signs(self, network: Estimate) -> Floats:
        """Where a curved link has a clear partial correlation, that is its sign, whatever its slopes."""
        if (
            self.evidence is None
            or network.fitted is None
            or not isinstance(self.estimator.settings.basis, Copula)
        ):
            return network.signs
        lines = np.zeros(self.evidence.graph.shape)
        lines[np.triu(self.evidence.graph)] = self.evidence.statistics[:, 0, 0]
        lines = lines[tuple(network.pairs.T)]
        return np.where(np.abs(lines) > CLEAR, np.sign(lines) * np.abs(network.signs), network.signs)

    def walk(self, lambdas: Floats | None = None) -> Iterator[Result]:
        """Each network of the path as it lands. Raises `PathEnd` where an estimator can go no further."""
        for network in self.estimator.walk(self.lambdas if lambdas is None else lambdas, self.allowed):
            yield self.finished(network, network.lam)

    @within_memory()
    def path(
        self, progress: Progress = silent, landed: Callable[[Result], None] = lambda network: None
    ) -> ResultPath:
        """As much of the path as the estimator can reach. `landed` is told of each network at once."""
        networks: list[Result] = []
        try:
            for network in self.walk():
                networks.append(network)
                landed(network)
                progress(len(networks) / len(self.lambdas))
        except PathEnd as end:
            return ResultPath(tuple(networks), str(end))
        return ResultPath(tuple(networks))

    def approach(self, lam: float) -> Floats:
        """Penalties that lead down to `lam`: the path's own if it is one of them, so that the fits agree."""
        above = self.lambdas[self.lambdas > lam * (1 + 1e-9)]
        if np.isclose(self.lambdas, lam, rtol=1e-9, atol=0).any():
            return np.append(above, lam)
        n_steps = int(np.log(self.lambdas[0] / lam) / -np.log(LONG_STEP)) + 1
        steps = np.geomspace(self.lambdas[0], lam, n_steps + 1)[1:-1] if len(above) else above
        # Far below the sampling error, a smaller penalty no longer changes the fit.
        return np.append(steps[steps > 0.05 / len(self.rows) ** 0.5], lam)
