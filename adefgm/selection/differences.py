"""Tests of whether each pair's partial correlation differs between two samples.

A difference is a sum of scores, one for each block of rows. Where nothing differs, each score is as likely
to be negative as positive, so flipping their signs gives the null distribution without fitting again.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr

from adefgm.additive.conditional_loss import partial_out
from adefgm.arrays import Bools, Floats, Ints
from adefgm.bases import Basis
from adefgm.bases.encoding import Encoding, encode
from adefgm.table.checking import MIN_ROWS
from adefgm.table.rows import Rows
from adefgm.table.timeline import within_subjects

VISIBLE = 3.0
"""A link's curved term is compared if it is this many standard errors from zero in both samples together."""
DIFFUSE_SHARE = 0.2
"""The share of the error rate that is spent on small changes in many links, and not on single pairs."""
SPENT = 0.75
"""The share of the error rate that is used. The rest covers the approximations, rougher on real tables."""
N_FLIPS = 4999
FEWEST_BLOCKS, MAX_BLOCKS = 8, 400
CHUNK = 1 << 18


class Side(NamedTuple):
    """One sample's series of residuals."""

    residuals: Floats
    """Series x rows, with NaN in a row that lacks any of the regression's columns."""
    freedom: Floats
    """For each series, the share of its rows that the regression has not used up."""
    blocks: sparse.csr_array
    """Rows x blocks of zeros and ones."""


