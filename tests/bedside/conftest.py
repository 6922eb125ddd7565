from pathlib import Path
from types import SimpleNamespace

import pytest

from survpath import fit
from survpath.cohort.simulate import simulate
from survpath.model.reading import read
from survpath.networks.fitting import fit_network
from survpath.treatment.model import fit_effects


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    """A saved file of each kind, fitted on one simulated cohort, and visits of other patients."""
    folder = tmp_path_factory.mktemp("clinic")
    simulation = simulate(700)
    study = simulation.study
    study["labels"]["ast"] = "<b>AST</b>"
    study["network"] = {"bins": 3, "score": "bic", "penalty": 10, "entry": 0}
    cohort = read(simulation.visits, study)
    made = {
        "model": fit(cohort, method="cascade"),
        "effects": fit_effects(cohort, "tace", learner="cox"),
        "network": fit_network(cohort, [12, 24]),
    }
    for name, model in made.items():
        model.save(folder / f"{name}.json")
    visits = simulate(30, seed=5).visits.drop("died", "last_contact")
    visits.write_csv(folder / "new.csv")
    expert = Path(__file__).parents[2] / "examples/expert_network.toml"
    files = [*(folder / f"{name}.json" for name in made), expert]
    return SimpleNamespace(**made, files=files, visits=visits, csv=folder / "new.csv")
