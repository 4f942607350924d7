import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

import adefgm
from adefgm.bases import Fourier
from adefgm.plots.curves import along_lambda_figure, precision_recall_figure
from adefgm.simulate import simulate
from adefgm.simulate.recovery import Recovery, fitted_surface, true_surface


def test_scores_match_scikit_learn_and_the_figures_mark_both_choices():
    simulation = simulate("grid", "gaussian", p=16, n=150)
    path = adefgm.fit_path(simulation.table, estimator="glasso")
    recovery = Recovery(path, path[2], simulation.adjacency)
    upper = np.triu_indices(16, 1)
    expected = np.array(
        [
            precision_recall_fscore_support(
                simulation.adjacency[upper], network.adjacency[upper], average="binary", zero_division=1
            )[:3]
            for network in path
        ]
    )
    scores, best = recovery.scores(path), expected[:, 2].argmax()
    expected[0, 0] = np.nan  # the first network has no links, and so no precision
    assert np.allclose(scores[["precision", "recall", "f_score"]], expected, equal_nan=True)
    assert np.allclose(scores["share"], np.geomspace(1, 0.1, 20))
    assert 2 < best < 19
    assert recovery.best is path[best]

    line, dot, star = precision_recall_figure({"glasso": recovery}).data[:3]
    assert np.allclose(line.x, expected[:, 1])
    assert np.allclose([[*dot.y, *dot.x], [*star.y, *star.x]], expected[[2, best], :2])
    bottom = [trace for trace in along_lambda_figure({"glasso": recovery}).data if trace.yaxis == "y3"]
    assert np.allclose(bottom[0].y, expected[:, 2])


@pytest.mark.parametrize(
    ("dependence", "basis", "size"),
    [
        ("cosine", Fourier(4, period=10), None),
        ("transformed", "polynomial", 1),
        ("u-shaped", "polynomial", 4),
        ("spread", "polynomial", 4),
        ("ising", "product", None),
    ],
)
def test_with_many_rows_the_fitted_surface_is_the_true_one(dependence, basis, size):
    simulation = simulate("chain", dependence, p=3, n=5000)
    model = adefgm.fit(simulation.table, basis=basis, size=size, lam=0.01).model.refitted
    for s, t in ((0, 1), (2, 1)):
        true, fitted = true_surface(simulation, s, t), fitted_surface(simulation, model, s, t)
        assert np.linalg.norm(fitted - true) < 0.35 * np.linalg.norm(true)
