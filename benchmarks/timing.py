"""Time and peak memory of every command and public function, on a small and a large simulated cohort.

python -m benchmarks.timing [--quick] [--only TEXT]...
"""

import argparse
import contextlib
import inspect
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import warnings
from pathlib import Path

import survpath
from benchmarks.scale import run

SIZES = (300, 3000)
DATA = "visits.csv --study study.toml"
# In order: later jobs use the files of earlier ones.
COMMANDS = [
    "--help",
    "simulate --patients {patients} -o .",
    "init visits.csv -o draft.toml",
    f"check {DATA}",
    f"fit {DATA} --method cascade --no-individual -o cascade.json",
    f"fit {DATA} -o model.json",
    "show model.json",
    "restage model.json visits.csv --history -o staged.csv",
    "restage model.json visits.csv --alive-on 2016-01-01 --horizons 6,12,60 --curves curves.csv -o staged.csv",
    "chart model.json visits.csv --patient P0000001 -o patient.png",
    "worklist model.json visits.csv -o worklist.csv",
    "explain model.json visits.csv --patient P0000001",
    "validate model.json visits.csv --by sex --report validation.html -o validated.csv",
    "recalibrate model.json visits.csv -o local.json",
    f"compare {DATA} -o compared.csv",
    f"report {DATA} -o report.html",
    f"effects fit {DATA} --treatment resection -o effects.json",
    "effects recommend effects.json visits.csv -o advice.csv",
    f"effects report {DATA} --treatment resection -o effects.html",
    f"network fit {DATA} --horizons 12,24,36 -o network.json",
    "network predict network.json visits.csv -o risks.csv",
    "network query network.json --target survival_24m --given lesions=3",
    "network counterfactual expert.toml --target disease --given test=positive --do test=negative",
    "network show network.json",
    "network convert network.json -o network.bif",
    "network recalibrate network.json visits.csv -o recalibrated.json",
    "network update expert.toml tested.csv -o updated.json",
    f"network validate {DATA} --horizons 12,24,36 -o validated.csv",
    f"network report {DATA} --horizons 12,24,36 -o network.html",
    f"guideline {DATA} --guideline bclc -o compliance.csv --report guideline.html",
    "demo -o demo",
]
EXPERT = """
nodes.disease = { states = ["yes", "no"], probabilities = [0.1, 0.9] }
nodes.test = { states = ["positive", "negative"], parents = ["disease"], table = { yes = [0.9, 0.1], no = [0.1, 0.9] } }
"""


def calls(patients):
    """Each public function with its arguments; a result is kept under the name before the equals sign."""
    return [
        f"simulate({patients})",
        "draft_study('visits.csv')",
        "check('visits.csv', 'study.toml')",
        "cohort = read('visits.csv', 'study.toml')",
        "stage(cohort)",
        "cascade = fit(cohort, method='cascade', individual=False)",
        "fit(cohort, method='fused')",
        "model = load('model.json')",
        "model.restage('visits.csv')",
        "restage(model, 'visits.csv', every_visit=True, horizons=[6, 12, 60])",
        "model.curves('visits.csv')",
        "chart(model, 'visits.csv', 'P0000001')",
        "worklist(model, 'visits.csv')",
        "make_worklist(model, 'visits.csv', alive_on='2019-01-01')",
        "explain(model, 'visits.csv', 'P0000001')",
        "validate(model, 'visits.csv')",
        "run_validation(model, 'visits.csv', by='year')",
        "validation_report(model, 'visits.csv').save('validation.html')",
        "recalibrate(model, 'visits.csv')",
        "picture = chart(model)",
        "save_chart(picture, 'map.svg')",
        "to_graphml(model.map)",
        "to_dot(model.map)",
        "node_curves(model, cohort, ['S1A', 'S1B'])",
        "treatment_curves(model, cohort, 'S1A', 'resection')",
        "transitions(model, cohort, 'S1A', 'resection')",
        "subcohort(cohort, 'metastasis = 1')",
        "compare(cohort, models=['cascade'])",
        "run_comparison(cohort)",
        "split_stability(cohort, cascade)",
        "cohort_report(cohort, refits=0)",
        "fit_effects(cohort, 'resection')",
        "effects = load_effects('effects.json')",
        "effects.recommend('visits.csv')",
        "explain_effects(effects, 'few.csv')",
        "average_effects(cohort, 'resection')",
        "node_effects(cohort, model.map, 'resection')",
        "analysis = analyse_effects(cohort, 'resection', learner='cox')",
        "effects_report(analysis).save('effects.html')",
        "fit_network(cohort, [12, 24])",
        "network = load_network('network.json')",
        "network.predict('visits.csv')",
        "validation = validate_network(cohort, [12, 24], folds=3)",
        "network_report(validation).save('network.html')",
        "compliance = follow_guideline('visits.csv', 'study.toml')",
        "pathways = fit_pathways(compliance)",
        "what_if(pathways, 'P0000001')",
        "guideline_report(pathways).save('guideline.html')",
    ]


