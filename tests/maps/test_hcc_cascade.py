"""The cascade on the public HCC cohort, against splits that two independent implementations found."""

import tomllib

import polars as pl
import pytest

from survpath import fit, read

pytestmark = pytest.mark.filterwarnings("ignore::survpath.errors.SurvpathWarning")


@pytest.mark.parametrize(("defaults", "expected"), [(False, "hcc-paper-splits.csv"), (True, "hcc-landmark-splits.csv")])
def test_finds_exactly_the_expected_splits(shared, defaults, expected):
    study = tomllib.loads((shared / "data/hcc-paper.toml").read_text())
    if defaults:
        del study["slices"]["gaps"], study["map"]["adjust"]
    else:
        study["slices"]["origin"] = "visit"
    model = fit(read(shared / "data/hcc.csv", study), method="cascade", individual=False)
    nodes = model.nodes().drop_nulls("split_rule")
    found = nodes.select(
        pl.col("slice") + 1, "path", "split_rule", "split_patients", "split_deaths", "split_patients_yes"
    )
    assert sorted(found.rows()) == sorted(pl.read_csv(shared / "expected" / expected).rows())
