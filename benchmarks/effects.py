"""Whether effects, node figures and a target's links mean what they say, on tables with a known truth.

    python -m benchmarks.effects [TABLES] [coverage | squares | nodes | dropping | targets]

Prints Markdown. TABLES is the number of tables of each kind.
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import adefgm
from adefgm.arrays import Floats
from adefgm.explore.centrality import DROPPED, KEPT_CORRELATION, KEPT_SHARE
from adefgm.selection.certainty import sure_links
from adefgm.selection.splits import subsamples
from benchmarks.calibration import CLEAR, Generator, Truth, autocorrelated, gaussian, markov_chain
from benchmarks.report import markdown
from benchmarks.tables import questionnaire

FIRST_SEED, P = 8_000, 20


def chain(shape: Callable[[Floats], Floats], levels: int = 30, spread: bool = False) -> Callable[..., Truth]:
    return partial(markov_chain, levels=levels, shapes=[shape], spread=spread)


def categories(rng: Generator, p: int) -> Truth:
    truth = markov_chain(rng, p, 6, [rng.permutation], nominal=True)
    return Truth(lambda n: np.array(list("pqrstu"))[truth.draw(n).astype(int)], truth.effects)


def gappy(rng: Generator, p: int) -> Truth:
    truth = gaussian(rng, p)
    return Truth(lambda n: np.where(rng.random((n, p)) < 0.1, np.nan, truth.draw(n)), truth.effects)


SHAPES: dict[str, Callable[[Generator, int], Truth]] = {
    "Straight": gaussian,
    "Straight, with memory": autocorrelated,
    "Straight, 10% missing": gappy,
    "Levelling off": chain(lambda x: np.minimum(x, 0)),
    "U-shaped": chain(np.square),
    "V-shaped": chain(np.abs),
    "Wavy": chain(lambda x: np.sin(2.5 * x)),
    "Wider spread": chain(np.positive, spread=True),
    "Shared spread": chain(np.abs, spread=True),
    "Yes or no": chain(np.positive, levels=2),
    "Five ranks": chain(np.positive, levels=5),
    "Two categories": categories,
}


def coverage(n_tables: int) -> pd.DataFrame:
    """The share of the shown links with a true effect of 0.2 or more whose interval holds that effect."""
    found = []
    for name, make in SHAPES.items():
        for seed in range(FIRST_SEED, FIRST_SEED + n_tables):
            truth = make(np.random.default_rng(seed), P)
            effects = truth.effects()
            for n in (500, 2000):
                network = adefgm.fit(table := pd.DataFrame(truth.draw(n)))
                fits = {f"{n:,} rows": network}
                if n == 500:
                    fits["Cut at 99%"] = sure_links(network, 0.99)
                    fits["At a high λ"] = adefgm.fit_path(
                        table, network.settings, n_lambdas=2, min_ratio=0.4
                    )[-1]
                for route, fit in fits.items():
                    true, own = effects[*fit.pairs.T], fit.effects
                    signed = np.copysign(true, own.effect)
                    covered = ((own.low <= signed) & (signed <= own.high))[true >= CLEAR]
                    found += [(name, route, each) for each in covered]
    shares = pd.DataFrame(found, columns=["Links", "route", "covered"]).groupby(
        ["Links", "route"], sort=False
    )
    return (
        shares["covered"]
        .agg(lambda each: f"{each.mean():.1%} of {len(each):,}")
        .unstack(sort=False)
        .reset_index()
    )


def squares(n_tables: int, n: int = 1500) -> pd.DataFrame:
    """A number's effects beside the adjusted partial correlations of least squares on all other columns."""
    found = []
    for levels in (3, 10, 30):
        for seed in range(FIRST_SEED, FIRST_SEED + n_tables):
            rng = np.random.default_rng(seed)
            level, others = rng.integers(levels, size=n), rng.normal(size=(n, 6)).cumsum(axis=1) / 2
            y = rng.normal(0, 0.5, levels)[level] + 0.4 * others[:, 2] + rng.normal(size=n)
            table = pd.DataFrame(others).add_prefix("x").assign(level=[f"l{k}x" for k in level], y=y)
            edges = adefgm.fit(table, kinds={"level": "nominal"}).edges().query("target == 'y'")
            design = pd.get_dummies(table.drop(columns="y"), dtype=float)
            for edge in edges[edges["source"].isin(["level", "x2"])].itertuples():
                without = design.loc[:, ~design.columns.str.startswith(edge.source)].assign(constant=1.0)
                adjusted = np.sqrt(max(1 - _variance_left(design, y) / _variance_left(without, y), 0))
                name = f"A category of {levels} levels" if edge.source == "level" else "A straight link"
                found.append((name, abs(edge.effect - adjusted)))
    differences = pd.DataFrame(found, columns=["Link", "difference"]).groupby("Link", sort=False)[
        "difference"
    ]
    return differences.agg(["size", "mean", "max"]).reset_index()