def time_commands(patients, wanted):
    Path("expert.toml").write_text(EXPERT)
    Path("tested.csv").write_text("disease,test\n" + "yes,positive\nno,negative\n" * (patients // 2))
    for command in COMMANDS:
        words = command.format(patients=patients).split()
        if wanted(command) or words[0] == "simulate" or "fit" in words:
            cost = run(*words)
            shown = [word for word in words if word.replace("-", "").isalpha() and word not in ("-o", "--study")]
            yield " ".join(dict.fromkeys(shown[: 4 if words[0] == "fit" else 3])), cost.seconds, cost.gigabytes
    if wanted("serve"):
        yield "serve, to the first page", time_to_serve(), None


def time_to_serve():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command, start = [sys.executable, "-m", "survpath", "serve", "model.json", "--port", str(port)], time.perf_counter()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while time.perf_counter() - start < 30:
                with contextlib.suppress(OSError), direct.open(f"http://127.0.0.1:{port}/"):
                    return time.perf_counter() - start
                time.sleep(0.02)
        finally:
            server.terminate()
    raise SystemExit("survpath serve did not start")


def time_calls(patients, wanted):
    """In this process, so that memory is the peak while the call runs, with all that is already loaded."""
    Path("few.csv").write_text("".join(Path("visits.csv").read_text().splitlines(keepends=True)[: patients // 10]))
    names = {name: getattr(survpath, name) for name in survpath.__all__}
    functions = {name for name, value in names.items() if inspect.isfunction(value)} - {"demo", "serve"}
    if untimed := [name for name in functions if not any(f"{name}(" in call for call in calls(0))]:
        raise SystemExit(f"Add these to the benchmark: {', '.join(untimed)}")
    for call in calls(patients):
        if wanted(call) or " = " in call.partition("(")[0]:
            with contextlib.suppress(OSError):
                Path("/proc/self/clear_refs").write_text("5")  # Linux: start the peak afresh
            start = time.perf_counter()
            exec(call, names)
            yield call.split(" = ", " = " in call.partition("(")[0])[-1], time.perf_counter() - start, peak_gigabytes()


def peak_gigabytes():
    with contextlib.suppress(OSError):
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="the small cohort alone")
    parser.add_argument("--only", action="append", help="jobs that contain this text, and what they need")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    def wanted(job):
        return not options.only or any(text in job for text in options.only)

    sizes, folder = SIZES[: 1 if options.quick else 2], Path(tempfile.mkdtemp())
    try:
        for title, timer in (("Command", time_commands), ("Function", time_calls)):
            columns = []
            for patients in sizes:
                (folder / str(patients)).mkdir(exist_ok=True)
                with contextlib.chdir(folder / str(patients)):
                    columns.append(list(timer(patients, wanted)))
            print(f"\n| {title} |", *(f"{size:,} patients: s | GB |" for size in sizes))
            print("|---|" + "--:|--:|" * len(sizes))
            for row in zip(*columns, strict=True):
                cells = (f"{seconds:.2f} | {f'{peak:.2f}' if peak else '-'} |" for _, seconds, peak in row)
                print(f"| `{row[0][0]}` |", *cells, flush=True)
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
