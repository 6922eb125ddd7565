import numpy as np
import pytest

from survpath.treatment.explain import enumerated, sampled


@pytest.mark.parametrize("shapley", [enumerated, sampled])
def test_a_worked_game_whose_last_finding_has_two_columns(shapley):
    def predict(x):
        return (2 * x[:, 0] + x[:, 0] * x[:, 1] + x[:, 2] - x[:, 3])[:, None]

    values = shapley(predict, np.array([1.0, 4, 5, 2]), np.zeros((1, 4)), np.array([0, 1, 2, 2]), 3)
    assert values[:, 0] == pytest.approx([2 + 2, 2, 3])