def pair_differences(
    samples: list[Rows], graph: Bools, basis: Basis, seed: int
) -> tuple[pd.DataFrame, float]:
    """Every pair's most changed term with its corrected p-value, and the p-value of the whole network.

    `graph` is that of both samples together, and so says nothing of their differences. It tells what to hold
    fixed for each pair. A term is a product of two features: a line, a curve or a category's indicator each.
    """
    features, nominal, links = _features(samples, basis), samples[0].nominal, np.argwhere(np.triu(graph))
    p, d, _ = features[0].shape
    plain, used = _compared_terms(features, nominal, links, basis)
    needs = np.zeros((p, p, d), bool)  # the features of t on which s depends
    needs[links[:, 0], links[:, 1]], needs[links[:, 1], links[:, 0]] = used.any(axis=1), used.any(axis=2)

    # A series is one feature's residuals. First come each variable's d features given its neighbours, and
    # then each link's 2 d features given the other neighbours of both ends.
    regressions = [(np.array([s]), needs[s]) for s in range(p)]
    regressions += [(pair, needs[pair].any(axis=0) & ~np.isin(np.arange(p), pair)[:, None]) for pair in links]
    sides = [_side(own, rows, regressions) for own, rows in zip(features, samples, strict=True)]

    # Each term has two `ends` and two `series`. The links' terms come first, then those of unlinked pairs.
    link, *numbers = used.nonzero()
    apart = np.flatnonzero(plain)[np.column_stack(np.triu_indices(plain.sum(), 1))]
    apart = apart[~(graph | np.eye(p, dtype=bool))[*(apart // d).T]]
    ends = np.vstack([links[link], apart // d])
    series = np.vstack([(p + 2 * link[:, None] + [0, 1]) * d + np.column_stack(numbers), apart])

    step, results, link_scores = max(1, CHUNK // sum(map(len, samples))), [], []
    for first in range(0, len(series), step):
        before, after, scores, z = _scores(sides, series[first : first + step])
        results.append([before, after, z, _flip_tail(scores, np.abs(z))])
        link_scores.append(scores[: max(len(link) - first, 0)].copy())
    before, after, z, tail = np.concatenate(results, axis=1)

    # Of the error rate for single pairs, the links get half in equal parts, and all other pairs get half.
    linked = np.arange(len(series)) < len(link)
    n_tests = np.append(used.sum(axis=(1, 2))[link] * len(links), np.full(len(apart), len(apart)))
    share = (0.5 if len(link) and len(apart) else 1) * (1 - DIFFUSE_SHARE * linked.any())
    p_values = _corrected(tail, n_tests / share)
    kinds = np.select([nominal[ends].any(axis=1), (series % d).any(axis=1)], ["category", "curve"], "line")
    source, target = np.array(samples[0].names)[ends.T]
    terms = pd.DataFrame({"source": source, "target": target, "first": before, "second": after})
    terms = terms.assign(term=kinds, linked=linked, p_value=p_values).iloc[np.lexsort((-np.abs(z), p_values))]
    p_value = p_values.min()
    if len(link):  # Small changes in many links add up in the sum of their squared statistics.
        scores = np.vstack(link_scores)
        flips = np.random.default_rng(seed).choice(np.array([-1, 1], np.float32), (scores.shape[1], N_FLIPS))
        beyond = np.sum(np.square(scores @ flips).sum(axis=0) >= np.square(z[linked]).sum())
        p_value = min(p_value, _corrected((1 + beyond) / (1 + N_FLIPS), 1 / DIFFUSE_SHARE))
    return terms.drop_duplicates(["source", "target"], ignore_index=True), float(p_value)


def _compared_terms(features: list[Floats], nominal: Bools, links: Ints, basis: Basis) -> tuple[Bools, Bools]:
    """The p x d features that are compared for every pair, and the links x d x d terms compared for links.

    The first are lines and indicators. A link adds each curved term that is clear in both samples together.
    """
    both, (source, target) = np.nan_to_num(np.concatenate(features, axis=2)), links.T
    _, d, n = both.shape
    varies = np.array([np.nan_to_num(own).any(axis=2) for own in features]).min(axis=0)
    plain = varies & nominal[:, None] | (np.arange(d) == 0)
    in_basis = np.pad(basis.pair_terms.any(axis=0), (0, d - basis.pair_terms.shape[1]))
    clear = np.abs([both[s] @ both[t].T for s, t in links]).reshape(-1, d, d) > VISIBLE * n**0.5
    clear &= in_basis | nominal[links].max(axis=1)[:, None, None]
    clear &= varies[source, :, None] & varies[target, None]
    return plain, clear | plain[source, :, None] & plain[target, None]


def _features(samples: list[Rows], basis: Basis) -> list[Floats]:
    """Each sample's p x d x n features, NaN where missing. Ranks are its own, but the levels are shared."""
    both, found = replace(samples[0], values=np.vstack([rows.values for rows in samples])), []
    shared = encode(basis, both, for_tests=True)
    ordered = np.flatnonzero(~both.nominal)
    width = max(basis.pair_terms.shape[1], shared.orders.max(initial=0) + 1)
    for rows in samples:
        features = _by_order(shared, rows.values, width)
        if len(ordered):
            own = rows.select(ordered)
            features[ordered] = _by_order(encode(basis, own, for_tests=True), own.values, width)
        flat = features.reshape(-1, len(rows))
        features = within_subjects(flat.T, rows.subjects).T.reshape(features.shape)
        if rows.covariates is not None:
            features = partial_out(features, rows.covariates)
        found.append(np.where(np.isnan(rows.values.T)[:, None], np.nan, features))
    return found


def _by_order(encoding: Encoding, values: Floats, width: int) -> Floats:
    """p x width x n, so that a feature keeps its place in a sample too coarse for an earlier one."""
    features = np.zeros((values.shape[1], width, len(values)))
    features[encoding.layout.pair.owners, encoding.orders] = encoding.pair_matrix(values, float)
    return features


def _side(features: Floats, rows: Rows, regressions: list[tuple[Ints, Bools]]) -> Side:
    """Only complete rows count: a gap filled with a mean would let dependence leak past its column."""
    (p, d, n), series, freedom = features.shape, [], []
    n_fitted = 1 + (0 if rows.covariates is None else rows.covariates.shape[1])
    for variables, given in regressions:
        own, others = features[variables].reshape(-1, n), features[given]
        seen = ~np.isnan(own.sum(axis=0) + others.sum(axis=0))
        left, free = np.full(own.shape, np.nan, np.float32), seen.sum() - len(others) - n_fitted
        if free >= MIN_ROWS:
            design = np.vstack([others[:, seen], np.ones(seen.sum())])
            slopes = np.linalg.solve(design @ design.T + 1e-4 * np.eye(len(design)), design @ own[:, seen].T)
            left[:, seen] = own[:, seen] - slopes.T @ design
        series.append(left)
        freedom += [max(free, 1) / max(seen.sum(), 1)] * len(own)
    residuals = np.vstack(series)
    if (subjects := rows.subjects) is not None and subjects.max() + 1 >= FEWEST_BLOCKS:
        numbers = subjects % MAX_BLOCKS
    elif rows.in_time or rows.alike:
        numbers = _block_numbers(np.nan_to_num(residuals[: p * d]))
    else:
        numbers = np.arange(n) % MAX_BLOCKS
    blocks = sparse.csr_array((np.ones(n, np.float32), (np.arange(n), numbers)))
    return Side(residuals, np.array(freedom), blocks)


def _block_numbers(series: Floats) -> Ints:
    """Each row's block. Blocks are runs of rows, longer than the autocorrelation left in the series."""
    n, sizes = series.shape[1], np.vecdot(series, series).clip(1e-9)
    lags = range(1, min(n // 4, 20) + 1)
    memory = np.sum([(np.vecdot(series[:, h:], series[:, :-h]) / sizes) ** 2 - 1 / n for h in lags], axis=0)
    length = max(n ** (1 / 3) / 2, 10 * np.sort(memory)[-2])  # a product has memory only if both sides do
    return np.arange(n) * int(np.clip(n / length, FEWEST_BLOCKS, MAX_BLOCKS)) // n


def _corrected(p_values: Floats, n_tests: Floats | float) -> Floats:
    """Šidák's correction."""
    return -np.expm1(n_tests / SPENT * np.log1p(-np.minimum(p_values, 1 - 1e-16)))


def _scores(sides: list[Side], series: Ints) -> tuple[Floats, ...]:
    """Each term's correlation in both samples, its blocks' scores scaled to norm 1, and its z statistic.

    For residuals x and y of norm 1 and the pooled correlation r, a row's score is x y - r (x² + y²) / 2.
    """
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
    scores = [(products[g] - shared * squares[g]) @ side.blocks for g, side in enumerate(sides)]
    freedom = np.array([side.freedom[series].min(axis=1) for side in sides])
    variances = np.array([np.vecdot(own, own) for own in scores])
    # A sample that happens to lack the rare rows of a term would otherwise look certain of it.
    pooled = np.average(variances * n / freedom, axis=0, weights=n) * (1 / n).sum(axis=0)
    error = np.sqrt(np.maximum((variances / freedom).sum(axis=0), pooled) + 1e-8)
    z = (correlations[1] - correlations[0]) / error
    unit = np.hstack([-scores[0], scores[1]]) / np.sqrt(variances.sum(axis=0) + 1e-12)[:, None]
    known = n.min(axis=0) >= MIN_ROWS
    return *np.where(n < MIN_ROWS, np.nan, correlations), unit * known[:, None], z * known


def _flip_tail(scores: Floats, z: Floats) -> Floats:
    """The chance that scores with random signs sum to ±z or beyond, by the saddlepoint approximation.

    It is much smaller than the normal tail when a few blocks dominate, and reaches where no sampling would.
    """
    tail, far = 2 * ndtr(-z), z > 2
    sizes, z = np.abs(scores[far]).astype(float), z[far]
    tilt = z.copy()
    for _ in range(8):  # Newton steps to the exponential tilt under which the mean sum is z
        means = np.tanh(tilt[:, None] * sizes)
        curvature = np.vecdot(sizes**2, 1 - means**2) + 1e-9
        tilt += ((z - np.vecdot(sizes, means)) / curvature).clip(0, tilt)
    tilted = tilt[:, None] * sizes
    root = np.sqrt(2 * (tilt * z - (np.logaddexp(tilted, -tilted) - np.log(2)).sum(axis=1)))
    saddlepoint = ndtr(-root - np.log(tilt * curvature**0.5 / root) / root)  # Barndorff-Nielsen's form
    tail[far] = 2 * np.minimum(saddlepoint, np.exp(-(root**2) / 2))  # never above Chernoff's bound
    return tail
