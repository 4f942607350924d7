"""The columns of `adjust_for`, held fixed by regressing every variable on them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import orth

from adefgm.arrays import Floats
from adefgm.bases.axes import rank_axis
from adefgm.errors import DataError
from adefgm.table.checking import list_names
from adefgm.table.timeline import subjects_of, within_subjects

N_CURVES = 4


@dataclass(frozen=True, eq=False)
class Adjustment:
    known: pd.DataFrame
    """The adjusting columns of the fitted rows, from which levels and ranks are taken."""
    slopes: Floats

    @classmethod
    def fit(cls, known: pd.DataFrame, values: Floats) -> "Adjustment":
        design = design_matrix(known, known)
        if design.shape[1] > len(design) / 2 + known.shape[1] + 1:
            raise DataError(
                f"Adjusting for {list_names(known.columns)} takes {design.shape[1]:,} terms, too many for "
                f"{len(design):,} rows. Adjust for columns with fewer levels."
            )
        subjects = subjects_of(known.index)
        design, values = within_subjects(design, subjects), within_subjects(values, subjects)
        slopes, seen = np.zeros((design.shape[1], values.shape[1])), ~np.isnan(values)
        gram = design.T @ design + 1e-8 * np.eye(len(slopes))
        complete = seen.all(axis=0)
        slopes[:, complete] = np.linalg.solve(gram, design.T @ values[:, complete])
        for s in np.flatnonzero(~complete):
            absent = design[~seen[:, s]]
            slopes[:, s] = np.linalg.solve(gram - absent.T @ absent, design.T @ np.nan_to_num(values[:, s]))
        return cls(known, slopes)

    def expected(self, table: pd.DataFrame) -> Floats:
        return design_matrix(table, self.known) @ self.slopes


def design_matrix(table: pd.DataFrame, known: pd.DataFrame) -> Floats:
    """A constant and, for each column of `known`, indicators of its levels or a line and a few curves.

    A missing cell gets an indicator of its own, so that no row is lost.
    """
    terms = [np.ones((len(table), 1))]
    for name, fitted in known.items():
        column, seen = table[name], fitted.dropna()
        if isinstance(fitted.dtype, pd.CategoricalDtype) or rank_axis(seen.to_numpy()).discrete:
            levels = pd.Index(seen.unique().tolist())
            terms.append(levels.get_indexer(column.astype(object))[:, None] == np.arange(len(levels)))
        else:
            values = column.to_numpy(float)
            ranks = rank_axis(seen.to_numpy()).position(values)[:, None]
            curves = np.polynomial.legendre.legvander(2 * ranks[:, 0] - 1, N_CURVES)[:, 1:]
            terms.append(np.nan_to_num(np.column_stack([(values - seen.mean()) / (seen.std() or 1), curves])))
        if fitted.hasnans:
            terms.append(column.isna().to_numpy()[:, None])
    return np.hstack(terms, dtype=float)


def orthonormal_terms(known: pd.DataFrame, *more: Floats) -> Floats | None:
    """n x m centred, orthonormal terms that span `design_matrix` and `more`; None without columns."""
    if known.shape[1] == 0:
        return None
    design = within_subjects(np.hstack([design_matrix(known, known), *more]), subjects_of(known.index))
    return orth((design - design.mean(axis=0)).round(12), rcond=1e-8) * len(design) ** 0.5
