"""The classic exponential family models: one product x * y for each pair."""

from dataclasses import dataclass

import numpy as np

from adefgm.arrays import Floats
from adefgm.bases.axes import Axis, linear_axis, normal_axis
from adefgm.bases.basis import Basis, all_products, check_sizes

LONG_TAILS = 4.0
"""Kurtosis; the normal distribution has 3."""


@dataclass(frozen=True)
class Product(Basis):
    """The pair term x y, with the powers of x up to `node_degree` as node terms.

    Columns are standardised, except that two-valued ones keep a step of 1. That gives the Gaussian
    model on continuous columns and the Ising model on 0/1 columns.
    """

    node_degree: int = 2

    summary = "The plain product of two values: the Gaussian model, or the Ising model on yes/no columns."

    def __post_init__(self) -> None:
        check_sizes(node_degree=self.node_degree)

    def axis(self, column: Floats) -> Axis:
        span = float(np.ptp(column)) or 1.0
        scaled = (column - column.min()) / span
        unit = span if np.isin(scaled, (0, 1)).all() else span * scaled.std()
        return linear_axis(column, column.min() + span * scaled.mean(), unit, margin=0.75)

    def features(self, position: Floats) -> Floats:
        return position[..., None] ** np.arange(1, self.node_degree + 1)

    @property
    def pair_terms(self) -> Floats:
        return all_products(1)

    @property
    def n_quadrature_nodes(self) -> int:
        return 24


@dataclass(frozen=True)
class TamedProduct(Product):
    """`Product`, with normal scores for long-tailed columns, where a few rows would decide any test."""

    def axis(self, column: Floats) -> Axis:
        plain = super().axis(column)
        positions = plain.position(column)
        long_tailed = np.mean(positions**4) > LONG_TAILS * np.mean(positions**2) ** 2
        return normal_axis(column) if long_tailed else plain
