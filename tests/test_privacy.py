"""One patient is given marked values, and everything that is written is searched for them."""

import base64
import re
import zipfile

import polars as pl
import pytest

import survpath
from survpath.cohort.rare import RARE
from survpath.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore::survpath.errors.SurvpathWarning")
MARKS = r"(?i)zanzibar|quokka|P0000007|(?<![\w.,])(98[78],?\d\d\d\b|9\.8[78]\d*e\+?0?5|21\.0317|4321\.5\b)"


@pytest.fixture(scope="module")
def marked():
    simulation = survpath.simulate(300, seed=3)
    own = pl.col("patient") == "P0000007"

    def planted(name, value):
        return pl.when(own).then(pl.lit(value)).otherwise(name).alias(name)

    visits = simulation.visits.with_columns(
        planted("sex", "male, flew in from Zanzibar"),
        planted("afp", 987654.3),
        planted("age", 21.0317),
        dose=pl.when(own).then(4321.5).otherwise(pl.col("lesions") % 2 * 10),
        ward=pl.when(own).then(pl.lit("Quokka")).otherwise(pl.format("W{}", pl.col("lesions") % 2)),
    )
    study = simulation.study
    study["features"] |= {"sex": "auto", "age": "auto", "dose": "auto", "ward": ["ward = 'W1'"]}
    return visits, study


def cascade(visits, study):
    return survpath.fit(visits, study, method="cascade", individual=False)


def text_of(path):
    if path.suffix in (".xlsx", ".docx"):
        with zipfile.ZipFile(path) as book:
            return " ".join(book.read(name).decode() for name in book.namelist() if name.endswith(".xml"))
    text = path.read_text(encoding="utf-8")
    return text + " ".join(base64.b64decode(link).decode() for link in re.findall(r"csv;base64,([\w+/=]+)", text))


def test_nothing_that_is_written_holds_one_patients_value(marked, tmp_path, monkeypatch):
    monkeypatch.setattr("survpath.report.figures.SUFFIXES", (".svg", ".png"))
    cohort = survpath.read(*marked)
    pathways = survpath.fit_pathways(survpath.follow_guideline(*marked, "bclc"), [12], resamples=5)
    effects = survpath.analyse_effects(cohort, "tace", learner="cox")
    models = survpath.fit(cohort), cascade(*marked), effects.model, survpath.fit_network(cohort, [12]), pathways.model
    reports = (
        survpath.cohort_report(*marked, refits=3, folds=2),
        survpath.effects_report(effects),
        survpath.network_report(survpath.validate_network(cohort, [12], folds=2, with_rivals=False)),
        survpath.guideline_report(pathways),
    )
    for number, model in enumerate(models):
        model.save(tmp_path / f"{number}.json")
    for number, report in enumerate(reports):
        report.save(tmp_path / f"{number}.html", export=tmp_path / str(number))
    written = [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".png"]  # made from SVG
    assert len(written) > 60
    assert {str(path): found[0] for path in written if (found := re.search(MARKS, text_of(path)))} == {}


def test_a_range_does_not_follow_one_patient(marked):
    visits, study = marked
    old, older = (cascade(visits.with_columns(pl.col("age").replace(21.0317, age)), study) for age in (103.0, 117.0))
    assert old.schema.ranges == older.schema.ranges
    assert old.schema.ranges["age"].high < 100


def test_no_other_patients_note_holds_it(marked):
    note = cascade(*marked).restage(marked[0].head(1).with_columns(sex=pl.lit("other")))["note"].item()
    assert "known: female, male)" in note


def test_rare_texts_are_pooled_but_still_decide_rules():
    kinds = ["common"] * 30 + [f"type {letter}" for letter in "abcdef"]
    rows = pl.DataFrame({"kind": kinds, "t": range(1, 37), "dead": 1})
    study = {"data": {"follow_up": "t", "event": "dead"}, "features": {"kind": "auto", "b": ["kind LIKE '%b'"]}}
    cohort = survpath.read(rows, study)
    assert cohort.columns["kind"].levels == ["common", RARE]
    assert cohort.visits["kind"].to_list() == ["common"] * 30 + [RARE] * 6
    assert cohort.visits["_rule:kind LIKE '%b'"].arg_true().to_list() == [31]


def test_a_level_that_is_rare_only_in_a_test_cohort_keeps_its_meaning(marked):
    visits, study = marked
    first = visits.unique("patient", keep="first", maintain_order=True)
    chosen = pl.concat([first.filter(sex="male").head(8), first.filter(sex="female").head(2)]).sort("patient")
    few = survpath.read(chosen, study)
    assert RARE in few.visits["sex"]
    assert sorted(cascade(*marked).schema.cohort(few).visits["sex"]) == sorted(chosen["sex"])


def test_the_error_for_a_file_without_a_header_quotes_no_row(marked, tmp_path):
    visits, study = marked
    visits.filter(patient="P0000007").write_csv(tmp_path / "bare.csv", include_header=False)
    for run in (lambda file: survpath.read(file, study), survpath.draft_study):
        with pytest.raises(DataError, match="first row seems to hold data") as error:
            run(tmp_path / "bare.csv")
        assert not re.search(MARKS, str(error.value))
