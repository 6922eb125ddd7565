import pytest

from survpath.cohort.simulate import simulate
from survpath.workflows.compare import read_cohorts


@pytest.fixture(scope="session")
def simulated():
    def cohort(patients, seed=0, kind="hcc"):
        simulation = simulate(patients, seed=seed, kind=kind)
        return read_cohorts(simulation.visits, simulation.study)[0]

    return cohort
