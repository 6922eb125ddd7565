"""Warnings raised while answering belong to whoever asked, and never to the server's log."""

import warnings
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any

from survpath.errors import SurvpathWarning

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@asynccontextmanager
async def keep_warnings_from_the_log(_app: object) -> AsyncIterator[None]:
    """Installed once for the server's life, since `catch_warnings` in each request would mix up their threads."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", SurvpathWarning)
        otherwise = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *details: Any, **named: Any) -> None:
            if (collected := _collected.get()) is None:
                otherwise(message, category, *details, **named)
            elif issubclass(category, SurvpathWarning) and str(message) not in collected:
                collected.append(str(message))

        warnings.showwarning = show
        yield


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
