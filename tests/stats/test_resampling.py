import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from survpath.stats.resampling import Folds, bootstrap


def test_folds_share_out_patients_and_marks_evenly():
    marked = np.arange(103) < 10
    folds = Folds.deal(np.arange(103), 5, 1, marked).of_row
    assert np.ptp(np.bincount(folds)) == 1
    assert np.bincount(folds[marked]).tolist() == [2] * 5


@given(st.lists(st.integers(0, 30), min_size=1), st.integers(2, 6), st.integers(0, 99))
def test_a_patient_s_rows_stay_together_and_come_back_in_order(patient, count, seed):
    patient = np.array(patient)
    folds = Folds.deal(patient, count, seed)
    assert not any(set(patient[held_in]) & set(patient[held_out]) for held_in, held_out in folds)
    assert folds.gather(folds.held_out).tolist() == list(range(len(patient)))
    copies = np.bincount(bootstrap(patient, seed, count), minlength=len(patient))
    by_patient = set(zip(patient, copies, strict=True))
    assert len(by_patient) == len(set(patient)) == sum(times for _, times in by_patient)
