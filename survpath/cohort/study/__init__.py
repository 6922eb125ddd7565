"""The study: what the columns mean, and every setting of an analysis."""

from typing import Literal

from survpath.cohort.study.data import Data
from survpath.cohort.study.effects import Effects
from survpath.cohort.study.maps import KeyNodeSettings, MapSettings, Slices
from survpath.cohort.study.network import Network
from survpath.cohort.study.section import Section
from survpath.cohort.study.staging import Staging


class Study(Section, frozen=True):
    data: Data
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
