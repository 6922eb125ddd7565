"""The study: what the columns mean, and every setting of an analysis."""

from typing import Literal

from msgspec.structs import replace

from survpath.cohort.study.data import Data, OtherTable
from survpath.cohort.study.effects import Effects
from survpath.cohort.study.maps import KeyNodeSettings, MapSettings, Slices
from survpath.cohort.study.network import Network
from survpath.cohort.study.section import Section
from survpath.cohort.study.staging import Staging


class Study(Section, frozen=True):
    data: Data
    tables: dict[str, OtherTable] = {}
    rename: dict[str, str] = {}
    derived: dict[str, str] = {}
    features: dict[str, Literal["auto"] | list[str]] = {}
    treatments: dict[str, str] = {}
    labels: dict[str, str] = {}
    units: dict[str, str] = {}
    slices: Slices = Slices()
    map: MapSettings = MapSettings()
    key_nodes: KeyNodeSettings = KeyNodeSettings()
    staging: Staging = Staging()
    effects: Effects = Effects()
    network: Network = Network()

    def meaning_of(self, table: str) -> object:
        """A table of the study, less what bears on no visit's values or slice."""
        return replace(self.slices, origin="end") if table == "slices" else getattr(self, table)

    def for_saving(self) -> "Study":
        """The study as a model file holds it: without file names, queries, or a list of patients to include."""
        from survpath.cohort.study.names import Names

        names, include = Names(self), self.data.include
        ids = names.header_keys([self.data.patient] if self.data.patient else [])
        private = include and ids & names.header_keys(names.read_by(include))
        tables = {name: replace(table, file=None, query=None) for name, table in self.tables.items()}
        return replace(self, data=replace(self.data, query=None, include=None if private else include), tables=tables)
