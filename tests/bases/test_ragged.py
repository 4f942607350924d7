import numpy as np
import pytest
from scipy.linalg import block_diag

from adefgm.bases.ragged import BlockDiagonal, Segments, classes


@pytest.mark.parametrize("seed", range(5))
def test_ragged_arithmetic_matches_a_list_of_arrays(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.permutation([0, 1, 3, 3, *rng.integers(5, size=4)])
    parts = [rng.normal(size=(size, 9)) for size in sizes]
    segments, matrix, chosen = Segments(sizes), np.vstack(parts), rng.permutation(8)[:5]
    assert np.allclose(segments.norms(matrix), [np.linalg.norm(part, axis=0) for part in parts])
    assert np.array_equal(matrix[segments.places(chosen)], np.vstack([parts[k] for k in chosen]))
    assert [set(sizes[alike]) for alike in classes(sizes)] == [{size} for size in np.unique(sizes)]

    gram, dense = BlockDiagonal.gram(segments, matrix), block_diag(*(part @ part.T for part in parts))
    assert np.allclose(gram.inverse() @ matrix, np.linalg.solve(dense, matrix))
    shorter = Segments(sizes // 2)
    kept = segments.leading(shorter)
    assert np.allclose(gram.corner(shorter).matrix.toarray(), dense[np.ix_(kept, kept)])
