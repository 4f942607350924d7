"""Tests of whether each pair's partial correlation differs between two samples.

A difference is a sum of scores, one for each block of rows. Where nothing differs, each score is as likely
to be negative as positive, so flipping their signs gives the null distribution without fitting again.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr

from adefgm.additive.conditional_loss import paired_means, partial_out
from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases import Basis
from adefgm.bases.encoding import encode
from adefgm.table.checking import MIN_ROWS
from adefgm.table.rows import Rows

VISIBLE = 3.0
"""A link's curved term is compared if it is this many standard errors from zero in both samples together."""
DIFFUSE_SHARE = 0.2
"""The share of the error rate that is spent on small changes in many links, and not on single pairs."""
N_FLIPS = 4999
MAX_BLOCKS = 400
CHUNK = 1 << 18


@dataclass(frozen=True, eq=False)
class Sample:
    """One sample's features, variables x features x rows, with NaN for a missing cell."""

    features: Floats
    n_fitted: int
    """The terms that were already regressed out."""
    timed: bool

    def residuals(self, variables: Ints, given: Bools) -> tuple[Floats, float]:
        """Features of `variables` less their regression on the `given` ones, and the share of freedom left.

        Only complete rows count: a gap filled with a mean would let dependence leak past its column.
        """
        own, others = self.features[variables].reshape(-1, self.features.shape[2]), self.features[given]
        seen = ~np.isnan(own.sum(axis=0) + others.sum(axis=0))
        left, free = np.full_like(own, np.nan), seen.sum() - len(others) - self.n_fitted - 1
        if free >= MIN_ROWS:
            design = np.vstack([others[:, seen], np.ones(seen.sum())])
            slopes = np.linalg.solve(design @ design.T + 1e-4 * np.eye(len(design)), design @ own[:, seen].T)
            left[:, seen] = own[:, seen] - slopes.T @ design
        return left, max(free, 1) / max(seen.sum(), 1)

    def blocks(self, residuals: Floats) -> Floats:
        """Rows x blocks of zeros and ones. In time, blocks are long enough to outlast the memory left."""
        n = residuals.shape[1]
        numbers = np.arange(n) % MAX_BLOCKS
        if self.timed:
            series, lags = np.nan_to_num(residuals), range(1, min(n // 4, 20) + 1)
            sizes = np.vecdot(series, series).clip(1e-9)
            memory = sum((np.vecdot(series[:, h:], series[:, :-h]) / sizes) ** 2 - 1 / n for h in lags)
            length = max(n ** (1 / 3) / 2, 10 * np.sort(memory)[-2])  # a product has memory if both sides do
            numbers = np.arange(n) * int(np.clip(n / length, 8, MAX_BLOCKS)) // n
        return sparse.csr_array((np.ones(n, np.float32), (np.arange(n), numbers)))


def pair_differences(
    rows: Rows, parts: list[tuple[slice, Floats | None, int]], graph: Bools, basis: Basis, seed: int
) -> tuple[pd.DataFrame, float]:
    """Every pair's most changed term with its corrected p-value, and the p-value of the whole network.

    `parts` holds each sample's rows, its covariates and its number of factors. `graph` is that of all the
    rows together, and so says nothing of their differences. It tells what to hold fixed for each pair.
    """
    encoding = encode(basis, rows, for_tests=True)
    d, p = encoding.terms.shape[1], len(graph)
    features = encoding.features(rows.values, float, d)
    live = features.std(axis=2) > 1e-6
    plain = live & (rows.nominal[:, None] | (np.arange(d) == 0))
    links = np.argwhere(np.triu(graph))
    strong = np.abs(paired_means(features, features, *links.T)) > VISIBLE / len(rows) ** 0.5
    products = np.zeros((d, d), bool)
    width = basis.pair_terms.shape[1]
    products[:width, :width] = basis.pair_terms.any(axis=0)
    with_category = rows.nominal[links].any(axis=1)[:, None, None]
    used = strong & (products | with_category) | plain[links[:, 0], :, None] & plain[links[:, 1], None]
    needs = np.zeros((p, p, d), bool)  # the features of t on which s depends
    needs[links[:, 0], links[:, 1]], needs[links[:, 1], links[:, 0]] = used.any(axis=1), used.any(axis=2)

    # A term is two series of residuals: each variable's own first, and then a set for each link.
    link, left, right = used.nonzero()
    s, t = np.flatnonzero(plain)[np.array(np.triu_indices(plain.sum(), 1))]
    apart = (s // d != t // d) & ~graph[s // d, t // d]
    ends = np.vstack([links[link], np.column_stack([s, t])[apart] // d])
    series = np.vstack(
        [
            (p + 2 * link[:, None] + [0, 1]) * d + np.column_stack([left, right]),
            np.column_stack([s, t])[apart],
        ]
    )
    regressions = [(np.array([s]), needs[s]) for s in range(p)]
    regressions += [(pair, needs[pair].any(axis=0) & ~np.isin(np.arange(p), pair)[:, None]) for pair in links]
    sides = []
    for some, covariates, n_factors in parts:
        own = features[:, :, some] if covariates is None else partial_out(features[:, :, some], covariates)
        n_fitted = n_factors + (0 if covariates is None else covariates.shape[1])
        sample = Sample(np.where(np.isnan(rows.values[some].T)[:, None], np.nan, own), n_fitted, rows.timed)
        found, shares = zip(*(sample.residuals(*regression) for regression in regressions), strict=True)
        residuals = np.vstack(found, dtype=np.float32)
        freedom = np.repeat(shares, [len(one) for one in found])
        sides.append((residuals, freedom, sample.blocks(residuals[: p * d])))

    step, results, link_scores = max(1, CHUNK // len(rows)), [], []
    for first in range(0, len(series), step):
        before, after, scores, z = _scores(sides, series[first : first + step])
        results.append([before, after, z, _flip_tail(scores, np.abs(z))])
        link_scores.append(scores[: max(len(link) - first, 0)].copy())
    before, after, z, tail = np.concatenate(results, axis=1)

    # Half of the error rate goes to the links, each with an equal part, and half to all the other pairs.
    linked = np.arange(len(series)) < len(link)
    tests = np.append(used.sum(axis=(1, 2))[link] * len(links), np.full(apart.sum(), apart.sum()))
    tests = tests * (2 if linked.any() and apart.any() else 1) / (1 - DIFFUSE_SHARE * linked.any())
    terms = pd.DataFrame({"source": ends[:, 0], "target": ends[:, 1], "first": before, "second": after})
    curved = np.append(left + right > 0, np.zeros(apart.sum(), bool))
    terms["term"] = np.where(rows.nominal[ends].any(axis=1), "category", np.where(curved, "curve", "line"))
    terms = terms.assign(linked=linked, p_value=_corrected(tail, tests)).iloc[
        np.lexsort((-np.abs(z), _corrected(tail, tests)))
    ]
    p_value = terms["p_value"].min()
    if len(link):
        scores = np.vstack(link_scores)
        flips = np.random.default_rng(seed).choice(np.float32([-1, 1]), (scores.shape[1], N_FLIPS))
        beyond = np.sum(np.square(scores @ flips).sum(axis=0) >= np.square(z[linked]).sum())
        p_value = min(p_value, _corrected((1 + beyond) / (1 + N_FLIPS), 1 / DIFFUSE_SHARE))
    return terms.drop_duplicates(["source", "target"], ignore_index=True), float(p_value)


def _corrected(p_values: Floats, n_tests: Floats | float) -> Floats:
    """Šidák's correction."""
    return -np.expm1(n_tests * np.log1p(-np.minimum(p_values, 1 - 1e-16)))


def _scores(sides: list[tuple[Floats, Floats, Floats]], series: Ints) -> tuple[Floats, ...]:
    """Each term's two correlations, its blocks' scores at length 1, and its standardised difference."""
    products, squares, counts = [], [], []
    for residuals, _, _ in sides:
        x, y = residuals[series[:, 0]], residuals[series[:, 1]]
        gaps = np.isnan(x + y)
        x[gaps] = y[gaps] = 0
        for one in (x, y):
            one /= np.sqrt(np.vecdot(one, one) + 1e-3)[:, None]
        products.append(x * y)
        squares.append((x * x + y * y) / 2)
        counts.append(x.shape[1] - gaps.sum(axis=1))
    n = np.array(counts, np.float32).clip(1)
    correlations = np.array([product.sum(axis=1) for product in products])
    shared = np.average(correlations, axis=0, weights=n)[:, None]
    scores = [(products[g] - shared * squares[g]) @ side[2] for g, side in enumerate(sides)]
    freedom = np.array([side[1][series].min(axis=1) for side in sides])
    variances = np.array([np.vecdot(own, own) for own in scores])
    # A sample that happens to lack the rare rows of a term would otherwise look certain of it.
    pooled = np.average(variances * n / freedom, axis=0, weights=n) * (1 / n).sum(axis=0)
    z = (correlations[1] - correlations[0]) / np.sqrt(
        np.maximum((variances / freedom).sum(axis=0), pooled) + 1e-8
    )
    unseen = n < MIN_ROWS
    unit = np.hstack([-scores[0], scores[1]]) / np.sqrt(variances.sum(axis=0) + 1e-12)[:, None]
    known = ~unseen.any(axis=0)
    return *np.where(unseen, np.nan, correlations), unit * known[:, None], z * known


def _flip_tail(scores: Floats, z: Floats) -> Floats:
    """The chance that scores with random signs sum to ±z or beyond, by the saddlepoint approximation.

    It is much smaller than the normal tail when a few blocks dominate, and reaches where no sampling would.
    """
    tail, far = 2 * ndtr(-z), z > 2
    sizes, z = np.abs(scores[far]).astype(float), z[far]
    tilt = z.copy()
    for _ in range(8):
        means = np.tanh(tilt[:, None] * sizes)
        curvature = np.vecdot(sizes**2, 1 - means**2) + 1e-9
        tilt += ((z - np.vecdot(sizes, means)) / curvature).clip(0, tilt)
    tilted = tilt[:, None] * sizes
    root = np.sqrt(2 * (tilt * z - (np.logaddexp(tilted, -tilted) - np.log(2)).sum(axis=1)))
    tail[far] = 2 * np.minimum(
        ndtr(-root - np.log(tilt * curvature**0.5 / root) / root), np.exp(-(root**2) / 2)
    )
    return tail
