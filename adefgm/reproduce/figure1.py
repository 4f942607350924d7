"""Figure 1: how well each estimator recovers a random graph with cosine interactions."""

import pandas as pd

from adefgm.api import fit
from adefgm.arrays import Bools
from adefgm.estimate import Estimate
from adefgm.metrics import ranking_curves, score_graph
from adefgm.progress import Progress, silent
from adefgm.reproduce.experiment import Experiment, Row, cell_seed
from adefgm.reproduce.protocol import (
    GAUSSIAN,
    PAPER_BASIS,
    PAPER_ESTIMATORS,
    above_cut_off,
    paper_settings,
    tune,
)
from adefgm.simulate import simulate

N_ROWS = 200
PROBABILITIES = (0.02, 0.05, 0.1)
METHODS = (*PAPER_ESTIMATORS, "default")
"""The last is the default estimator with its automatic penalty, on the paper's basis."""
SCORES = {
    "f_score": "the paper's λ and cut-off",
    "ranked_f_score": "the paper's λ and the best cut-off",
    "best_f_score": "the best λ",
}
"""The last two use the true graph, and so separate the quality of a fit from that of its tuning."""


def cells(quick: bool) -> list[Row]:
    sizes, replicates = ((25, 50), 2) if quick else (range(50, 301, 50), 10)
    return [
        {"p": p, "probability": probability, "replicate": replicate}
        for replicate in range(1, replicates + 1)
        for p in sizes
        for probability in PROBABILITIES
    ]


def measure(p: int, probability: float, replicate: int, seed: int, progress: Progress = silent) -> list[Row]:
    seed = cell_seed(seed, p, round(1000 * probability), replicate)
    simulation = simulate(p=p, n=2 * N_ROWS, probability=probability, seed=seed)
    table, independent = simulation.table[:N_ROWS], simulation.table[N_ROWS:].to_numpy()
    rows: list[Row] = []

    def report(share: float) -> None:
        progress((len(rows) + share) / len(METHODS))

    def scored(method: str, network: Estimate, adjacency: Bools) -> Row:
        scores = score_graph(adjacency, simulation.adjacency)
        return {
            "method": method,
            "f_score": scores.f_score,
            "precision": scores.precision,
            "recall": scores.recall,
            "edges": scores.found + scores.false,
            "true_edges": scores.found + scores.missed,
            "ranked_f_score": float(ranking_curves(network, simulation.adjacency).f_score.max()),
            "lam": network.lam,
            "converged": network.converged,
            "mixed": simulation.mixed,
        }

    for estimator in PAPER_ESTIMATORS:
        tuned = tune(table, independent, paper_settings(estimator, PAPER_BASIS, seed), report)
        best = max(score_graph(above_cut_off(each), simulation.adjacency).f_score for each in tuned.walked)
        rows.append(
            scored(estimator, tuned.chosen, above_cut_off(tuned.chosen))
            | {"best_f_score": best, "turned": tuned.turned}
        )
    network = fit(table, basis=PAPER_BASIS, seed=seed, progress=report)
    return [*rows, scored("default", network, network.adjacency)]


def means(results: pd.DataFrame, score: str = "f_score") -> pd.DataFrame:
    """One row for each P and p, one column for each method that has this score."""
    table = results.pivot_table(score, ["probability", "p"], "method")
    return table[[method for method in METHODS if method in table]]


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    tables = {choice: means(results, score) for score, choice in SCORES.items()}
    return pd.concat(tables, names=["mean F at"]).rename_axis(columns=None).reset_index()


def findings(results: pd.DataFrame) -> list[str]:
    wins, sentences = [], []
    for score, choice in SCORES.items():
        table = means(results, score)
        rival = table[GAUSSIAN].max(axis=1)
        wins.append(f"{(table['joint'] > rival).sum()} of {len(table)} at {choice}")
        sentences.append(
            f"At {choice}, joint has mean F {table['joint'].mean():.2f}, against {rival.mean():.2f} for the "
            "better of glasso and skeptic."
        )
    sentences.insert(0, f"Settings in which joint beats both Gaussian methods: {'; '.join(wins)}.")
    overall = means(results).mean()
    importance = results[results["method"] == "joint-importance"]
    sentences += [
        f"Computed as the paper describes, with one fixed importance sample, joint has mean F "
        f"{overall['joint-importance']:.2f}. That path ended before the held-out likelihood peaked in "
        f"{importance['turned'].eq(False).sum()} of {len(importance)} runs.",
        f"This product's default, which needs no second sample, has mean F {overall['default']:.2f}.",
    ]
    if unmixed := int((~importance["mixed"]).sum()):
        sentences.append(f"The sampler had not mixed for {unmixed} of {len(importance)} tables.")
    return sentences


FIGURE_1 = Experiment("Figure 1: recovering simulated graphs", cells, measure, summarise, findings)
