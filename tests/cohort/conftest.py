import textwrap

import pytest

from survpath import read


@pytest.fixture
def write(tmp_path):
    """Save a table that is typed out in a test."""

    def save(text, name="visits.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(textwrap.dedent(text).lstrip("\n").encode(encoding))
        return path

    return save


@pytest.fixture
def study():
    """A study of columns id, day, dead, end and x. Keywords change `[data]`, and None removes a key."""

    def make(sections=None, **changes):
        data = {"patient": "id", "time": "day", "event": "dead", "end": "end", **changes}
        data = {key: value for key, value in data.items() if value is not None}
        return {"data": data, "features": {"x": "auto"}, **(sections or {})}

    return make


@pytest.fixture
def cohort_of(write, study):
    return lambda text, sections=None, **changes: read(write(text), study(sections, **changes))
