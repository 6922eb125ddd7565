"""The study: what the columns mean, and every setting of an analysis."""

from typing import Literal

from msgspec.structs import replace

from survpath.cohort.study.data import Data, OtherTable
from survpath.cohort.study.effects import Effects
from survpath.cohort.study.maps import KeyNodeSettings, MapSettings, Slices
from survpath.cohort.study.network import NetworkSettings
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
    network: NetworkSettings = NetworkSettings()

    def meaning_of(self, table: str) -> object:
        """A table of the study, less what bears on no visit's values or slice."""
        return replace(self.slices, origin="end") if table == "slices" else getattr(self, table)
