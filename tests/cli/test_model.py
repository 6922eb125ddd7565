import io
import subprocess
import sys

import polars as pl
import pytest

import survpath


@pytest.fixture(scope="module")
def folder(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("model")
    survpath.simulate(400, seed=1).write(folder)
    for method in ("cascade", "fused"):
        cli("fit", "visits.csv", "--study", "study.toml", "--method", method, "-o", f"{method}.json", cwd=folder)
    return folder


def test_restage_prints_what_the_library_gives(folder, cli):
    printed = pl.read_csv(io.StringIO(cli("restage", "fused.json", "visits.csv", "--history", cwd=folder).stdout))
    expected = survpath.load(folder / "fused.json").restage(folder / "visits.csv", history=True)
    columns = ["patient", "slice", "node", "survival_12m", "risk", "individual_survival_12m", "note"]
    assert printed.select(columns).rows() == expected.select(columns).rows()


def test_show_gives_a_tree_a_card_a_table_and_a_nodes_reasons(folder, cli):
    assert "└─ S1B" in cli("show", "cascade.json", cwd=folder).stdout
    assert "Points card" in cli("show", "fused.json", cwd=folder).stdout
    assert "inflated by selection" in cli("show", "cascade.json", "--node", "root", cwd=folder).stdout
    assert cli("show", "cascade.json", "--table", cwd=folder).stdout.startswith("node,slice,")
    assert "no node 'S1Z'" in cli("show", "cascade.json", "--node", "S1Z", cwd=folder, ok=False).stderr


def test_no_command_writes_over_its_input_or_leaves_half_a_file(folder, cli):
    before = (folder / "visits.csv").read_bytes(), (folder / "cascade.json").read_bytes()
    assert "is an input" in cli("restage", "fused.json", "visits.csv", "-o", "visits.csv", cwd=folder, ok=False).stderr
    (folder / "bad.csv").write_text("patient,date\nA,2020-01-01\n")
    cli("fit", "bad.csv", "--study", "study.toml", "-o", "cascade.json", cwd=folder, ok=False)
    assert ((folder / "visits.csv").read_bytes(), (folder / "cascade.json").read_bytes()) == before


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "polars"}),
        (["restage", "fused.json", "visits.csv"], {"scipy", "pandas", "altair", "lightgbm", "sklearn", "networkx"}),
    ],
)
def test_quick_commands_import_nothing_heavy(folder, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "survpath", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, cwd=folder, check=True).stderr
    assert not unwanted & {line.split("|")[-1].strip() for line in log.splitlines()}


def test_a_notebook_displays_the_map(folder):
    assert "text/html" in survpath.load(folder / "cascade.json")._repr_mimebundle_()
