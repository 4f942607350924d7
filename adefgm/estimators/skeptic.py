"""The nonparanormal SKEPTIC: the graphical lasso on sin(pi / 2 * Kendall's tau)."""

import numpy as np

from adefgm.arrays import Floats
from adefgm.bases import Copula
from adefgm.correlations import kendall
from adefgm.estimators.glasso import Glasso


class Skeptic(Glasso):
    title = "Nonparanormal (SKEPTIC)"
    summary = "The graphical lasso on rank correlations. It sees any rising or falling dependence."
    test_basis = Copula(degree=1)

    def correlate(self, values: Floats) -> Floats:
        return np.sin(np.pi / 2 * kendall(values))
