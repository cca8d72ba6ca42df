import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.stats import qmc

from sepfit import InputError, design


def test_latin_hypercube_is_stratified_optimised_and_seeded():
    law = stats.norm(5, 2)
    table = design({"a": (0, 1), "b": (10, 20), "c": law}, 30, random_state=1)
    unit = np.column_stack([table.a, table.b / 10 - 1, law.cdf(table.c)])
    assert_allclose(np.sort(np.floor(30 * unit), axis=0).T, [np.arange(30)] * 3)
    assert qmc.discrepancy(unit) < min(
        qmc.discrepancy(qmc.LatinHypercube(3, rng=seed).random(30)) for seed in range(20)
    )
    assert table.equals(design({"a": (0, 1), "b": (10, 20), "c": law}, 30, random_state=1))


def test_chebyshev_hypercube_uses_each_node_once():
    table = design([(-1, 1)] * 2, 12, "chebyshev-lhs")
    assert_allclose(np.sort(table, axis=0).T, [np.polynomial.chebyshev.chebpts1(12)] * 2, atol=1e-14)


def test_sobol_points_fill_every_cell():
    cells = np.floor(design([(0, 4)] * 2, 16, "sobol"))
    assert len(cells.drop_duplicates()) == 16


@pytest.mark.parametrize(
    ("count", "level", "runs"), [(1, 3, 9), (2, 0, 1), (2, 3, 29), (3, 2, 25), (3, 3, 69), (10, 2, 221)]
)
def test_smolyak_counts_and_nodes(count, level, runs):
    table = design([(-1, 1)] * count, method="smolyak", level=level)
    assert len(table) == len(table.drop_duplicates()) == runs
    assert_allclose(np.unique(table.x1), np.polynomial.chebyshev.chebpts2(2**level + 1) if level else 0, atol=1e-14)


def test_cross_of_the_paper():
    moved = design([(0, 2), (1, 3)], 25, "cross") != [1, 2]
    assert moved.value_counts().to_dict() == {
        (True, False): 10,
        (False, True): 10,
        (True, True): 4,
        (False, False): 1,
    }


def test_extra_runs_crowd_the_boundary():
    extra = design([(-1, 1)] * 9, 119, "cross", extra=100).iloc[19:]
    assert np.mean(np.abs(extra) > 0.9) > 0.25


def test_unbounded_laws_give_finite_grids():
    assert np.isfinite(design([stats.norm()] * 2, method="smolyak", level=2)).all(axis=None)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"runs": 0}, "runs"),
        ({"runs": 10**9}, "runs"),
        ({"runs": 5, "method": "grid"}, "method"),
        ({"method": "smolyak", "level": 19}, "level"),
        ({"runs": 5, "level": 2}, "level"),
        ({"runs": 9, "method": "cross", "extra": 8}, "extra"),
    ],
)
def test_bad_options_are_named(options, name):
    with pytest.raises(InputError, match=f"^{name}"):
        design([(0, 1)] * 2, **options)
