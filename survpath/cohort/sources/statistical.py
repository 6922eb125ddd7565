"""The data files of SPSS, SAS, Stata and R."""

import importlib
import warnings
from typing import Any

import numpy as np

from survpath.cohort.sources.frames import pandas_table
from survpath.cohort.sources.table import File, Table, choose, open_file
from survpath.cohort.study.data import Source
from survpath.errors import DataError

READSTAT = {
    ".sav": ("read_sav", "SPSS"),
    ".zsav": ("read_sav", "SPSS"),
    ".por": ("read_por", "SPSS"),
    ".sas7bdat": ("read_sas7bdat", "SAS"),
    ".xpt": ("read_xport", "SAS"),
    ".dta": ("read_dta", "Stata"),
}
R_DATA = (".rdata", ".rda", ".rds")
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 7 * 86400}


def read_statistical(file: File, suffix: str) -> Table:
    """Labelled values keep their codes."""
    function, maker = READSTAT[suffix]
    with open_file(file) as stream:
        frame, _ = getattr(_extra("pyreadstat", file), function)(stream, output_format="polars")
    return Table.of(str(file), frame.lazy, f"a {maker} file")


def read_r(file: File, suffix: str, source: Source) -> Table:
    rdata = _extra("rdata", file)
    import pandas as pd

    def times(seconds: Any, attributes: dict) -> Any:
        zone = next(iter(attributes.get("tzone", [])), "") or "UTC"
        return pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone).tz_localize(None)

    constructors = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(np.ma.filled(days.astype(float), np.nan), unit="D"),
        "POSIXct": times,
        "difftime": lambda counts, attributes: pd.to_timedelta(counts * _SECONDS[attributes["units"][0]], unit="s"),
    }
    with open_file(file) as stream, warnings.catch_warnings(action="ignore"):  # of classes such as a tibble's
        found = rdata.read_rda(stream, constructor_dict=constructors, default_encoding=source.encoding or "utf-8")
    objects = {"data": found} if suffix == ".rds" else found
    frames = {str(name): value for name, value in objects.items() if isinstance(value, pd.DataFrame)}
    return pandas_table(frames[choose(file, source.table, list(frames), "data frame")], str(file), "an R data file")


def _extra(module: str, file: File) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise DataError(f"{file}: this format needs another package. Run: pip install {module}") from None
