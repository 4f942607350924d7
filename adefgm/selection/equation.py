"""One variable regressed on the past, with a test of each candidate arrow into it.

The level's regression holds fixed the arrows that are in it, and whichever other terms BIC chooses: the
variable's own lags, the components' lags, the calendar, and other variables' surprises in the same row. The
spread's regression predicts the size of the surprise. Both are kept as swept Gram matrices (Goodnight, 1979).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adefgm.arrays import Floats, Ints
from adefgm.background.serial import serial_inflation
from adefgm.constants import CURVE_PRICE, OUTLYING, TERM_PRICE
from adefgm.table.rows import Rows
from adefgm.table.timeline import within_subjects

DEPENDENT = 1e-6
"""A term with less than this share of its variance left is a sum of those in the regression."""


class Shape(NamedTuple):
    """How many of its source's features an arrow uses, for the target's level and for its spread."""

    level: int
    spread: int


@dataclass(frozen=True, eq=False)
class Regressors:
    """`series` has the `n_plain` terms that BIC chooses, the same row's surprises, and then the arrows'."""

    series: Floats
    prices: Floats
    """Of the plain terms and the surprises, as chi-squares."""
    n_plain: int
    n_first: int
    """So many of the last plain terms choose before the rest, which could only stand in for them."""
    ridges: Floats
    blocks: Ints
    """Candidates x width: each one's rows of `series`, and -1 where it has no such feature."""
    of_order: Floats
    """Candidates x width x orders: 1 where that feature has that order."""
    overlap: Floats
    """Surprises x candidates: the share of a candidate's variance that the surprise is already free of."""
    caution: Floats
    """A factor on the variance of each candidate's scores."""


