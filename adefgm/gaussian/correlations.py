"""Correlation matrices of an n x p array with gaps, each entry from the rows that have both columns.

A pair with fewer than three shared rows, or with a column that is constant on them, gets 0.
"""

import numpy as np

from adefgm.arrays import Bools, Floats, Ints
from adefgm.gaussian.optimality import log_det
from adefgm.ranks import mid_ranks

MIN_SHARED_ROWS = 3  # any two points lie on a line
SIGN_BLOCK_CELLS = 2**21
ROUNDING = 1e-12


def pearson(values: Floats) -> Floats:
    """Pearson's correlations, p x p."""
    observed = ~np.isnan(values)
    filled = np.where(observed, values, 0.0)
    # Powers of two rescale exactly, and keep squares from overflowing or vanishing.
    filled = np.ldexp(filled, -np.frexp(np.abs(filled).max(axis=0, initial=0.0))[1])
    if observed.all():
        centred = filled - filled[:1]  # exactly zero for a constant column, unlike subtracting its mean
        centred -= centred.sum(axis=0) / max(len(values), 1)
        products = centred.T @ centred
        return _normalise(products, np.diag(products)[:, None], len(values))

    # Unlike the mean, the median cannot be dragged away by a row that the other column lacks.
    ordered = np.sort(np.where(observed, filled, np.nan), axis=0)
    medians = ordered[observed.sum(axis=0) // 2, np.arange(values.shape[1])]
    centred = np.where(observed, filled - medians, 0.0)
    present = observed.astype(float)
    shared = present.T @ present
    sums, squares = centred.T @ present, (centred**2).T @ present
    means = sums / np.maximum(shared, 1)
    spread = squares - sums * means
    spread[spread <= ROUNDING * squares] = 0.0
    return _normalise(centred.T @ centred - sums * means.T, spread, shared)


def varies_together(values: Floats) -> Bools:
    """p x p: the pairs with enough shared rows, on which neither column is constant."""
    present = np.isfinite(values).astype(float)
    levels = np.nan_to_num(mid_ranks(values))
    shared, squares = present.T @ present, (levels**2).T @ present
    varies = squares - (levels.T @ present) ** 2 / shared.clip(1) > 1e-10 * squares
    return varies & varies.T & (shared > MIN_SHARED_ROWS)


def spearman(values: Floats) -> Floats:
    """Spearman's correlations, p x p. With gaps, each pair is ranked afresh on its shared rows."""
    ranks = mid_ranks(values)
    matrix = pearson(ranks)
    observed = ~np.isnan(values.T)
    levels = _levels(ranks)
    pending = np.ones(len(matrix), dtype=bool)
    for s in np.flatnonzero(~observed.all(axis=1)):
        pending[s] = False
        others = np.flatnonzero(pending & (observed != observed[s]).any(axis=1))
        shared = observed[others] & observed[s]
        own, other = _centred_ranks(levels[s], shared), _centred_ranks(levels[others], shared)
        scale = np.sqrt(np.einsum("ij,ij->i", own, own) * np.einsum("ij,ij->i", other, other))
        scale[(scale == 0) | (shared.sum(axis=1) < MIN_SHARED_ROWS)] = np.inf
        matrix[s, others] = matrix[others, s] = np.einsum("ij,ij->i", own, other) / scale
    return matrix


def kendall(values: Floats) -> Floats:
    """Kendall's tau-b, p x p: concordant less discordant pairs of rows, scaled to allow for ties."""
    n, p = values.shape
    # Rough nanoseconds per pair of columns: sign products grow with n^2, sorting with n log n.
    by_signs = n**2 * (0.01 + 1 / max(p, 1))
    by_sorting = 2e5 + 10 * n * np.log2(n + 1)
    return _kendall_by_signs(values) if by_signs < by_sorting else _kendall_by_sorting(values)


def repair(matrix: Floats) -> tuple[Floats, float]:
    """A valid correlation matrix near `matrix`, and the most negative eigenvalue removed (0.0 if none).

    Negative eigenvalues are raised to zero and the diagonal is scaled back to one.
    """
    if log_det(matrix) > -np.inf:  # a Cholesky factor takes a tenth of the time of the eigenvalues
        return matrix, 0.0
    eigenvalues, vectors = np.linalg.eigh(matrix)
    if eigenvalues[0] >= -ROUNDING * eigenvalues[-1]:
        return matrix, 0.0
    factor = vectors * np.sqrt(np.maximum(eigenvalues, 0.0))
    products = factor @ factor.T
    return _normalise(products, np.diag(products)[:, None], MIN_SHARED_ROWS), float(eigenvalues[0])


def _normalise(products: Floats, spread: Floats, shared: Floats | int) -> Floats:
    """products / sqrt(spread spread'), where spread[s, t] belongs to column s on the rows shared with t."""
    root = np.sqrt(spread)
    scale = root * root.T
    defined = (scale > 0) & (shared >= MIN_SHARED_ROWS)
    matrix = np.divide(products, scale, out=np.zeros(products.shape), where=defined)
    matrix = np.clip((matrix + matrix.T) / 2, -1.0, 1.0)
    np.fill_diagonal(matrix, 1.0)
    return matrix


def _levels(ranks: Floats) -> Ints:
    """Mid-ranks as p x n integers below n that keep order and ties; 0 at gaps."""
    counts = (~np.isnan(ranks)).sum(axis=0)
    return np.nan_to_num(ranks * counts + 0.25).T.astype(np.intp, order="C")


def _tally(levels: Ints, kept: Bools) -> tuple[Ints, Floats]:
    """Each entry's cell in an m x n table, and the table: the kept entries of each row at each level."""
    cells = levels + np.arange(len(kept))[:, None] * kept.shape[1]
    return cells, np.bincount(cells[kept], minlength=kept.size).reshape(kept.shape)


def _centred_ranks(levels: Ints, kept: Bools) -> Floats:
    """Twice the rank less its mean among the kept entries of each row; zero elsewhere."""
    cells, counts = _tally(levels, kept)
    running = np.cumsum(counts, axis=1)
    return ((2 * running - counts - running[:, -1:]).take(cells) * kept).astype(float)


def _kendall_by_signs(values: Floats) -> Floats:
    """Sum sign(x_i - x_j) sign(x_i - x_j)' over all pairs of rows, as matrix products of bounded size."""
    n, p = values.shape
    ranks = mid_ranks(values)
    single = ranks.astype(np.float32)
    # Single precision counts exactly up to 2^24, more than a block has rows.
    block = np.empty((max(n, SIGN_BLOCK_CELLS // max(p, 1)), p), dtype=np.float32)
    products, used = np.zeros((p, p)), 0
    for lag in range(1, n):
        later, earlier = single[lag:], single[:-lag]
        block[used : used + n - lag] = (later > earlier).view(np.int8) - (later < earlier).view(np.int8)
        used += n - lag
        if lag == n - 1 or used + n - lag > len(block):
            products += block[:used].T @ block[:used]
            used = 0

    observed = ~np.isnan(values.T)
    if observed.all():
        return _normalise(products, np.diag(products)[:, None], n)
    # With gaps, tau-b's scale counts the pairs of shared rows on which a column is not tied.
    present = observed.astype(float)
    shared = present @ present.T
    untied = shared * (shared - 1) / 2
    for s, levels in enumerate(_levels(ranks)):
        tied = observed[s] & (np.bincount(levels[observed[s]], minlength=n)[levels] > 1)
        _, counts = _tally(np.unique(levels[tied], return_inverse=True)[1], observed[:, tied])
        untied[s] -= (counts * (counts - 1)).sum(axis=1) / 2
    return _normalise(products, untied, shared)


def _kendall_by_sorting(values: Floats) -> Floats:
    from scipy.stats import kendalltau  # slow to import, and only long tables need it

    columns = np.ascontiguousarray(values.T)
    observed = ~np.isnan(columns)
    matrix = np.eye(len(columns))
    for s, t in zip(*np.triu_indices(len(columns), 1), strict=True):
        shared = observed[s] & observed[t]
        if shared.sum() >= MIN_SHARED_ROWS:
            tau = kendalltau(columns[s, shared], columns[t, shared], method="asymptotic").statistic
            matrix[s, t] = matrix[t, s] = np.nan_to_num(tau)
    return matrix
