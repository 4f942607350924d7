"""Arrows beside PCMCI, panels, unrelated series, and the two-day shock beside a VAR.

    python -m benchmarks.arrows [FIRST_SEED [N_SEEDS [PART ...]]]

The parts are series, panel, unrelated, calibration and shock. Needs the bench extra. Prints Markdown.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.integrate import odeint
from statsmodels.tsa.api import VAR
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

import adefgm
from adefgm.arrays import Bools
from adefgm.constants import ARROW_LAGS
from adefgm.datasets import load_stocks, load_world_indices
from adefgm.simulate import simulate
from benchmarks.graphs import score
from benchmarks.report import markdown
from benchmarks.shock import scores

Truth = tuple[pd.DataFrame, Bools, Bools | None]
"""A table, its arrows as sources x targets x lags, and the graph of its surprises if there is one."""


def as_array(arrows: pd.DataFrame, names: pd.Index) -> Bools:
    found = np.zeros((len(names), len(names), ARROW_LAGS), bool)
    arrows = arrows[arrows["source"] != arrows["target"]]
    found[names.get_indexer(arrows["source"]), names.get_indexer(arrows["target"]), arrows["lag"] - 1] = True
    return found


def f_score(found: Bools, truth: Bools) -> float:
    """A truth without lags counts an arrow at any lag."""
    found = found.any(axis=2) if truth.ndim == 2 else found
    return float(2 * (found & truth).sum() / (found.sum() + truth.sum()))


def series(seed: int, p: int = 20, n: int = 500, **options: object) -> Truth:
    drawn = simulate("erdos-renyi", "gaussian", p=p, n=n, probability=2 / p, arrows=p, seed=seed, **options)
    return drawn.table, as_array(drawn.arrows(), drawn.table.columns), drawn.adjacency


def lorenz(seed: int, p: int = 20, n: int = 500, step: float = 0.05) -> Truth:
    """Lorenz-96 with force 10, read with noise."""
    rng = np.random.default_rng(seed)
    states = odeint(
        lambda x, _: (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 10,
        rng.normal(size=p),
        step * np.arange(n + 200),
    )
    truth = sum(np.roll(np.eye(p), shift, axis=1) for shift in (1, 2, -1)) > 0
    return pd.DataFrame(states[200:] + 0.1 * rng.normal(size=(n, p))).rename(columns=str), truth, None


TABLES: dict[str, Callable[[int], Truth]] = {
    "Straight, lag 1": series,
    "Lags 1 to 3": partial(series, lags=3),
    "Lines, V-shapes, sines and bumps": partial(series, lags=2, curved=True),
    "Under a factor with its own memory": partial(series, background="slow-factor"),
    "p = 8, n = 100": partial(series, p=8, n=100),
    "Lorenz-96 with force 10": lorenz,
}


def pcmci(table: pd.DataFrame, lags: int) -> Bools:
    """With partial correlations, at a false discovery rate of 5%."""
    method = PCMCI(DataFrame(table.to_numpy().copy()), ParCorr())
    p_values = method.run_pcmci(tau_min=1, tau_max=lags, pc_alpha=0.2, fdr_method="fdr_bh")["p_matrix"]
    found = (p_values[:, :, 1:] < 0.05) & ~np.eye(table.shape[1], dtype=bool)[:, :, None]
    return np.pad(found, ((0, 0), (0, 0), (0, ARROW_LAGS - lags)))


def against_pcmci(seeds: range) -> pd.DataFrame:
    """PCMCI is told the true largest lag. The last column is the graph's F if time is ignored."""
    records = []
    for title, draw in TABLES.items():
        for table, arrows, graph in map(draw, seeds):
            start = time.process_time()
            network = adefgm.fit(table, time=True)
            middle = time.process_time()
            peer = pcmci(table, 1 if arrows.ndim == 2 else int(arrows.nonzero()[2].max()) + 1)
            record = {
                "Table": title,
                "Arrows": f_score(as_array(network.arrows(), table.columns), arrows),
                "PCMCI": f_score(peer, arrows),
                "Seconds": middle - start,
                "PCMCI's seconds": time.process_time() - middle,
            }
            if graph is not None:
                record["Links"] = score(network.adjacency, graph)
                record["Links without time"] = score(adefgm.fit(table, time=False).adjacency, graph)
            records.append(record)
    return pd.DataFrame(records).groupby("Table", sort=False).mean().reset_index()


