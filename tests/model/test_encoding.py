import numpy as np
import polars as pl

from survpath.model.encoding import encode, learn_findings


def encoded(values):
    table = pl.DataFrame({"value": values})
    return encode(learn_findings(table, np.arange(len(values))), table)[:, 0]


def test_a_normal_tail_is_kept_whole():
    values = np.random.default_rng(0).normal(size=1000)
    np.testing.assert_allclose(encoded(values), (values - values.mean()) / values.std(), atol=1e-9)


def test_a_wild_value_neither_dominates_nor_squeezes_the_rest():
    values = np.random.default_rng(0).normal(size=1000)
    found = encoded(np.append(values, 1e6))
    assert 3 < found[-1] < 4.5
    np.testing.assert_allclose(found[:-1], (values - values.mean()) / values.std(), atol=0.05)


def test_a_skewed_value_is_logged():
    logs = np.random.default_rng(0).normal(size=1000)
    assert np.corrcoef(encoded(np.exp(2 * logs)), logs)[0, 1] > 0.99
