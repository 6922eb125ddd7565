"""The visits of all batches as one frame, without ever holding two copies of it."""

import numpy as np
import polars as pl


class Stack:
    """Numbers go straight to their final place. Room that is never written to costs no memory."""

    def __init__(self, room: int) -> None:
        self._room, self._height = room, 0
        self._numbers: dict[str, np.ndarray] = {}
        self._others: list[pl.DataFrame] = []
        self._spans: list[tuple[slice, pl.Schema]] = []

    def add(self, batch: pl.DataFrame) -> None:
        span = slice(self._height, self._height + batch.height)
        numbers = [cells for cells in batch if cells.dtype == pl.Float64]
        for cells in numbers:
            if cells.name not in self._numbers:
                self._numbers[cells.name] = np.empty(self._room)
            self._numbers[cells.name][span] = cells.to_numpy()
        self._others.append(batch.drop(cells.name for cells in numbers))
        self._spans.append((span, batch.schema))
        self._height = span.stop

    def frame(self) -> pl.DataFrame:
        frame = pl.concat(self._others, how="diagonal", rechunk=True)
        self._others.clear()
        # A column that is text in one batch is a number in another only by being blank there.
        for name in [name for name in self._numbers if name not in frame]:
            values = self._numbers[name][: self._height]
            for span in (span for span, schema in self._spans if name not in schema):
                values[span] = self._unstated(name, span, frame)
            frame = frame.hstack([pl.Series(name, values, nan_to_null=True)])
        return frame.select(dict.fromkeys(name for _, schema in self._spans for name in schema).keys())

    @staticmethod
    def _unstated(name: str, span: slice, frame: pl.DataFrame) -> np.ndarray | float:
        """A batch lacks a column if none of its values was carried, or none was a range."""
        if not name.startswith("_carried:"):
            return np.nan
        return np.where(frame[name.removeprefix("_carried:")][span].is_null(), np.nan, 0.0)
