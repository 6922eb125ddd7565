"""Time every command and public function, then run the accuracy comparison.

python -m benchmarks [--quick] [--cohorts DIR]
"""

import argparse
import subprocess
import sys

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--quick", action="store_true", help="small inputs only")
parser.add_argument("--cohorts", help="the folder with the public cohorts; without it, accuracy is on simulated ones")
options = parser.parse_args()
quick, cohorts = ["--quick"] * options.quick, ["--cohorts", options.cohorts] if options.cohorts else []
for arguments in (["benchmarks.timing", *quick], ["benchmarks.accuracy", *quick, *cohorts]):
    subprocess.run([sys.executable, "-m", *arguments], check=True)
