import polars as pl
import pytest

from survpath.stats.normal import chi_square_p
from survpath.validation.verdict import give_verdict, with_outcomes

KINDS = {"cascade": "model", "fused": "model", "individual": "model", "bclc": "staging"}


def verdict(error=0.01, **c_index):
    overall = [
        {
            "cohort": "held-out",
            "system": name,
            "c_index": c,
            "lower": c - 0.03,
            "upper": c + 0.03,
            "note": None,
            "patients": 500,
        }
        for name, c in c_index.items()
    ]
    differences = [
        {"cohort": "held-out", "system": a, "versus": b, "difference": gap, "p_value": chi_square_p((gap / error) ** 2)}
        for a in c_index
        for b in c_index
        if a not in (b, "bclc") and (gap := c_index[a] - c_index[b]) is not None
    ]
    return give_verdict(pl.DataFrame(overall), with_outcomes(pl.DataFrame(differences), KINDS), {"bclc": "BCLC"}, KINDS)


def test_holm_adjustment_worked_by_hand():
    p = [0.04, 0.001, None, 0.03, 0.6]
    table = pl.DataFrame({"system": list("abcde"), "p_value": p, "difference": [1, -1, None, 1, 1]})
    found = with_outcomes(table.with_columns(cohort=pl.lit("held-out"), versus=pl.lit("bclc")), KINDS)
    assert found["adjusted_p"].to_list() == pytest.approx([0.09, 0.004, None, 0.09, 0.6])
    assert found["outcome"].to_list()[:3] == ["no clear difference", "worse", "not estimable"]


def test_the_best_model_is_recommended_and_each_is_set_against_staging():
    found = verdict(cascade=0.65, fused=0.71, individual=0.76, bclc=0.70)
    assert found.use == "individual"
    assert "Where a map is wanted, use the fused map." in found.sentences[0]
    for words in ("cascade is worse (−0.050", "fused map is not clearly different", "individual estimate is better"):
        assert words in found.sentences[-1]


def test_a_simpler_model_wins_only_if_the_gap_is_small_and_unclear():
    assert verdict(cascade=0.65, fused=0.755, individual=0.76).use == "fused"
    assert verdict(cascade=0.65, fused=0.755, individual=0.76, error=0.001).use == "individual"
    assert verdict(cascade=0.65, fused=0.73, individual=0.76, error=0.05).use == "individual"


def test_a_staging_system_that_wins_is_named_first():
    assert verdict(cascade=0.6, fused=0.65, bclc=0.75).sentences[0].startswith("Prefer BCLC")


def test_no_model_is_recommended_without_evidence_that_it_beats_chance():
    found = verdict(cascade=0.5, fused=0.5, individual=0.528)
    assert found.use is None
    assert found.sentences[0].startswith("Use none")
