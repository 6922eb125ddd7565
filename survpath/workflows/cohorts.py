"""Reading a cohort together with the external cohorts that it is tested on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from survpath.cohort.cohort import Cohort
from survpath.cohort.study import Study
from survpath.cohort.study.loading import StudyLike, load_study
from survpath.errors import StudyError
from survpath.workflows.reading import read


def read_cohorts(data: Any, study: StudyLike, tests: Mapping[str, Any]) -> tuple[Cohort, dict[str, Cohort]]:
    """Each is a file or frame, which is read by the one study, or a `Cohort` that has been read already."""
    loaded = load_study(study)
    for name, test in tests.items():
        if shared := _shared_table(loaded, data, test):
            raise StudyError(
                f"The cohort {name} would be joined to the training cohort's {shared}. Give it a folder with its own "
                "tables, or write {data} for the main file's name in the file names under [tables]."
            )
    cohort, *others = (each if isinstance(each, Cohort) else read(each, loaded) for each in (data, *tests.values()))
    return cohort, dict(zip(tests, others, strict=True))


def _shared_table(study: Study, ours: Any, theirs: Any) -> str | None:
    """A further table that both files would be joined to."""
    if not (isinstance(ours, str | Path) and isinstance(theirs, str | Path)):
        return None
    fixed = (table.file for table in study.tables.values() if table.file and "{data}" not in table.file)
    return next((f for f in fixed if (Path(ours).parent / f).resolve() == (Path(theirs).parent / f).resolve()), None)
