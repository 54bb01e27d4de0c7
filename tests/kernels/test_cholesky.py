import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamer.kernels.simd.cholesky import solve_augmented
from streamer.kernels.simd.matvec import pad_columns


@pytest.mark.parametrize("sides", [1, 3, 9])
@pytest.mark.parametrize("n", [1, 3, 4, 7, 8, 13, 50])
def test_the_solution_equals_numpys_from_the_upper_triangle_alone(n, sides):
    random = np.random.default_rng(n)
    root, b = random.normal(size=(n, n)), random.normal(size=(n, sides))
    M, Z = root @ root.T + np.eye(n), np.empty((sides, n))

    assert solve_augmented(pad_columns(np.c_[np.triu(M), b]), Z)

    assert_allclose(Z.T, np.linalg.solve(M, b), atol=1e-12)


@pytest.mark.parametrize("corner", [-1, np.nan])
def test_a_matrix_that_is_not_positive_definite_is_refused(corner):
    A = pad_columns(np.c_[np.diag([1, 1, 1, 1, corner]), np.ones(5)])
    assert not solve_augmented(A, np.empty((1, 5)))
