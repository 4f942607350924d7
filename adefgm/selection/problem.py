"""A checked table with its settings: the one object from which paths and single fits are taken."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from adefgm.arrays import Floats, Ints
from adefgm.bases import Auto, Basis, make_basis
from adefgm.estimator import Estimator, PathEnd
from adefgm.estimators import estimator_for
from adefgm.progress import Progress, silent
from adefgm.results import Network, Path
from adefgm.selection.auto_basis import search_basis, supported_basis
from adefgm.selection.search import Evidence, weigh_evidence
from adefgm.settings import Settings
from adefgm.table.checking import check_table

LONG_STEP = 0.65
"""The ratio of successive penalties when only the last fit is wanted."""


class Problem:
    def __init__(self, table: pd.DataFrame | Floats, settings: Settings) -> None:
        self.kind = estimator_for(settings)
        checked = check_table(table)
        self.names = tuple(checked.columns)
        self.values = checked.to_numpy()
        dated = isinstance(checked.index, pd.DatetimeIndex | pd.PeriodIndex)
        self.chronology: Ints | None = checked.index.argsort(kind="stable") if dated else None
        """The rows from earliest to latest, if they are dated."""
        self.settings = settings
        self.basis = make_basis(settings.basis, settings.size) if "basis" in self.kind.options else None
        self._evidence: Evidence | None = None

    @property
    def search_basis(self) -> Basis:
        """What the refit tests look at: as much as the estimator could express."""
        if isinstance(self.basis, Auto):
            return search_basis(len(self.values), len(self.names), self.basis.degree)
        return self.basis or self.kind.test_basis

    def evidence(self, progress: Progress = silent) -> Evidence:
        """The refit tests behind the automatic basis and penalty, computed once."""
        if self._evidence is None:
            self._evidence = weigh_evidence(self.values, self.search_basis, self.settings.seed, progress)
        return self._evidence

    @cached_property
    def estimator(self) -> Estimator:
        settings = self.settings
        if isinstance(self.basis, Auto):
            settings = replace(settings, basis=supported_basis(self.evidence().statistics), size=None)
        return self.kind(self.names, self.values, settings)

    def ready(self) -> "Problem":
        """A light copy with the basis and penalties settled, to hand to parallel workers."""
        light = copy(self)
        light.lambdas = self.lambdas
        light.estimator = self.kind(self.names, self.values, self.estimator.settings)
        return light

    def estimator_on(self, rows: Ints) -> Estimator:
        """The same estimator and basis on some of the rows."""
        return self.kind(self.names, self.values[rows], self.estimator.settings)

    @cached_property
    def lambdas(self) -> Floats:
        """The path's penalties, evenly spaced in the logarithm from the smallest that empties the graph."""
        return self.estimator.largest_lambda * np.geomspace(
            1, self.settings.min_ratio, self.settings.n_lambdas
        )

    def walk(self, lambdas: Floats | None = None) -> Iterator[Network]:
        """Each network of the path as it lands. Raises `PathEnd` where an estimator can go no further."""
        for network in self.estimator.walk(self.lambdas if lambdas is None else lambdas):
            yield replace(network, settings=replace(self.settings, lam=network.lam))

    def path(
        self, progress: Progress = silent, landed: Callable[[Network], None] = lambda network: None
    ) -> Path:
        """As much of the path as the estimator can reach. `landed` is told of each network at once."""
        networks: list[Network] = []
        try:
            for network in self.walk():
                networks.append(network)
                landed(network)
                progress(len(networks) / len(self.lambdas))
        except PathEnd as end:
            return Path(tuple(networks), str(end))
        return Path(tuple(networks))

    def approach(self, lam: float) -> Floats:
        """Penalties that lead down to `lam`: the path's own if it is one of them, so that the fits agree."""
        above = self.lambdas[self.lambdas > lam * (1 + 1e-9)]
        if np.isclose(self.lambdas, lam, rtol=1e-9, atol=0).any():
            return np.append(above, lam)
        n_steps = int(np.log(self.lambdas[0] / lam) / -np.log(LONG_STEP)) + 1
        return np.geomspace(self.lambdas[0], lam, n_steps + 1)[1:] if len(above) else np.array([lam])

    def at(self, lam: float) -> Network:
        *_, network = self.walk(self.approach(lam))
        return network
