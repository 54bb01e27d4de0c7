import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamer.kernels.simd.matmul import product


@pytest.mark.parametrize("depth", [0, 1, 7, 129, 300])
def test_products_equal_numpys_and_write_nothing_outside(depth):
    rng = np.random.default_rng(depth)
    for rows, columns in itertools.product([0, 1, 2, 8, 13], [0, 1, 8, 9, 17, 25, 83]):
        A, B = rng.normal(size=(depth, rows)).T, rng.normal(size=(depth, columns + 3))[:, 3:]
        room = np.full((rows + 2, columns + 2), np.nan)
        inside = room[1:-1, 1:-1]
        product(A, B, inside)
        product(A, np.asfortranarray(B), inside, add=True)
        assert_allclose(inside, 2 * A @ B, atol=1e-11)
        assert np.isnan(room).sum() == room.size - inside.size


@pytest.mark.parametrize(("size", "more"), [(1, 0), (9, 0), (50, 0), (50, 13)])
def test_a_symmetric_product_is_whole(size, more):
    table = np.random.default_rng(size).normal(size=(200, size + more))
    assert_allclose(product(table[:, :size].T, table, symmetric=True), table.T[:size] @ table)


def test_a_row_gives_the_same_bits_alone_as_among_others():
    rng = np.random.default_rng(0)
    A, B = rng.normal(size=(11, 189)), rng.normal(size=(189, 91))
    assert_array_equal(np.vstack([product(row[None], B) for row in A]), product(A, B))


def test_arrays_that_do_not_fit_are_refused():
    for A, B in [(np.ones((2, 3)), np.ones((2, 3))), (np.ones((2, 2), int), np.ones((2, 2)))]:
        with pytest.raises(ValueError, match="Cannot multiply"):
            product(A, B)
