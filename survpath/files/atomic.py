"""Replace a file in one step, or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from survpath.errors import FileError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose bytes become `path` only if the block finishes; an earlier file survives any failure."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            with open(path, "wb") as device:  # a pipe or /dev/stdout must be written to, not replaced
                yield device
            return
        target = Path(path).resolve()
        draft = target.with_name(f".survpath-{secrets.token_hex(6)}.part")
        try:
            with open(draft, "xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(
            f"{path}: cannot be written ({error.strerror or error}). Check the folder and the free space."
        ) from error


def write_file(path: PathLike, content: str | bytes) -> None:
    with replacing(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
