"""The partial maximal correlation of two blocks of features, from their Gram matrix, with a 95% interval.

Each block is regressed on the other and on further features. With each whitened by its residual covariance,
the two regressions have the cross-moments F and B, and their regressors the spreads V and W. Both estimate
the same matrix P of partial correlations, which therefore solves W P + P V = F + B'. The effect is P's
largest singular value, less what its terms gain from noise. Where both regressions hold the same features
fixed, that is the largest partial canonical correlation of least squares.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from adefgm.arrays import Bools, Floats, Ints
from adefgm.constants import CURVE_PRICE, TERM_PRICE

Z_95 = 1.96
LARGEST = 1 - 1e-9
LEAST_RIDGE = 1e-5
"""About the rounding error of a Gram matrix in single precision."""
DIRECTED = 0.5
"""A link has a direction if its straight line has this share of its effect. Likewise, both ends are curved
only if that doubles the effect, since a few rows in the tails correlate the curves of almost any link."""
UNSEEN = 0.02
"""A few smooth features only approach an end's best curve, so each may hide this share of the effect."""


@dataclass(frozen=True, eq=False)
class Side:
    """One end of a pair. Pairs that share an end should share the object, which saves work."""

    features: Ints
    """Rows of the Gram matrix, the straight line first."""
    nominal: bool
    given: Ints
    """The features of its neighbours. Those of the other end may be among them."""


@dataclass(frozen=True, eq=False)
class Effects:
    """One entry for each pair."""

    effect: Floats
    low: Floats
    high: Floats
    sign: Floats
    """That of the effect; or 0 for a link without a direction, such as a U, whose effect is positive."""
    widths: Ints
    """Pairs x 2: how many of each end's features the effect uses. A straight link uses one of each."""

    @property
    def directed(self) -> Bools:
        """Where one end clearly rises or falls with the other."""
        return (self.sign != 0) & (self.low * self.high > 0)

    def take(self, pairs: Ints | Bools) -> "Effects":
        return Effects(*(column[pairs] for column in vars(self).values()))


def partial_effects(
    gram: Floats, pairs: Sequence[tuple[Side, Side]], n_rows: float, inflation: Floats
) -> Effects:
    """`inflation` says for each pair how much more a product of its residuals varies than if independent.

    Both ends' neighbours are held fixed. Where that leaves too little of an end to tell a link from zero,
    each end is regressed on its own neighbours alone, as in the tests that found the link.
    """
    moments, found = _Moments(gram, max(0.5 / n_rows, LEAST_RIDGE)), np.zeros((6, len(pairs)))
    # Pairs of the same shape are worked out together. A constant column has no features, and no effect.
    shapes = defaultdict(list)
    for number, pair in enumerate(pairs):
        if all(len(side.features) for side in pair):
            shapes[tuple((len(side.features), side.nominal) for side in pair)].append(number)
    for ((k, _), (m, _)), members in shapes.items():
        numbers, some, swap = np.array(members), [pairs[number] for number in members], np.r_[k : k + m, :k]
        precisions, held = zip(*(moments.given_both(*pair) for pair in some), strict=True)
        both, rows = np.linalg.inv(precisions), (n_rows - np.array(held)).clip(1)
        own = _best_shape(both, both[:, swap[:, None], swap], some[0], rows, inflation[numbers])
        if unseen := [i for i in np.flatnonzero(own[1] * own[2] <= 0) if _linked(*some[i])]:
            forward = np.linalg.inv([moments.given_own(*some[i]) for i in unseen])
            back = np.linalg.inv([moments.given_own(*some[i][::-1]) for i in unseen])
            held = np.array([len(some[i][0].given) + len(some[i][1].given) - k - m for i in unseen]) / 2
            rows = (n_rows - held).clip(1)
            own[:, unseen] = _best_shape(forward, back, some[0], rows, inflation[numbers[unseen]])
        found[:, numbers] = own
    effect, low, high, sign = found[:4] + 0.0  # no -0
    return Effects(effect, low, high, sign, found[4:].T.astype(int))


def _linked(one: Side, other: Side) -> bool:
    return bool(other.features[0] in one.given and one.features[0] in other.given)


class _Moments:
    """The precision of two ends' features given further ones, from one inverse for each end."""

    def __init__(self, gram: Floats, ridge: float) -> None:
        self.gram, self.ridge = gram, ridge
        self._inverses: dict[Side, tuple[Ints, Ints, Floats]] = {}

    def given_own(self, one: Side, other: Side) -> Floats:
        """Given the first end's neighbours, of which the second is one."""
        _, places, inverse = self._of(one)
        ends = places[np.concatenate([one.features, other.features])]
        return inverse[ends[:, None], ends]

    def given_both(self, one: Side, other: Side) -> tuple[Floats, int]:
        """Given the neighbours of both, and the number of features that those have."""
        larger, smaller = (one, other) if len(one.given) >= len(other.given) else (other, one)
        known, places, inverse = self._of(larger)
        new = np.concatenate([smaller.features, smaller.given])
        new = new[places[new] < 0]
        cross = self.gram[known[:, None], new]
        slopes = inverse @ cross
        # With the new features, the inverse gains F S^-1 F', where S is what the known ones leave of them.
        ends = np.concatenate([one.features, other.features])
        at, old = places[ends], places[ends, None] >= 0
        filters = np.where(old, -slopes[at], ends[:, None] == new)
        gained = filters @ np.linalg.solve(self._block(new) - cross.T @ slopes, filters.T)
        return inverse[at[:, None], at] * (old & old.T) + gained, len(known) + len(new) - len(ends)

    def _of(self, side: Side) -> tuple[Ints, Ints, Floats]:
        """An end's features and its neighbours', the place of each among them or -1, and their precision."""
        if side not in self._inverses:
            known, places = np.concatenate([side.features, side.given]), np.full(len(self.gram), -1, np.int32)
            places[known] = np.arange(len(known))
            self._inverses[side] = known, places, np.linalg.inv(self._block(known))
        return self._inverses[side]

    def _block(self, features: Ints) -> Floats:
        return self.gram[features[:, None], features] + self.ridge * np.eye(len(features))


