"""Opening a saved file of any kind."""

from pathlib import Path

from survpath.files.atomic import PathLike
from survpath.model.saved import load_any
from survpath.networks.expert.exchange import FORMATS
from survpath.networks.files import load_network
from survpath.networks.model import NetworkModel
from survpath.prognosis.model import Model
from survpath.treatment.model import EffectsModel


def load(path: PathLike) -> Model | EffectsModel | NetworkModel:
    """Open a saved model, effects or network; also a network written as .toml, .bif, .xmlbif or .net."""
    if Path(path).suffix.lower() in (".toml", *FORMATS):
        return load_network(path)
    kinds: list[type[Model | EffectsModel | NetworkModel]] = [Model, EffectsModel, NetworkModel]
    return load_any(path, kinds)
