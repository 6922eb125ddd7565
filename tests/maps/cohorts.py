"""Small cohorts with a known structure."""

import numpy as np
import polars as pl

from survpath import read

DATA = {"patient": "id", "time": "day", "event": "dead", "end": "end"}


def one_visit_each(time, event, features=None, **columns):
    """A cohort of one slice. Features are "auto" unless given."""
    visits = pl.DataFrame(
        {"id": np.arange(len(time)), "day": 0, "end": time, "dead": np.asarray(event, int), **columns}
    )
    features = features or dict.fromkeys(columns, "auto")
    return read(visits, {"data": DATA | {"unit": "months"}, "features": features, "slices": {"count": 1}})


def followed(patients, seed, *, missing=0.0):
    """Up to four quarterly visits, some missed, in which `size`, `marker` and grade B are harmful."""
    rng = np.random.default_rng(seed)
    size = rng.normal(size=(patients, 1)) + 0.4 * rng.normal(size=(patients, 4))
    marker, grade = rng.random((patients, 4)) < 0.3, rng.choice(list("AB"), (patients, 4))
    day = np.arange(4) * 91 - rng.integers(0, 40, (patients, 4)) * (np.arange(4) > 0)
    death = day + np.ceil(rng.exponential(900 * np.exp(-0.8 * size - 0.9 * marker - 0.5 * (grade == "B"))))
    death[:, :3][death[:, :3] > day[:, 1:]] = np.inf
    end = np.minimum(death.min(axis=1), rng.integers(400, 2000, patients))
    table = pl.DataFrame(
        {
            "id": np.arange(patients).repeat(4).astype(str),
            "day": day.ravel(),
            "size": np.where(rng.random(size.size) < missing, np.nan, (50 + 15 * size.ravel()).round()),
            "marker": np.where(rng.random(size.size) < missing, np.nan, marker.ravel()),
            "grade": grade.ravel(),
            "end": end.repeat(4),
            "dead": (end == death.min(axis=1)).repeat(4).astype(int),
            "attends": (rng.random(size.size) < 0.85) | (day.ravel() == 0),
        },
        nan_to_null=True,
    )
    return table.filter("attends", pl.col("day") < pl.col("end")).drop("attends")


def study(**changes):
    features = {"size": "auto", "marker": "auto", "grade": "auto"}
    return {"data": dict(DATA), "features": features, "slices": {"count": 4}} | changes
