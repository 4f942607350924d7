"""Whether the probabilities, the intervals and `compare` mean what they say, on tables with known truth.

    python -m benchmarks.calibration [FIRST_SEED] [links | compare | time]

Prints Markdown.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import norm

import adefgm
from adefgm.arrays import Floats
from adefgm.datasets import default_tickers, load_stocks
from adefgm.explore.structure import hub_intervals
from adefgm.parallel import parallel_map
from adefgm.selection.certainty import expected_false, undecided_pairs
from adefgm.simulate.backgrounds import remembered
from benchmarks.report import markdown

P, N, N_TABLES, N_PAIRS = 30, 500, 60, 200
BINS = (0.1, 0.5, 0.9, 1.0)
CLEAR = 0.2
"""A link is clear if its true effect is at least this, about 4.5 standard errors."""
Generator = np.random.Generator


@dataclass(frozen=True)
class Truth:
    draw: Callable[[int], Floats]
    effects: Callable[[], Floats]
    """p x p sizes, zero off the graph."""


def normal_truth(partials: Floats, rng: Generator) -> Truth:
    root = np.linalg.cholesky(np.linalg.inv(np.eye(len(partials)) - partials))
    return Truth(lambda n: rng.standard_normal((n, len(root))) @ root.T, lambda: np.abs(partials))


def gaussian(rng: Generator, p: int) -> Truth:
    """Mean degree 2.5 and partial correlations of ±0.08 to ±0.4, less where that would not be valid."""
    sizes = rng.uniform(0.08, 0.4, (p, p)) * rng.choice([-1, 1], (p, p))
    upper = np.triu(rng.random((p, p)) < 2.5 / (p - 1), 1) * sizes
    return normal_truth((upper + upper.T) / max(1, np.linalg.eigvalsh(upper + upper.T)[-1] / 0.9), rng)


def autocorrelated(rng: Generator, p: int) -> Truth:
    truth, slopes = gaussian(rng, p), rng.uniform(0.3, 0.9, p)
    return Truth(lambda n: remembered(truth.draw(n), slopes), truth.effects)


def true_effect(joint: Floats, nominal: bool) -> float:
    """Of the middle two of four discrete variables, less what functions of each outer one explain.

    It is the larger of their two correlation ratios, or their maximal correlation if that is twice as large.
    """
    margins = [np.einsum(joint, range(4), [s]) for s in range(4)]
    covariance = np.block(
        [
            [
                (np.diag(one) if s == t else np.einsum(joint, range(4), [s, t])) - np.outer(one, other)
                for t, other in enumerate(margins)
            ]
            for s, one in enumerate(margins)
        ]
    )
    x, y, outer = (np.isin(np.arange(4).repeat(len(joint)), each) for each in (1, 2, (0, 3)))
    left = (
        covariance
        - covariance[:, outer] @ np.linalg.pinv(covariance[outer][:, outer], 1e-9) @ covariance[outer]
    )
    forward, back = (np.linalg.pinv(left[a][:, a], 1e-9) @ left[a][:, b] for a, b in ((x, y), (y, x)))
    largest, ratios = np.linalg.eigvals(forward @ back).real.max() ** 0.5, []
    for own, other, slopes, shares in ((y, x, forward, margins[2]), (x, y, back, margins[1])):
        edges = norm.pdf(ndtri(np.append(0, shares.cumsum()).clip(0, 1)))
        score = -np.diff(edges) / shares  # each level's mean normal score
        ratios.append(score @ left[own][:, other] @ slopes @ score / (score @ left[own][:, own] @ score))
    return float(largest if nominal or largest > 2 * max(ratios) ** 0.5 else max(ratios) ** 0.5)


def markov_chain(
    rng: Generator,
    p: int,
    levels: int,
    shapes: list[Callable[[Floats], Floats]],
    spread: bool = False,
    nominal: bool = False,
) -> Truth:
    """Each column is a shape of the last plus normal noise, cut into levels. Effects come by enumeration.

    With `spread`, the shape is the logarithm of the noise's size instead.
    """
    cuts = ndtri(np.linspace(0, 1, levels + 1))
    middles = ndtri((np.arange(levels) + 0.5) / levels)
    steps = [np.full((levels, levels), 1 / levels)]
    for strength in rng.uniform(0.1, 0.6, p - 1):
        shape = shapes[rng.integers(len(shapes))](middles)
        means = strength * (shape - shape.mean()) / shape.std()
        scores = (cuts - means[:, None]) / (1 - strength**2) ** 0.5
        steps.append(np.diff(ndtr(cuts * np.exp(-means[:, None]) if spread else scores)))

    def draw(n: int) -> Floats:
        columns = [np.zeros(n, int)]
        for step in steps:
            columns.append((step.cumsum(axis=1)[columns[-1], :-1] < rng.random((n, 1))).sum(axis=1))
        values = np.column_stack(columns[1:]).astype(float)
        return values if levels < 10 else ndtri((values + rng.random(values.shape)) / levels)

    def effects() -> Floats:
        found, before = np.zeros((p, p)), steps[0][0]
        for s, last in enumerate([*steps[2:], steps[0]]):
            joint = np.einsum("a,ax,xy,yb->axyb", before, steps[s], steps[s + 1], last, optimize=True)
            found[s, s + 1] = found[s + 1, s] = true_effect(joint, nominal)
            before = before @ steps[s]
        return found

    return Truth(draw, effects)


KINDS: dict[str, Callable[[Generator, int], Truth]] = {
    "Gaussian": gaussian,
    "Curved": partial(markov_chain, levels=30, shapes=[np.positive, np.abs, np.square, np.tanh]),
    "Ordinal": partial(markov_chain, levels=5, shapes=[np.positive]),
    "Autocorrelated": autocorrelated,
}


def one_fit(kind: str, seed: int) -> tuple[pd.DataFrame, dict[str, float]]:
    truth = KINDS[kind](np.random.default_rng(seed), P)
    network, effects, upper = adefgm.fit(truth.draw(N)), truth.effects(), np.triu_indices(P, 1)
    assert network.probability is not None
    pairs = pd.DataFrame({"probability": network.probability[upper], "true": effects[upper] > 0})
    true = effects[*network.pairs.T]
    hubs = hub_intervals(network).set_index("variable").loc[list(network.names)]
    degrees = np.count_nonzero(effects, axis=1)
    absent = ~network.adjacency
    absent[
        *(
            undecided_pairs(network)[end].map(network.names.index).to_numpy(int)
            for end in ("source", "target")
        )
    ] = False
    return pairs, {
        "expected false": expected_false(network),
        "false": np.sum(true == 0),
        "degrees": ((hubs["links_low"] <= degrees) & (degrees <= hubs["links_high"])).mean(),
        "dismissed": np.sum(absent[upper] & (effects[upper] >= CLEAR)),
    }


def links(first_seed: int) -> None:
    shares, others = {}, {}
    for kind in KINDS:
        fits = list(parallel_map(partial(one_fit, kind), range(first_seed, first_seed + N_TABLES)))
        pairs, total = pd.concat([fit[0] for fit in fits]), pd.DataFrame([fit[1] for fit in fits]).sum()
        shares[kind] = {
            f"{span.left} to {span.right}": "{:.2f}, {:.2f} ({:,})".format(*own.mean(), len(own))
            for span, own in pairs.groupby(pd.cut(pairs["probability"], BINS))
        }
        others[kind] = {
            "False links, expected and actual": f"{total['expected false']:.0f}, {total['false']:.0f}",
            "Link counts covered": f"{total['degrees'] / N_TABLES:.0%}",
            "Clear links called absent": f"{total['dismissed']:.0f}",
        }
    print(
        "Mean probability, true share (pairs)",
        *(markdown(pd.DataFrame(own).T.reset_index(names="Tables")) for own in (shares, others)),
        sep="\n\n",
    )


def same_kind(kind: str, sizes: tuple[int, int], rng: Generator) -> list[Floats]:
    return list(map(KINDS[kind](rng, 15).draw, sizes))


def heavy_tails(rng: Generator) -> list[Floats]:
    return [own / np.sqrt(rng.chisquare(3, (len(own), 1))) for own in same_kind("Gaussian", (400, 300), rng)]


def crash(rng: Generator) -> list[Floats]:
    """The second sample swings twice as far, with heavy tails and a market twice as strong besides."""
    calm, wild = same_kind("Gaussian", (400, 300), rng)
    loadings = rng.uniform(0.5, 1.2, 15)
    wild = wild + 2 * rng.standard_normal((300, 1)) * loadings
    return [
        calm + rng.standard_normal((400, 1)) * loadings,
        2 * wild / np.sqrt(rng.chisquare(6, (300, 1)) / 6),
    ]


def cut_chain(rng: Generator) -> list[Floats]:
    upper = 0.35 * np.eye(15, k=1)
    fewer = upper * ~np.isin(np.arange(15), rng.choice(14, 2, replace=False))[:, None]
    return [normal_truth(own + own.T, rng).draw(n) for own, n in ((upper, 400), (fewer, 300))]


def lost_curve(rng: Generator) -> list[Floats]:
    first, second = same_kind("Gaussian", (400, 300), rng)
    bent = 0.7 * np.abs(first[:, 0] / first[:, 0].std()) + rng.standard_normal(400)
    return [np.column_stack([first, bent]), np.column_stack([second, rng.standard_normal(300)])]


PAIRS: dict[str, Callable[[Generator], list[Floats]]] = {
    **{f"Same links: {kind}": partial(same_kind, kind, (400, 300)) for kind in KINDS},
    "Same links: heavy tails": heavy_tails,
    "Same links: 600 and 60 rows": partial(same_kind, "Gaussian", (600, 60)),
    "Same links: another market and volatility": crash,
    "Two links of 0.35 leave a chain": cut_chain,
    "One U-shaped link leaves": lost_curve,
}


def one_comparison(case: str, seed: int) -> tuple[bool, bool, bool]:
    result = adefgm.compare(*PAIRS[case](np.random.default_rng(seed)))
    return (
        result.p_value <= 0.05,
        len(result.changed()) > 0,
        result.background["p_value"]["volatility"] <= 0.05,
    )


def comparisons(first_seed: int) -> None:
    seeds = range(first_seed, first_seed + N_PAIRS)
    rates = {
        case: np.mean(list(parallel_map(partial(one_comparison, case), seeds)), axis=0) for case in PAIRS
    }
    table = pd.DataFrame(rates, ["Links differ", "Some pair differs", "Volatility differs"]).T
    print(markdown(table.map("{:.1%}".format).reset_index(names="Samples")))


def timings(first_seed: int) -> None:
    def seconds(work: Callable[[], object]) -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    rng, ratios = np.random.default_rng(first_seed), {}
    for title, table in {
        "15 columns, 700 rows": gaussian(rng, 15).draw(700),
        "10 columns, 50,000 rows": gaussian(rng, 10).draw(50_000),
        "96 stocks": load_stocks(default_tickers()).table,
        "431 stocks": load_stocks().table,
    }.items():
        works = (
            partial(adefgm.fit, table),
            partial(adefgm.compare, table[: len(table) // 2], table[len(table) // 2 :]),
        )
        fit, compare = (min(seconds(work), seconds(work)) for work in works)
        ratios[title] = {"compare, in default fits": f"{compare / fit:.1f}"}
    print(markdown(pd.DataFrame(ratios).T.reset_index(names="Table")))


if __name__ == "__main__":
    parts = {"links": links, "compare": comparisons, "time": timings}
    for name in sys.argv[2:] or parts:
        parts[name](int(sys.argv[1]) if sys.argv[1:] else 3000)
        print()
