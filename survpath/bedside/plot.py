"""Survival curves in pixels. The page draws plain SVG, since a chart library takes longer than a whole answer may."""

from dataclasses import dataclass

import numpy as np

WIDTH, HEIGHT = 350, 170
_LONGEST_MONTHS = 60


@dataclass(frozen=True)
class Line:
    label: str
    colour: str
    months: np.ndarray
    survival: np.ndarray
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None
    dashed: bool = False


@dataclass(frozen=True)
class Plot:
    lines: list[Line]
    until: float

    @classmethod
    def of(cls, lines: list[Line], until: float | None = None) -> "Plot":
        known = max(float(line.months[np.isfinite(line.survival)].max(initial=0)) for line in lines)
        return cls(lines, until or min(known, _LONGEST_MONTHS) or 1)

    def x(self, months: float) -> float:
        return round(WIDTH * months / self.until, 1)

    def y(self, share: float) -> float:
        return round(HEIGHT * (1 - share), 1)

    @property
    def ticks(self) -> list[int]:
        step = next((step for step in (1, 3, 6, 12, 24, 60) if self.until <= 6 * step), 240)
        return list(range(0, int(self.until) + 1, step))

    def curve(self, line: Line) -> str:
        return " ".join(self._points(line.months, line.survival))

    def band(self, line: Line) -> str:
        if line.lower is None or line.upper is None:
            return ""
        return " ".join(self._points(line.months, line.upper) + self._points(line.months, line.lower)[::-1])

    def _points(self, months: np.ndarray, shares: np.ndarray) -> list[str]:
        shown = np.isfinite(shares) & (months <= self.until + 1e-9)
        return [f"{self.x(x)},{self.y(y)}" for x, y in zip(months[shown].tolist(), shares[shown].tolist(), strict=True)]
