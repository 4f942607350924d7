"""Curves in the data's units, and their words."""

import re

import numpy as np
import pandas as pd
import pytest

import adefgm
from adefgm.explore.local import number

X, NOISE = np.random.default_rng(0).uniform(0, 100, 2000), np.random.default_rng(1).normal(size=2000)


@pytest.mark.parametrize(
    ("y", "shape", "before", "place"),
    [
        (X / 30 + NOISE, "rising", "as x goes from", 2.5),
        (NOISE - X / 30, "falling", "as x goes from", 2.5),
        (np.minimum(X, 40) / 10 + NOISE, "rising, levelling off", "levelling off beyond", 37),
        (np.maximum(X, 60) / 10 + NOISE, "flat, then rising", "mostly beyond", 63),
        (3 * np.tanh((X - 50) / 8) + NOISE, "rising in a step", r"mostly between [\d.]+ and", 59),
        ((X - 60) ** 2 / 600 + NOISE, "U-shaped", "lowest near", 60),
        (NOISE - (X - 40) ** 2 / 600, "peaked", "highest near", 40),
        (2 * np.sin(X * np.pi / 50) + NOISE, "wavy", "highest near", 25),
        (np.exp(X / 80) * NOISE, "wider spread", "wide where x is", 97.5),
    ],
)
def test_each_shape_is_named_and_placed(y, shape, before, place):
    network = adefgm.fit(pd.DataFrame({"x": X, "y": y}))
    (link,) = network.outcome("y").links.itertuples()
    assert link.shape == shape
    assert float(re.search(before + r" ([\d.]*\d)", link.words)[1]) == pytest.approx(place, abs=8)
    assert network.link("x", "y").sentence == link.words


def test_effects_that_multiply_are_followed_in_the_outcomes_units():
    x, other, noise = np.random.default_rng(2).normal(size=(3, 4000))
    table = pd.DataFrame({"x": x, "other": other, "y": 1000 * np.exp((x + other + noise) / 2)})
    curve = adefgm.fit(table, target="y").outcome().curves["x"]
    np.testing.assert_allclose(curve.mean, 1000 * np.exp(curve.x / 2 + 1 / 4), rtol=0.08)


def test_opening_a_link_or_a_node_does_not_fit_the_whole_model():
    network = adefgm.fit(pd.DataFrame({"x": X, "y": X / 30 + NOISE}))
    network.link("x", "y"), network.node("y"), network.outcome("y"), network.nodes()
    assert "model" not in vars(network.deferred)


@pytest.mark.parametrize(
    ("value", "span", "text"),
    [
        (181234.5, 60000, "181,200"),
        (2008, 58, "2008"),
        (-0.00004, 1, "0"),
        (0.01234, 0.05, "0.0123"),
        (3e20, 1e20, "3e+20"),
    ],
)
def test_numbers_have_the_digits_that_their_range_needs(value, span, text):
    assert number(value, span) == text
