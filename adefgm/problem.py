"""A checked table with its settings: the one object from which paths and single fits are taken."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from adefgm.arrays import Floats, Ints
from adefgm.bases import Auto, Copula, make_basis
from adefgm.estimators import estimator_for
from adefgm.estimators.estimator import Estimator, PathEnd
from adefgm.progress import Progress, silent
from adefgm.results import Network, Path
from adefgm.settings import Settings
from adefgm.validation import check_table


class Problem:
    def __init__(self, table: pd.DataFrame | Floats, settings: Settings) -> None:
        self.kind = estimator_for(settings)
        checked = check_table(table)
        self.names = tuple(checked.columns)
        self.values = checked.to_numpy()
        self.dated = isinstance(checked.index, pd.DatetimeIndex)
        self.settings = settings

    @cached_property
    def estimator(self) -> Estimator:
        settings = self.settings
        if "basis" in self.kind.options and isinstance(make_basis(settings.basis, settings.size), Auto):
            settings = replace(settings, basis=Copula(2), size=None)
        return self.kind(self.names, self.values, settings)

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

    def path(self, progress: Progress = silent) -> Path:
        networks: list[Network] = []
        try:
            for network in self.walk():
                networks.append(network)
                progress(len(networks) / len(self.lambdas))
        except PathEnd as end:
            return Path(tuple(networks), str(end))
        return Path(tuple(networks))

    def at(self, lam: float) -> Network:
        *_, network = self.walk(np.append(self.lambdas[self.lambdas > lam * (1 + 1e-9)], lam))
        return network