def _best_shape(
    forward: Floats, back: Floats, ends: tuple[Side, Side], rows: Floats, inflation: Floats
) -> Floats:
    """The fields of `Effects`, from each regression's covariance of its own features and then the other's.

    A link is straight unless curves raise its effect by more than chance.
    """
    first, second = (len(side.features) for side in ends)
    directed = not any(side.nominal for side in ends)
    best, found = np.full(len(rows), -np.inf), np.zeros((6, len(rows)))
    shapes = list(product(*map(_widths, ends)))
    for k, m in shapes:
        if directed and min(k, m) > 1 and min(k, second) != min(m, first):
            continue
        at_source, at_target = np.r_[:k, first : first + m], np.r_[:m, second : second + k]
        pooled = _pooled(forward[:, at_source[:, None], at_source], back[:, at_target[:, None], at_target], k)
        size, low, high, merit = _estimate(*pooled, rows, inflation)
        if (k, m) == shapes[0]:
            line, sign = size, np.sign(size) * directed
        else:
            merit -= CURVE_PRICE + (TERM_PRICE - 1) * (k + m - sum(shapes[0]))
            merit *= DIRECTED**2 if min(k, m) > 1 else 1
            high = np.tanh(np.arctanh(high) * (1 + UNSEEN * ((k > shapes[0][0]) + (m > shapes[0][1]))))
            sign = np.sign(line) * (np.abs(line) > DIRECTED * size) * directed
            size, low, high = np.where(sign < 0, [-size, -high, -low], [size, low, high])
        found = np.where(merit > best, np.broadcast_arrays(size, low, high, sign, k, m), found)
        best = np.maximum(best, merit)
    return found


def _widths(side: Side) -> list[int]:
    """The numbers of an end's features that are tried. A category always has all of its own."""
    width = len(side.features)
    return [width] if side.nominal else sorted({min(k, width) for k in (1, 2, 3, width)})


def _pooled(forward: Floats, back: Floats, k: int) -> tuple[Floats, Floats, Floats]:
    """P and the eigenvalues of W and V, along their eigenvectors. The first end has k features."""
    m = forward.shape[1] - k
    left, right = _residual_whitener(forward, k), _residual_whitener(back, m)
    w, left_vectors = np.linalg.eigh(left @ back[:, m:, m:] @ left.mT)
    v, right_vectors = np.linalg.eigh(right @ forward[:, k:, k:] @ right.mT)
    if k * m > 1:  # a line keeps its sign
        left, right = left_vectors.mT @ left, right_vectors.mT @ right
    scores = left @ (forward[:, :k, k:] + back[:, m:, :m]) @ right.mT
    return scores / (w[:, :, None] + v[:, None]), w, v


def _residual_whitener(covariance: Floats, k: int) -> Floats:
    """Of the first k features, given the others."""
    return np.linalg.cholesky(np.linalg.inv(covariance)[:, :k, :k]).mT


def _estimate(partial: Floats, w: Floats, v: Floats, rows: Floats, inflation: Floats) -> Floats:
    """The effect, its limits, and its chi-square. Only a single term has a sign."""
    # A term varies less than a plain correlation where the two ends have other neighbours.
    spreads = w[:, :, None] + v[:, None]
    deviations = np.sqrt(spreads + 2) / spreads
    left, values, right = np.linalg.svd(partial / deviations, full_matrices=False)
    left, right = left[:, :, 0] ** 2, right[:, 0] ** 2
    raw = (values[:, 0] * np.vecdot(left, np.matvec(deviations, right))).clip(max=LARGEST)
    # Even the residuals of a Gaussian link have a product that varies 1 + 2 effect² times as much.
    rows = rows / (inflation / (1 + 2 * raw**2)).clip(1)
    spread = (np.vecdot(left, w) + np.vecdot(right, v)) * (1 - raw**2)
    gain = ((spread + 2) / spread**2).clip(max=1)
    noise = np.subtract(partial.shape[1:], 1)[:, None] * gain / rows
    variance = (gain + (1 - gain) * raw**2) / rows
    # What noise adds to a sum of squares varies half as much as what a signal adds.
    variance *= 1 - (noise.sum(axis=0) / (raw**2 + 1e-12)).clip(max=1) / 2
    three = np.tanh(np.arctanh(raw) + np.array([[0], [-Z_95], [Z_95]]) * np.sqrt(variance))
    if partial[0].size > 1:
        three = _without_noise(three.clip(0), noise)
    else:
        three = np.where(partial[:, 0, 0] < 0, -three[[0, 2, 1]], three)
    return np.vstack([three, rows * np.log1p(three[0] ** 2 / (1 - three[0] ** 2) / gain)])


def _without_noise(raw: Floats, noise: Floats) -> Floats:
    """Noise of variance a along the rows and b along the columns turns r² into (r² + a)(r² + b) / r²."""
    a, b = noise[:, None] * (1 - raw**2)
    excess = (raw**2 - a - b).clip(0)
    return np.sqrt((excess + np.sqrt((excess**2 - 4 * a * b).clip(0))) / 2)
