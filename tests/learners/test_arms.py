import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from survpath.learners.arms import Sample, tune


@given(st.lists(st.integers(0, 30), min_size=5, max_size=80), st.integers(0, 99))
def test_a_patients_rows_share_a_fold(patients, seed):
    rng, patient = np.random.default_rng(seed), np.array(patients)
    event, treated = rng.random((2, len(patient))) < 0.5
    rows = Sample(np.ones(len(patient)), event, x=np.zeros((len(patient), 1)), treated=treated, patient=patient)
    fold = rows.folds(seed, 4).of_row
    assert len(set(zip(patients, fold, strict=True))) == len(set(patients))


def test_tuning_keeps_the_step_that_is_best_over_all_folds_and_then_loses_patience():
    paths = [iter([5, 1, 2, 4, 4, 0]), iter([5, 4, 2, 1, 4, 0])]
    assert tune(paths, lambda _, loss: loss, patience=2) == [2, 2]
