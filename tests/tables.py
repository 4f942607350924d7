"""Small tables with known graphs, made without the package's own simulator."""

import numpy as np
import pandas as pd

from adefgm.metrics import score_graph
from adefgm.table.rows import Rows


def chain(n, p, seed=0, link=lambda parent, noise: 0.6 * parent + 0.8 * noise):
    """Each column is a function of the standardised one before it, so the graph is a chain."""
    values = np.random.default_rng(seed).normal(size=(n, p))
    for column in range(1, p):
        parent = values[:, column - 1]
        values[:, column] = link((parent - parent.mean()) / parent.std(), values[:, column])
    return values


def chain_graph(p):
    return np.eye(p, k=1, dtype=bool) | np.eye(p, k=-1, dtype=bool)


def u_shaped(parent, noise):
    return np.tanh(parent) ** 2 + 0.15 * noise


def spread(parent, noise):
    return np.exp(np.tanh(parent)) * noise


def f_score(network, truth):
    return score_graph(network.adjacency, truth).f_score


def as_rows(values):
    return Rows.of(pd.DataFrame(values).rename(columns=str))
