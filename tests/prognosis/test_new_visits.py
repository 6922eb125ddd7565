"""New visits that are unlike the training ones, or that have a bad cell."""

import warnings

import polars as pl
import pytest

import survpath
from survpath.cohort.simulate import simulate
from survpath.errors import DataError, StudyError, SurvpathWarning

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


@pytest.fixture(scope="module")
def training():
    return simulate(400, seed=1)


@pytest.fixture(scope="module")
def model(training):
    return survpath.fit(training.visits, training.study)


@pytest.fixture(scope="module")
def new():
    return simulate(60, seed=2).visits


def answers_and_warnings(ask, visits, **settings):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        return ask(visits, **settings), " ".join(str(each.message) for each in said)


def test_clean_files_of_any_size_stay_quiet(model, new):
    ids = new["patient"].unique(maintain_order=True).to_list()
    for chosen in [ids, *(ids[n : n + size] for size in (1, 3, 12) for n in range(0, 24, size))]:
        table, said = answers_and_warnings(model.restage, new.filter(pl.col("patient").is_in(chosen)))
        assert not said
        assert not table["note"].str.contains("cannot be|hardly ever|future|another ID").any()


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (pl.col("diameter_mm") / 10, "'diameter_mm' is about 10 times lower"),
        (pl.col("bilirubin_umol_l") / 17.1, "'bilirubin_umol_l' is about 20 times lower"),
        (pl.col("metastasis") + 1, "1 for yes: metastasis"),
        (pl.col("date").dt.offset_by("200y"), "in the future"),
        (pl.col("sex").str.slice(0, 1).replace("f", "w"), "'sex' mostly holds"),
    ],
)
def test_a_column_unlike_training_is_named(model, new, change, warning):
    assert warning in answers_and_warnings(model.restage, new.with_columns(change))[1]


@pytest.mark.parametrize(("name", "value"), [("metastasis", 2), ("afp", -1)])
def test_a_value_that_cannot_be_is_not_used(model, new, name, value):
    def restaged(cell):
        return answers_and_warnings(
            model.restage, new.with_columns(new[name].clone().scatter(0, cell)), every_visit=True
        )[0]

    wrong, blank = restaged(value), restaged(None)
    assert wrong.drop("note").equals(blank.drop("note"))
    assert f"cannot be was not used: {name}" in wrong["note"][0]


@pytest.mark.parametrize(
    ("name", "value", "note"),
    [
        ("lesions", 99, "at an earlier visit, outside"),
        ("age", 35, "one patient's: age"),
        ("patient", "p1", "another ID"),
    ],
)
def test_an_earlier_visit_is_checked_too(model, new, name, value, note):
    visits = new.filter(pl.len().over("patient") > 2, pl.col("age") > 50).head(3).with_columns(patient=pl.lit("P1"))
    table, _ = answers_and_warnings(model.restage, visits.with_columns(visits[name].clone().scatter(0, value)))
    assert note in table["note"][-1]


@pytest.mark.parametrize("kind", ["restage", "recommend", "predict"])
def test_one_bad_cell_costs_one_patient(training, model, new, kind):
    cohort = survpath.read(training.visits, training.study)
    ask = {
        "restage": lambda: model.restage,
        "recommend": lambda: survpath.fit_effects(cohort, "tace", learner="cox").recommend,
        "predict": lambda: survpath.fit_network(cohort, [12]).predict,
    }[kind]()
    with pytest.warns(SurvpathWarning, match="no answer for 1 of 60 patients"):
        table = ask(new.with_columns(new["afp"].cast(pl.String).scatter(0, "clotted")))
    assert table[1:].equals(ask(new)[1:])
    assert table["note"][0] == "no answer, because of row 1, column 'afp': 'clotted' is not a number. Correct it"
    assert not table[0].select(pl.col(pl.Float64)).drop("horizon_months", strict=False).count().sum_horizontal().item()


def test_a_bad_cell_after_the_date_asked_about_costs_nothing(model, new):
    last = new["date"].arg_max()
    spoilt = new.with_columns(new["afp"].cast(pl.String).scatter(last, "clotted"))
    when = new["date"].sort()[-20]
    assert model.restage(spoilt, as_of=when).equals(model.restage(new, as_of=when))


def test_a_file_in_which_nobody_can_be_read_is_refused(model, new):
    with pytest.raises(DataError, match="'clotted' is not a number") as error:
        model.restage(new.with_columns(afp=pl.lit("clotted")))
    assert "data.missing" not in str(error.value)


@pytest.mark.parametrize("run", [survpath.fit, survpath.cohort_report])
def test_a_feature_that_gives_the_outcome_away_is_refused(training, run):
    study = training.study | {"features": {"age": "auto", "marker": "auto"}}
    visits = training.visits.with_columns(marker=pl.col("died") * 2 + 1)
    with pytest.raises(StudyError, match=r"'marker' may give the outcome away.*known_in_time"):
        run(visits, study)
    study["data"] = study["data"] | {"known_in_time": ["marker"]}
    assert survpath.fit(visits, study, method="cascade", individual=False).patients == 400


def test_yes_is_one_only_where_training_had_no_other_numbers(model, new):
    first = new.filter(patient=new["patient"][0]).head(1).to_dicts()[0]
    assert model.restage([first | {"metastasis": "yes"}]).equals(model.restage([first | {"metastasis": 1}]))
    with pytest.raises(DataError, match="'y' is not a number"):
        model.restage([first | {"lesions": "y"}])
