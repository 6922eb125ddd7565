import msgspec
import pytest

from survpath.cohort.reading import read_visits
from survpath.cohort.study.loading import load_study
from survpath.errors import StudyError
from survpath.model.schema import _without_sources

TYPED = '[data]\npatient = "id"\ntime = "day"\nevent = "dead"\nend = "end"\nunit = "months"\nevent_values = [2]\n'
TYPED += '[slices]\ncount = 4\n[features]\nx = "auto"\ny = ["y > 1"]\n[labels]\nx = "Größe in µm"\n'


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TYPED.replace("\n", "\r"), "utf-8"),
        (TYPED, "utf-8-sig"),
        (TYPED, "utf-16"),
        (TYPED, "cp1252"),
        (TYPED.replace(" = ", "\u00a0=\u00a0"), "utf-8"),
        (TYPED.replace("[data]", "[Data]").replace("event_values", "Event-Values").replace("auto", "AUTO"), "utf-8"),
        (
            TYPED.replace("months", "Month").replace("4", '"4"').replace("[2]", "2").replace('["y > 1"]', '"y > 1"'),
            "utf-8",
        ),
    ],
)
def test_a_study_as_people_type_it(write, text, encoding):
    assert load_study(write(text, "typed.toml", encoding)) == load_study(write(TYPED, "clean.toml"))


@pytest.mark.parametrize(
    ("sections", "keys", "message"),
    [
        ({}, {"patinet": "id"}, "unknown key 'data.patinet'. Did you mean 'patient'"),
        ({"slice": {}}, {}, "Did you mean 'slices'"),
        ({}, {"unit": "dayz"}, "data.unit: 'dayz' is not a choice. Did you mean 'days'"),
        ({"slices": {"count": 10**6}}, {}, "slices.count: Expected a whole number <= 200"),
        ({"features": {"alk": {"phos": "auto"}}}, {}, '"alk.phos" is one name, put it in quotes'),
        ({}, {"follow_up": "os"}, "exactly one of"),
        ({}, {"event": None}, "needs event"),
        ({}, {"time": None}, "use data.follow_up"),
        ({}, {"event_values": [1], "competing_values": ["1"]}, "both"),
        ({}, {"carry_months": {"y": 3}}, "data.carry_months"),
        ({"features": {"END": "auto"}}, {}, "part of the outcome"),
        ({"features": {"x": "auto"}, "rename": {"x": "dead"}}, {}, "part of the outcome"),
        ({"features": {"x": ["y > 1"]}, "derived": {"y": '"end" - day'}}, {}, "part of the outcome"),
        ({"features": {"x": ["id = 7"]}}, {}, "identifies the patient"),
        ({"features": {"x": ["_months_left > 1"]}}, {}, "reserved"),
        ({"treatments": {"op": "X = 1"}}, {}, "never a splitting feature"),
        ({"features": {"x": []}}, {}, "reads no column"),
        ({"derived": {"x": "y + 1", "y": "x + 1"}}, {}, "computed from itself"),
        ({"key_nodes": {"treatment": "op"}}, {}, "not under"),
        ({"tables": {"labs": {"file": "../labs.csv"}}}, {}, "in the data file's folder"),
        ({"tables": {"labs": {"file": "/home/labs.csv"}}}, {}, "in the data file's folder"),
        ({"features": {f"x{n}": "auto" for n in range(1001)}}, {}, "limit is 1,000"),
        ({"features": {"x": ["x > 1"] * 5001}}, {}, "limit is 5,000"),
    ],
)
def test_a_faulty_study_is_explained(study, sections, keys, message):
    with pytest.raises(StudyError, match=message):
        load_study(study(sections, **keys))


def test_broken_toml_names_the_file_and_line(write):
    with pytest.raises(StudyError, match=r"study.toml: not valid TOML.*line 2"):
        load_study(write("[data]\npatient = id", "study.toml"))


def test_a_study_from_a_model_is_checked_again(study):
    tampered = msgspec.structs.replace(load_study(study()), derived={"y": "(SELECT 1)"})
    with pytest.raises(StudyError, match="only compute on one row"):
        read_visits([{"id": "A", "day": 0}], tampered, {})


def test_a_saved_study_names_no_patient(study):
    private = load_study(study(include="ID NOT IN ('A17')", query="FROM t WHERE id <> 'A17'"))
    assert _without_sources(private) == load_study(study())
    assert _without_sources(load_study(study(include="x > 1"))).data.include == "x > 1"
