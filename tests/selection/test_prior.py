import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from adefgm.selection.prior import Prior


@pytest.mark.parametrize(
    "weakest, strongest", [(2, 9), (4, 4), (1, 5)], ids=["all sizes", "one strength", "faint"]
)
def test_the_odds_are_near_those_of_bayes_rule_with_the_true_prior(weakest, strongest):
    rng, (source, target), share = np.random.default_rng(0), np.triu_indices(200, 1), 0.08
    sizes = rng.uniform(weakest, strongest, len(source)) * rng.choice([-1, 1], len(source))
    statistics = sizes * (rng.random(len(source)) < share) + rng.normal(size=len(source))
    means = np.outer([-1, 1], np.linspace(weakest, strongest, 50)).ravel()
    linked = share * norm.pdf(statistics[:, None] - means).mean(axis=1)
    exact = linked / (linked + (1 - share) * norm.pdf(statistics))

    prior = Prior(np.ones((200, 1)), source, target, n_rows=100)
    found = expit(prior.fit(statistics[:, None], len(source), np.zeros(len(source))))
    assert np.abs(found - exact).max() < 0.1
