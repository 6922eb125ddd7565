from survpath import load, simulate


def test_the_demo_writes_a_model_a_map_and_a_report_and_says_what_to_try(cli, tmp_path):
    done = cli("demo", "--patients", 60, cwd=tmp_path)
    folder = tmp_path / "survpath-demo"
    assert load(folder / "model.json").patients == 60
    assert (folder / "map.png").read_bytes().startswith(b"\x89PNG")
    assert "simulated" in (folder / "report.html").read_text(encoding="utf-8")
    tried = next(line.split()[1:] for line in done.stdout.splitlines() if "survpath restage" in line)
    cli(*tried, cwd=tmp_path)


def test_the_demo_leaves_other_work_alone(cli, tmp_path):
    (tmp_path / "model.json").write_text("mine")
    assert "would be replaced" in cli("demo", "-o", tmp_path, ok=False).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_report_exports_beside_the_page_but_never_over_its_input(cli, tmp_path):
    visits, study = simulate(10).write(tmp_path)
    arguments = ["--study", study, "--bootstrap", 0, "-o", tmp_path / "report.html", "--export", tmp_path]
    assert "10 patients" in cli("report", visits, *arguments).stdout
    written = {path.name for path in tmp_path.iterdir()}
    assert {"report.html", "figure-cascade-map.pdf", "table-flow.csv", "tables.xlsx", "cascade.dot"} <= written
    assert "is an input" in cli("report", visits.replace(tmp_path / "table-flow.csv"), *arguments, ok=False).stderr
