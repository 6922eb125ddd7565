"""How long the whole cohort report takes, and which part takes it.

python -m benchmarks.report --cohorts DIR
python -m benchmarks.report --simulated 300 1500 10000
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

from survpath.analyses.cohort_report import analyse_cohort
from survpath.cohort.simulate import simulate
from survpath.report.cohort import present


def measure(name, data, study, refits):
    start = time.perf_counter()
    analysis = analyse_cohort(data, study, refits=refits)
    analysed = time.perf_counter()
    report = present(analysis)
    size = len(report.html().encode())
    drawn = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        report.export(folder)
    times = (drawn - start, analysed - start, drawn - analysed, time.perf_counter() - drawn)
    print(f"| {name} | {' | '.join(f'{seconds:.1f}' for seconds in times)} | {size / 1e6:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=Path, help="folder with hcc.csv, pbcseq.csv and their study files")
    parser.add_argument("--simulated", type=int, nargs="*", default=[], help="sizes of simulated cohorts")
    parser.add_argument("--quick", action="store_true", help="20 bootstrap refits, not 200")
    arguments = parser.parse_args()
    refits = 20 if arguments.quick else 200
    warnings.simplefilter("ignore")
    print("| Cohort | Report, s | Of which analysis, s | Drawing, s | Export besides, s | Page, MB |")
    print("|---|---|---|---|---|---|")
    for name in ("hcc", "pbcseq") if arguments.cohorts else ():
        measure(name, arguments.cohorts / f"{name}.csv", arguments.cohorts / f"{name}.toml", refits)
    for patients in arguments.simulated or ([] if arguments.cohorts else [1500]):
        simulation = simulate(patients)
        measure(f"simulated, {patients:,}", simulation.visits, simulation.study, refits)


if __name__ == "__main__":
    main()
