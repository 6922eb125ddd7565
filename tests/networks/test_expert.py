import numpy as np
import polars as pl
import pytest
from pytest import approx

from survpath.errors import DataError, StudyError, SurvpathWarning
from survpath.networks.core.tables import unseen_rows
from survpath.networks.files import load_network


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"table": {"yes": [0.9, 0.3], "no": [0.5, 0.5]}}, "row disease = yes: the probabilities are 0.9, 0.3"),
        ({"table": {"yes": [1.5, -0.5], "no": [0.5, 0.5]}}, "none below 0"),
        ({"table": {"yes": [float("nan"), 1], "no": [0.5, 0.5]}}, "must add up to 1"),
        ({"table": {"yes": [1, 0]}}, "no row for disease = no"),
        ({"table": {"yes": [1], "no": [1, 0]}}, "one probability for each of positive, negative"),
        ({"table": {"*": [1, 0], "no": [0, 1]}}, "cover it already"),
        ({"table": {"maybe": [1, 0]}}, "'maybe' is not a state of 'disease'"),
        ({"table": {"yes, no": [1, 0]}}, "one state for each of disease"),
        ({"parents": ["diseas"]}, "Did you mean 'disease'"),
        ({"parents": ["test"]}, "circle"),
        ({"states": ["a", "a"]}, "a name of its own"),
        ({"parent": ["disease"]}, "Did you mean 'parents'"),
    ],
)
def test_a_faulty_definition_is_explained(harvard, change, message):
    harvard["nodes"]["test"] |= change
    with pytest.raises(StudyError, match=message):
        load_network(harvard)


def test_an_unfilled_table_gives_no_answer(harvard):
    del harvard["nodes"]["test"]["table"]
    with pytest.raises(StudyError, match="'test' has no probabilities"):
        load_network(harvard).query("test")


def test_oversized_networks_are_refused_before_any_table_is_made():
    roots = {f"r{number}": {"states": list("abcdefghij")} for number in range(15)}
    child = {"states": ["y", "n"], "parents": list(roots), "table": {", ".join("*" * 15): "y"}}
    with pytest.raises(StudyError, match="limit of 4,194,304 cells"):
        load_network({"nodes": roots | {"child": child}})
    with pytest.raises(StudyError, match="from 1 to 500"):
        load_network({"nodes": {f"n{number}": {"states": ["a", "b"]} for number in range(501)}})


def test_a_rare_combination_that_no_patient_has_keeps_the_experts_row_and_is_pointed_out():
    rare = {"states": ["yes", "no"], "probabilities": [0.001, 0.999]}
    either = {"yes, yes": "no", "no, no": "no", "*, *": "yes"}
    model = load_network(
        {"nodes": {"A": rare, "B": rare, "C": {"states": ["yes", "no"], "parents": ["A", "B"], "table": either}}}
    )
    number = np.arange(600_000)
    model = model.update(
        pl.DataFrame({"A": number < 600, "B": number >= 599_400, "C": (number < 600) | (number >= 599_400)})
    )
    assert unseen_rows(model.network).rows() == [("C", "A = yes, B = yes")]
    assert model.query("C", {"A": "yes", "B": "yes"})["no"] == 1


def test_confidence_counts_per_row_however_rare_the_parents_state(harvard):
    harvard["nodes"]["test"]["table"]["yes"] = {"probabilities": [0.9, 0.1], "confidence": 30}
    patients = [{"disease": "yes", "test": "negative"}] * 10 + [{"disease": "no", "test": "positive"}] * 10
    table = load_network(harvard).update(patients).network["test"].table
    assert table[:, 0] == approx([27 / 40, 10.5 / 20])


@pytest.mark.parametrize("suffix", [".json", ".toml"])
def test_updating_in_two_steps_through_a_file_equals_updating_at_once(harvard, tmp_path, suffix):
    first, second = [{"disease": "yes", "test": "negative"}] * 3, [{"disease": "no", "test": "positive"}] * 5
    load_network(harvard).update(first).save(tmp_path / f"first{suffix}")
    stepwise, at_once = (
        load_network(tmp_path / f"first{suffix}").update(second),
        load_network(harvard).update(first + second),
    )
    for name in ("disease", "test"):
        assert stepwise.network[name].table == approx(at_once.network[name].table)


def test_em_removes_the_bias_of_counting_when_blanks_depend_on_another_finding():
    random = np.random.default_rng(0)
    disease = random.random(20_000) < 0.3
    positive = random.random(20_000) < np.where(disease, 0.9, 0.2)
    verified = pl.Series(disease).set(pl.Series(~positive & (random.random(20_000) < 0.8)), None)
    nodes = {"disease": {"states": ["yes", "no"]}, "test": {"states": ["yes", "no"], "parents": ["disease"]}}
    model, patients = load_network({"nodes": nodes}), pl.DataFrame({"disease": verified, "test": positive})
    assert model.update(patients).query("disease")["yes"] > 0.5
    assert model.update(patients, em_steps=50).query("disease")["yes"] == approx(0.3, abs=0.015)


def test_data_with_a_state_that_the_network_lacks_are_refused(harvard):
    with pytest.raises(DataError, match="row 2, column 'test': 'unclear'"):
        load_network(harvard).update([{"test": "positive", "disease": "no"}, {"test": "unclear", "disease": "no"}])


def test_a_state_that_reads_like_a_blank_is_still_a_state():
    model = load_network({"nodes": {"result": {"states": ["+", "-"]}}})
    assert model.update([{"result": "-"}] * 3 + [{"result": "NA"}]).query("result")["-"] == approx(3.5 / 4)


def test_an_expert_network_predicts_for_a_table_and_ignores_the_targets_own_column(harvard):
    patients = [{"ID": "007", "Test": "Positive", "disease": "no"}, {"ID": "8"}, {"ID": "9", "Test": "unclear"}]
    with pytest.warns(SurvpathWarning, match="1 of 3 patients"):
        table = load_network(harvard).predict(patients, target="disease")
    assert table["patient"].to_list() == ["007", "8", "9"]
    assert table["disease=yes"].to_list() == approx([100 / 5095, 0.001, 0.001])
    assert "'unclear'" in table["note"][2]


def test_a_patient_with_impossible_findings_gets_a_reason_and_spoils_nobody_else(angiogram):
    table = angiogram.predict([{"death": "yes", "harm": "none"}, {"death": "no", "harm": "stroke"}], target="test")
    assert table["test=CA"].to_list() == [None, 1]
    assert "cannot occur" in table["note"][0]


def test_a_slip_in_a_header_or_a_table_without_evidence_is_refused(harvard):
    model = load_network(harvard)
    with pytest.raises(DataError, match="no column 'test', but there is 'tset'"):
        model.update([{"disease": "no", "tset": "positive"}])
    with pytest.raises(DataError, match="No column names a node"):
        model.predict([{"disease": "no", "result": "positive"}], target="disease")
