import numpy as np
from tables import chain

import adefgm
from adefgm.selection.refitting import fit_like, settings_like
from adefgm.selection.splits import subsamples
from adefgm.selection.stability import running_stability


def test_the_frequencies_so_far_are_those_of_whole_fits_to_the_halves_so_far():
    network = adefgm.fit(chain(60, 8))
    halves = subsamples(network.rows, 4, 0.5, network.settings.seed)
    graphs = [fit_like(settings_like(network), network.rows.take(half)).adjacency for half in halves]
    shown = [partial.frequencies for partial in running_stability(network, 4)]
    np.testing.assert_allclose(shown, [np.mean(graphs[:count], axis=0) for count in (1, 2, 3, 4)])
    assert not np.array_equal(shown[0], shown[-1])
