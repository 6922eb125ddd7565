import io

import polars as pl
import pytest

from survpath.learners.ensemble import LEARNERS
from survpath.treatment.simulation import simulate_treatment

STUDY = """
data = { event = "died", follow_up = "months", unit = "months" }
features = { x1 = "auto", x3 = "auto" }
treatments = { therapy = "therapy = 1" }
"""
FIT = ["effects", "fit", "cohort.csv", "--study", "study.toml", "-o", "effects.json"]


@pytest.fixture
def folder(tmp_path):
    frame = simulate_treatment(500)[0]
    frame.write_csv(tmp_path / "cohort.csv")
    frame.select("x1", "x3").head(12).write_csv(tmp_path / "new.csv")
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path


def test_fit_then_recommend(cli, folder):
    fitted = cli(*FIT, "--treatment", "therapy", "--horizon", 24, "--learner", "cox", cwd=folder)
    assert "Adjusted for: x1, x3" in fitted.stderr
    done = cli("effects", "recommend", "effects.json", "new.csv", "--curves", "curves.csv", cwd=folder)
    table, curves = pl.read_csv(io.StringIO(done.stdout)), pl.read_csv(folder / "curves.csv")
    assert table["patient"].to_list() == list(range(1, 13))
    areas = curves.group_by("patient").agg(gap=(pl.col("survival_treated") - pl.col("survival_untreated")).mean() * 24)
    assert table["effect_months"].to_list() == pytest.approx(areas.sort("patient")["gap"].to_list(), abs=0.05)


def test_misspelt_names_are_refused_and_nothing_is_written(cli, folder):
    assert "Did you mean 'therapy'" in cli(*FIT, "--treatment", "terapy", ok=False, cwd=folder).stderr
    assert (
        "Did you mean 'bites'" in cli(*FIT, "--treatment", "therapy", "--learner", "bits", ok=False, cwd=folder).stderr
    )
    assert not (folder / "effects.json").exists()


def test_help_names_every_learner(cli):
    text = "".join(cli("effects", "fit", "--help").stdout.split())
    assert all(learner in text for learner in LEARNERS)
