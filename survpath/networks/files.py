"""Opening a network in whichever form its file's name says."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from survpath.cohort.study.loading import read_toml
from survpath.errors import FileError, StudyError, located
from survpath.files.atomic import PathLike
from survpath.files.text import decode
from survpath.networks.expert import definition, exchange
from survpath.networks.model import NetworkModel

MAX_BYTES = 50_000_000


def load_network(source: PathLike | Mapping[str, Any]) -> NetworkModel:
    """Open a saved network, a readable .toml file (or a dict of that shape), or a .bif, .xmlbif or .net file."""
    if isinstance(source, Mapping):
        return NetworkModel(definition.from_definition(dict(source)))
    path = Path(source)
    suffix = path.suffix.lower()
    if suffix == ".toml":
        return NetworkModel(definition.from_definition(read_toml(path), str(path)))
    if suffix not in exchange.FORMATS:
        return NetworkModel.load(path)
    try:
        with located(path):
            if path.stat().st_size > MAX_BYTES:
                raise StudyError(f"The file is larger than the limit of {MAX_BYTES // 10**6} MB for a network.")
            return NetworkModel(exchange.from_text(decode(path.read_bytes(), str(path))[0], exchange.FORMATS[suffix]))
    except OSError as error:
        raise FileError(f"{path}: cannot be opened ({error.strerror}). Check the name.") from error
