import numpy as np
import pytest
from scipy.stats import chi2_contingency

from survpath.stats.exact import exact_test


@pytest.mark.parametrize(("table", "p"), [([[11, 1, 1], [20, 5, 15]], 0.0717), ([[13, 2, 1], [16, 12, 7]], 0.0704)])
def test_the_transfer_tables_of_the_paper(table, p):
    assert exact_test(table) == (pytest.approx(p, abs=5e-5), True)


def test_agrees_with_r(rscript):
    random = np.random.default_rng(0)
    tables = [random.integers(1, top, (2, columns)) for top in (4, 12, 40) for columns in (2, 3, 4) for _ in range(3)]
    tables += [np.array([[5, 5, 5], [5, 5, 5]]), np.array([[0, 3, 9], [400, 250, 300]])]
    calls = (f"cat(fisher.test(matrix(c({','.join(map(str, t.T.ravel()))}), 2))$p.value, '')" for t in tables)
    assert [exact_test(table).p_value for table in tables] == pytest.approx(rscript("\n".join(calls)), rel=1e-6)


@pytest.mark.parametrize(
    ("table", "exact"),
    [
        ([[10_000, 20_100, 30_000], [10_200, 20_000, 30_300]], True),
        ([[1_000_000, 2_003_000, 3_000_000], [1_002_000, 2_000_000, 3_000_000]], False),
        ([[100, 120, 90, 100, 80, 100], [110, 100, 100, 90, 100, 100]], False),
    ],
)
def test_large_tables_approach_the_chi_square_test(table, exact):
    assert exact_test(table) == (pytest.approx(chi2_contingency(table).pvalue, abs=0.005), exact)


def test_empty_groups_and_outcomes_carry_no_evidence():
    assert exact_test([[0, 0, 0], [3, 2, 1]]).p_value == exact_test([[4, 0], [3, 0]]).p_value == 1
    assert exact_test([[11, 1, 0, 1], [20, 5, 0, 15]]) == exact_test([[11, 1, 1], [20, 5, 15]])
    assert 0 <= exact_test([[5000, 0, 0], [0, 5000, 5000]]).p_value < 1e-12
