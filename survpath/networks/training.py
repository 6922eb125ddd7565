"""How a network was learned, and so how it reads patients."""

import msgspec

from survpath.model.notes import Note
from survpath.model.schema import Schema
from survpath.networks.guidelines.guideline import Guideline
from survpath.networks.risk.findings import Source
from survpath.networks.risk.tuning import Choice


class Training(msgspec.Struct, frozen=True):
    schema: Schema
    sources: dict[str, Source]  # for each node that is read from the starting visit
    patients: int
    events: int  # up to the last horizon
    choice: Choice
    landmark: float = 0.0  # every answer is for those alive at this month
    notes: list[Note] = []
    guideline: Guideline | None = None
    advised_as: dict[str, list[str]] = {}  # the states of `treatment` that each of the guideline's options stands for
