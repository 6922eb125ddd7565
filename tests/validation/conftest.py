import pytest

from survpath.cohort.simulate import simulate
from survpath.model.reading import read


@pytest.fixture(scope="session")
def simulated():
    def cohort(patients, seed=0, kind="hcc"):
        simulation = simulate(patients, seed=seed, kind=kind)
        return read(simulation.visits, simulation.study)

    return cohort