class Equation:
    def __init__(
        self,
        responses: Floats,
        terms: Regressors,
        volatility: Floats | None,
        rows: Rows,
        shapes: dict[int, Shape],
    ) -> None:
        """`volatility` holds the series that explain the surprise's size; None leaves the spread untested."""
        self.terms, self.rows, self.shapes, subjects = terms, rows, shapes, rows.subjects
        series = _centred(np.vstack([terms.series, responses]), subjects)
        self.spreads = np.sqrt(np.square(series).mean(axis=1)).clip(1e-9)
        self.series, m = series / self.spreads[:, None], len(terms.series)
        self.gram = self.series @ self.series.T / len(rows)
        self.gram[np.arange(m), np.arange(m)] += terms.ridges + DEPENDENT**2
        self.own = np.arange(m, len(series))
        self.n_free = len(rows) - (1 if subjects is None else subjects.max() + 1)
        self.held = np.zeros(len(terms.prices), bool)
        self.squares = np.square(self.series[:m])
        self.serial: Floats = np.empty(0)
        ones, first = np.ones(len(self.held)), terms.n_plain - terms.n_first
        self._choose_terms(self.gram.copy(), terms.n_plain, ones, first)
        self.volatility = None
        if volatility is not None:
            values, vectors = np.linalg.eigh((calm := _centred(volatility, subjects)) @ calm.T)
            kept = values > DEPENDENT * values[-1]
            self.volatility = (vectors[:, kept] / np.sqrt(values[kept])).T @ calm
            explained = self.series[:m] @ self.volatility.T
            self.spread_gram = self.gram[:m, :m] - explained @ explained.T / len(rows)
        self.test()

    def features(self, spread: bool = False) -> dict[int, Ints]:
        """The rows that each arrow has in the level's regression, or in the spread's."""
        blocks = {number: self.terms.blocks[number, : shape[spread]] for number, shape in self.shapes.items()}
        return {number: block[block >= 0] for number, block in blocks.items()}

    @property
    def past(self) -> Ints:
        """All the rows that predict the level from the past."""
        return np.concatenate([np.flatnonzero(self.held[: self.terms.n_plain]), *self.features().values()])

    def slopes(self) -> Floats:
        """`past` x responses, for the standardised series."""
        return np.linalg.solve(
            self.gram[np.ix_(self.past, self.past)], self.gram[np.ix_(self.past, self.own)]
        )

    def respond(self, response: Floats) -> None:
        """Take this in place of the one response, and fit the same terms to it."""
        self.series[-1] = _centred(response[None], self.rows.subjects)[0] / self.spreads[-1]
        self.gram[-1] = self.gram[:, -1] = self.series @ self.series[-1] / len(self.rows)
        self.surprise = self.series[self.own] - self.slopes().T @ self.series[self.past]

    def test(self) -> None:
        """Renew `z`, candidates x width x (level, spread), and `z_without[a]`, which lacks arrow a."""
        level = self.gram.copy()
        for k in self.past:
            _sweep(level, k)
        self.held[self.terms.n_plain :] = False
        self._choose_terms(level, self.terms.n_plain, np.ones(len(self.held)))
        self.surprise = self.series[self.own] - self.slopes().T @ self.series[self.past]
        white = self.surprise / self.surprise.std(axis=1, keepdims=True).clip(1e-9)
        sizes = np.abs(white[:1] / np.abs(white[0]).mean().clip(1e-9)).clip(max=OUTLYING)
        sizes = _centred(sizes, self.rows.subjects)
        if self.volatility is not None:
            sizes -= sizes @ self.volatility.T @ self.volatility
        self.sizes = sizes = sizes / sizes.std().clip(1e-9)
        self.inflation = self._inflation(white, sizes)
        self._choose_terms(level, self.terms.n_plain, self.inflation[0])
        self.surprise = self.series[self.own] - self.slopes().T @ self.series[self.past]
        self.chi_squares = self._chi_squares(level, len(self.held)) / self.inflation[0, : len(self.held)]

        # The same row's surprises take noise out, but not along their own regressors.
        before = level[-1, -1]
        self._choose_terms(level, len(self.held), np.ones(len(self.held)), first=self.terms.n_plain)
        overlap = self.terms.overlap[self.held[self.terms.n_plain :]].max(axis=0, initial=0)
        ratio = before / max(level[-1, -1], 1e-12)
        # Between near twins, a lead over either is one over their difference. So at most half is taken out.
        noise = np.maximum(1 + overlap * (ratio - 1), ratio / 2)
        z, without = self._statistics(
            level, self.features(), self.inflation[0, self.terms.blocks] * noise[:, None]
        )
        spread_z, spread_without = np.zeros_like(z), dict.fromkeys(without, np.zeros_like(z))
        if self.volatility is not None:
            cross = self.series[: len(self.spread_gram)] @ sizes.T / len(self.rows)
            spread = np.block([[self.spread_gram, cross], [cross.T, np.ones((1, 1))]])
            for k in np.concatenate([np.empty(0, int), *self.features(spread=True).values()]):
                _sweep(spread, k)
            inflation = self.inflation[1, self.terms.blocks] / max(
                1 - len(self.volatility) / self.n_free, 0.1
            )
            spread_z, spread_without = self._statistics(spread, self.features(spread=True), inflation)
        self.z = np.stack([z, spread_z], axis=2)
        self.z_without = {a: np.stack([without[a], spread_without[a]], axis=2) for a in without}

    def by_order(self, z: Floats) -> Floats:
        """Candidates x orders², as `Prior` takes them: the source's order, then level or spread."""
        of_order = self.terms.of_order
        roots = np.copysign(np.sqrt(of_order.mT @ z**2), of_order.mT @ z)
        return np.pad(roots, ((0, 0), (0, 0), (0, of_order.shape[2] - 2))).reshape(len(z), -1)

    def shape_of(self, candidate: int) -> Shape:
        """The features that bring more than their price. A level that is no more than a line pays less."""
        z, orders = self.z[candidate], self.terms.of_order[candidate]
        real = self.terms.blocks[candidate] >= 0
        gains = np.cumsum((z**2 - TERM_PRICE * np.array([len(self.own), 1])) * real[:, None], axis=0)
        straight = int(np.count_nonzero(orders[:, 0])) or 1
        gains[straight:, 0] -= CURVE_PRICE
        gains[:, 1] -= 2 * CURVE_PRICE
        gains[: straight - 1] = -np.inf  # a category's indicators go together
        best = gains.max(axis=0)
        return Shape(*((gains.argmax(axis=0) + 1) * ((best > CURVE_PRICE) | (best == best.max()))).tolist())

    def _inflation(self, white: Floats, sizes: Floats) -> Floats:
        """2 x terms: how much more each score varies than for independent rows, in level and in spread."""
        m, n = self.squares.shape
        fourth = np.vstack([np.square(white).mean(axis=0), np.square(sizes)]) @ self.squares.T / n
        if not len(self.serial):
            series = np.vstack([white[:1], sizes, self.series[:m]]).astype(np.float32)
            self.serial = np.asarray(serial_inflation(series, self.rows, lambda a: a[:2] @ a[2:].T)).reshape(
                2, -1
            )
        # The statistics count only the rows that the subjects' levels leave free. Correcting the bias of
        # short series then magnifies their errors by about the same ratio.
        return np.asarray(
            (fourth - 1.5 * (8 / n) ** 0.5).clip(1)
            * (self.serial * self.n_free / n).clip((n / self.n_free) ** 2)
        )

    def _chi_squares(self, swept: Floats, count: int) -> Floats:
        """For adding each of the first terms, or for keeping it."""
        pivots, scores = np.diagonal(swept)[:count], swept[:count, self.own]
        shares = (
            np.square(scores) / (np.abs(pivots)[:, None] + 1e-300) / np.diagonal(swept)[self.own].clip(1e-12)
        )
        gains = np.where(pivots[:, None] < 0, np.log1p(shares), -np.log1p(-shares.clip(max=1 - 1e-12)))
        return np.asarray(self.n_free * gains.mean(axis=1) * ((pivots < 0) | (pivots > DEPENDENT)))

    def _choose_terms(self, swept: Floats, count: int, inflation: Floats, first: int = 0) -> None:
        """Stepwise, among the terms from `first` up to `count`."""
        for _ in range(2 * (count - first)):
            gains = self._chi_squares(swept, count) / inflation[:count] - self.terms.prices[:count]
            gains = np.where(self.held[:count], -gains, gains * (5 * self.held.sum() < self.n_free))[first:]
            if gains.max() <= 1e-6:
                return
            k = first + int(gains.argmax())
            _sweep(swept, k)
            self.held[k] ^= True

    def _statistics(
        self, swept: Floats, arrows: dict[int, Ints], inflation: Floats
    ) -> tuple[Floats, dict[int, Floats]]:
        inflation = inflation * self.terms.caution[:, None]
        z, without = self._z(swept, inflation), {}
        for number, block in arrows.items():
            fewer = swept.copy()
            for k in block:
                _sweep(fewer, k)
            without[number] = self._z(fewer, inflation)
        for number in arrows:
            z[number] = without[number][number]
        return z, without

    def _z(self, swept: Floats, inflation: Floats) -> Floats:
        """Candidates x width: each feature given those before it, in standard errors."""
        blocks, own = self.terms.blocks, slice(len(self.terms.series), None)
        free = (blocks >= 0) & (np.diagonal(swept)[blocks] > DEPENDENT)
        spreads = swept[blocks[:, :, None], blocks[:, None]] * (free[:, :, None] & free[:, None])
        roots = np.linalg.cholesky(spreads + DEPENDENT / 10 * np.eye(blocks.shape[1]))
        left = swept[own, own] + DEPENDENT**2 * np.eye(len(swept[own]))
        scores = swept[blocks, own] * free[:, :, None] @ np.linalg.inv(np.linalg.cholesky(left)).T
        scores = np.linalg.solve(roots, scores) * (np.diagonal(roots, 0, 1, 2) ** 2 > DEPENDENT)[:, :, None]
        n = self.n_free - np.count_nonzero(np.diagonal(swept) < 0)
        squares = -n * np.log1p(-np.square(scores).clip(max=1 - 1e-12)).sum(axis=2)
        return np.copysign(np.sqrt(squares.clip(0) / inflation), scores[:, :, 0])


def _centred(series: Floats, subjects: Ints | None) -> Floats:
    series = series.astype(float)
    return (
        series - series.mean(axis=1, keepdims=True)
        if subjects is None
        else within_subjects(series.T, subjects).T
    )


def _sweep(gram: Floats, k: int) -> None:
    """Put term k into the regression, or take it out if it is in. Its diagonal entry is negative while in."""
    pivot, row = gram[k, k], gram[k].copy()
    gram -= np.outer(row / pivot, row)
    gram[k] = gram[:, k] = row / abs(pivot)
    gram[k, k] = -1 / pivot