def _variance_left(design: pd.DataFrame, y: Floats) -> float:
    slopes, _, rank, _ = np.linalg.lstsq(design, y)
    return float(np.sum((y - design @ slopes) ** 2) / (len(y) - rank))


def _normal_graph(rng: Generator, p: int) -> tuple[Floats, Floats]:
    """Partial correlations, and the covariance."""
    upper = (
        np.triu(rng.random((p, p)) < 3 / p, 1) * rng.uniform(0.15, 0.4, (p, p)) * rng.choice([-1, 1], (p, p))
    )
    partials = (upper + upper.T) / max(1, np.linalg.eigvalsh(upper + upper.T)[-1] / 0.9)
    return partials, np.linalg.inv(np.eye(p) - partials)


def nodes(n_tables: int) -> pd.DataFrame:
    """On Gaussian graphs: the error of predictability, and how often each interval holds the truth."""
    found, halves = [], np.arange(P) < P / 2
    for n in (500, 2000, 10_000):
        for seed in range(FIRST_SEED, FIRST_SEED + n_tables):
            partials, covariance = _normal_graph(rng := np.random.default_rng(seed), P)
            network = adefgm.fit(rng.multivariate_normal(np.zeros(P), covariance, n))
            table = network.nodes(dict(zip(network.names, halves.astype(str), strict=True)))
            truths = {
                "predictability": 1 - 1 / np.diag(covariance),
                "strength": np.abs(partials).sum(axis=1),
                "expected_influence": partials.sum(axis=1),
                "bridge_strength": np.abs(partials * (halves[:, None] != halves)).sum(axis=1),
            }
            error = table["predictability"] - truths["predictability"]
            row = {"Rows": n, "Bias of R²": error.mean(), "Mean error": error.abs().mean()}
            row["Within 0.03"] = (error.abs() <= 0.03).mean()
            for name, true in truths.items():
                row[name] = (
                    (table[f"{name}_low"] <= true + 1e-9) & (true <= table[f"{name}_high"] + 1e-9)
                ).mean()
            found.append(row)
    return pd.DataFrame(found).groupby("Rows").mean().reset_index()


def dropping(n_tables: int, n_subsets: int = 20) -> pd.DataFrame:
    """The case-dropping coefficient of strength, beside the one from really fitting subsets of the rows."""
    rng, found = np.random.default_rng(FIRST_SEED), []
    tables = {f"Gaussian, {n} rows": gaussian(rng, P).draw(n) for n in (150, 300, 1000)}
    tables |= {f"A questionnaire, {n} rows": questionnaire(rng, n) for n in (300, 1000)}
    for name, table in tables.items():
        network, refitted = adefgm.fit(table), 0.0
        for dropped in DROPPED:
            draws = subsamples(network.rows, n_subsets, 1 - dropped, FIRST_SEED)
            strengths = [adefgm.fit(table[rows], network.settings).strength.sum(axis=1) for rows in draws]
            correlations = np.corrcoef(network.strength.sum(axis=1), strengths)[0, 1:]
            if np.mean(correlations >= KEPT_CORRELATION) < KEPT_SHARE:
                break
            refitted = dropped
        found.append((name, network.case_dropping()["strength"], refitted))
    return pd.DataFrame(found, columns=["Table", "case_dropping", "Refitted"])


def targets(n_tables: int, n: int = 500, p: int = 40) -> pd.DataFrame:
    """The false and the missed clear links of a variable: with `target`, and in the whole network."""
    found = []
    for name in (
        "Straight",
        "Straight, with memory",
        "Straight, 10% missing",
        "U-shaped",
        "Wider spread",
        "Yes or no",
    ):
        for seed in range(FIRST_SEED, FIRST_SEED + n_tables):
            truth = SHAPES[name](np.random.default_rng(seed), p)
            table, effects = truth.draw(n), truth.effects()
            whole = adefgm.fit(table)
            for node in range(5, p, 10):
                row = {"Links": name}
                for route, fit in (("target", adefgm.fit(table, target=whole.names[node])), ("whole", whole)):
                    row[f"False, {route}"] = np.sum(fit.adjacency[node] & (effects[node] == 0))
                    row[f"Missed, {route}"] = np.sum(~fit.adjacency[node] & (effects[node] >= CLEAR))
                found.append(row)
    return pd.DataFrame(found).groupby("Links", sort=False).mean().reset_index()


def main(n_tables: int = 10, *parts: str) -> None:
    for part in (coverage, squares, nodes, dropping, targets):
        if not parts or part.__name__ in parts:
            print(markdown(part(n_tables).round(3)), end="\n\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:])