def panel(seeds: range) -> pd.DataFrame:
    """250 people by 12 waves of 10 variables, without 15% of the rows."""
    records = []
    for seed in seeds:
        drawn = simulate(
            "erdos-renyi", "gaussian", p=10, n=3000, probability=0.2, arrows=10, subjects=250, seed=seed
        )
        network = adefgm.fit(drawn.table.sample(frac=0.85, random_state=seed))
        names, arrows = pd.Index(network.names), network.arrows()
        own = (
            arrows.query("source == target and lag == 1")
            .set_index("source")["slope"]
            .reindex(names)
            .fillna(0)
        )
        records.append(
            {
                "Arrows": f_score(as_array(arrows, names), as_array(drawn.arrows(), names)),
                "Links": score(network.adjacency, drawn.adjacency),
                "Between subjects": score(network.between.adjacency, drawn.between),
                "Bias of own slopes": (own - drawn.dynamics.memory).mean(),
                "Their largest error": (own - drawn.dynamics.memory).abs().max(),
            }
        )
    return pd.DataFrame(records).mean().to_frame().T


def unrelated(seeds: range) -> pd.DataFrame:
    """30 real series, each turned by its own number of rows."""
    returns, records = load_stocks(panel="2016-2021").table, []
    tables = {
        "Returns": returns,
        "Prices": np.exp(returns.cumsum()),
        "Monthly volatility": returns.rolling(21).std()[21:],
    }
    for title, table in tables.items():
        for rng in map(np.random.default_rng, seeds):
            chosen = table.sample(30, axis=1, random_state=rng)
            shifts = rng.permutation(30) * (len(table) // 30)
            turned = chosen.assign(
                **{name: np.roll(chosen[name], by) for name, by in zip(chosen, shifts, strict=True)}
            )
            network = adefgm.fit(turned)
            records.append((title, len(network.arrows().query("source != target")), network.n_edges))
    counts = (
        pd.DataFrame(records, columns=["Series", "Arrows", "Links"])
        .groupby("Series", sort=False)
        .agg(["mean", "max"])
    )
    return counts.set_axis([" ".join(name) for name in counts], axis=1).reset_index()


def calibration(seeds: range) -> pd.DataFrame:
    """Short series, in which many arrows are doubtful."""
    found = []
    for seed in range(10 * seeds.start, 10 * seeds.stop):
        table, truth, _ = series(seed, p=10, n=150, lags=1 + seed % 3, curved=seed % 2 == 1)
        arrows = adefgm.fit(table).arrows().query("source != target")
        ends = (table.columns.get_indexer(arrows[end]) for end in ("source", "target"))
        found.append(pd.DataFrame({"Said": arrows["probability"], "True": truth[*ends, arrows["lag"] - 1]}))
    bins = (all_found := pd.concat(found)).groupby(
        pd.cut(all_found["Said"], [0, 0.7, 0.9, 0.99, 1]).rename("Probability")
    )
    return bins.mean().assign(Arrows=bins.size()).reset_index()


def two_days(seeds: range) -> pd.DataFrame:
    """Hold the S&P 500 at its move on each of its 100 largest days after 2009, and score the day after.

    The score is the CRPS, in percent, of each index's move over both days together, and of the second day's.
    """
    table, rng = load_world_indices().table, np.random.default_rng(seeds.start)
    network, filled = adefgm.fit(table[:"2009"]), table.fillna(0)
    model, records = VAR(filled[:"2009"].to_numpy()).fit(maxlags=5, ic="aic"), []
    root = np.linalg.cholesky(model.sigma_u)
    for day in table["2010":][:-1]["S&P 500"].abs().nlargest(100).index:
        at, move = table.index.get_loc(day), table["S&P 500"][day]
        steps = network.shock({"S&P 500": move}, table.index[at - 1], steps=2, table=table).steps
        expected = model.forecast(filled.to_numpy()[:at], 2)
        noise = rng.standard_normal((2, 4000, table.shape[1]))
        noise[0, :, 0] = (move - expected[0, 0]) / root[0, 0]
        first, second = noise @ root.T
        peer = expected[0] + first, expected[1] + second + first @ model.coefs[0].T
        real = 100 * table.to_numpy()[at : at + 2]
        seen = ~np.isnan(real.sum(axis=0))
        for method, rows in (("The shock", [step.to_numpy() for step in steps]), ("VAR", peer)):
            both, later = (
                scores(100 * sum(rows)[:, seen], real.sum(axis=0)[seen]),
                scores(100 * rows[1][:, seen], real[1, seen]),
            )
            records.append((method, both["CRPS"], later["CRPS"], both["covered"]))
    results = pd.DataFrame(records, columns=["Method", "Both days", "Second day", "Within the 80% range"])
    return results.groupby("Method", sort=False).mean().reset_index()


PARTS = {
    "series": against_pcmci,
    "panel": panel,
    "unrelated": unrelated,
    "calibration": calibration,
    "shock": two_days,
}


def main(first_seed: str = "0", n_seeds: str = "10", *parts: str) -> None:
    seeds = range(int(first_seed), int(first_seed) + int(n_seeds))
    for part in parts or PARTS:
        print(
            markdown(PARTS[part](seeds).round(3).astype(object).fillna("")),
            "\n",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
