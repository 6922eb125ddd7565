"""Files of each format version, fitted to simulated patients, still open whole and give the answers they gave."""

import json
from pathlib import Path

import msgspec
import polars as pl
import pytest
from fastapi.testclient import TestClient
from polars.testing import assert_frame_equal

import survpath
from survpath.bedside.app import create_app
from survpath.files.saved import FORMAT_VERSION

HERE = Path(__file__).parent
KINDS = {
    "survpath model": (survpath.load, lambda model, visits: model.restage(visits, history=True)),
    "survpath effects": (survpath.load_effects, lambda model, visits: model.recommend(visits)),
    "survpath network": (survpath.load_network, lambda model, visits: model.predict(visits)),
}
FILES = sorted(HERE.glob("version-*/*.json"))


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_the_current_version_has_a_file_of_each_kind():
    kinds = {json.loads(file.read_bytes())["kind"] for file in HERE.glob(f"version-{FORMAT_VERSION}/*.json")}
    assert kinds == set(KINDS)


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_opens_whole_and_answers_as_it_did(file):
    document = json.loads(file.read_bytes())
    load, answer = KINDS[document["kind"]]
    model = load(file)
    assert holds(json.loads(msgspec.json.encode(model, enc_hook=lambda array: array.tolist())), document["content"])
    if (answers := file.with_suffix(".csv")).exists():
        expected = pl.read_csv(answers, infer_schema_length=None)
        found = answer(model, file.with_name("visits.csv")).select(expected.columns)
        assert_frame_equal(found, expected, check_dtypes=False, abs_tol=1e-5)


def test_a_cascade_of_format_1_says_why_it_should_be_refitted(cli, tmp_path):
    file = HERE / "version-1" / "cascade.json"
    with pytest.warns(survpath.SurvpathWarning, match="should be refitted.*newest visit"):
        model = survpath.load(file)
    assert "should be refitted" in cli("restage", file, file.with_name("visits.csv")).stderr
    client = TestClient(create_app(model), base_url="http://localhost:8000")
    assert (
        "should be refitted" in client.post("/page/restage", json={"visits": [{"date": "2020-01-01"}]}).json()["html"]
    )
    model.save(tmp_path / "again.json")
    with pytest.warns(survpath.SurvpathWarning, match="should be refitted"):
        survpath.load(tmp_path / "again.json")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("file", ["version-1/fused.json", "version-2/cascade.json"])
def test_other_maps_open_quietly(file):
    assert not survpath.load(HERE / file).map.looks_ahead
