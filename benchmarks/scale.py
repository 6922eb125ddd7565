"""How time and memory grow with the cohort, through the command line, on simulated patients.

python -m benchmarks.scale [--quick] [--only NAME]...
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

# Each job runs on this many patients, and on ten times as many.
JOBS = {
    "check": 100_000,
    "fit --method cascade --no-individual": 100_000,
    "fit": 100_000,
    "compare": 2_000,
    "restage": 100_000,
}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float  # of the largest process


def run(*arguments):
    start = time.perf_counter()
    command = [sys.executable, "-m", "survpath", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"survpath {arguments[0]} failed: {messages}")
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, gigabytes)


def cohort(folder, patients):
    """The data and study arguments of a simulated cohort in Parquet."""
    place = folder / str(patients)
    if not place.exists():
        run("simulate", "--patients", patients, "--seed", patients, "--parquet", "-o", place)
    return place / "visits.parquet", "--study", place / "study.toml"


def measure(job, folder, patients):
    data, model, table = cohort(folder, patients), folder / "model.json", folder / "result.parquet"
    if job != "restage":
        return run(*job.split(), *data, "-o", folder / "fitted.json" if job.startswith("fit") else table)
    if not model.exists():
        run("fit", *cohort(folder, 2_000), "-o", model)
    return run("restage", model, data[0], "-o", table)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="a tenth of the patients")
    parser.add_argument("--only", action="append", choices=JOBS, help="run this job alone; repeatable")
    arguments = parser.parse_args()
    print("| Command | Patients | Seconds | CPU seconds | Peak GB | Patients a second | Time against a tenth (CPU) |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for job in arguments.only or JOBS:
            fewer = JOBS[job] // (10 if arguments.quick else 1)
            small, large = (measure(job, Path(folder), patients) for patients in (fewer, 10 * fewer))
            ratio = f"{large.seconds / small.seconds:.1f} ({large.cpu_seconds / small.cpu_seconds:.1f})"
            for patients, cost, growth in ((fewer, small, ""), (10 * fewer, large, ratio)):
                figures = f"{cost.seconds:.1f} | {cost.cpu_seconds:.1f} | {cost.gigabytes:.2f}"
                print(f"| `{job}` | {patients:,} | {figures} | {patients / cost.seconds:,.0f} | {growth} |", flush=True)


if __name__ == "__main__":
    main()
