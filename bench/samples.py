"""What the runs measured, sorted by how the two cores were placed at the time.

A virtual machine's cores move near to and far from each other every few seconds, which changes the
time to pass a cache line fivefold. A fair ratio compares batches from the same placement.
"""

from bisect import insort
from collections import defaultdict
from dataclasses import dataclass
from math import sqrt
from statistics import median

ANY = "any"
PLACEMENTS_DIFFER = 2.5  # the least ratio of cache line times that means two placements
SHARED_CORE = 2e-6  # a slower cache line transfer has waited for the scheduler


@dataclass(frozen=True)
class Batch:
    seconds: float
    lines: tuple[float, ...] = (0, 0)  # cache line times before and after; 0 if not measured


class Samples:
    def __init__(self) -> None:
        self.launches: dict[tuple[str, str], list[list[Batch]]] = defaultdict(list)
        self.untried: set[tuple[str, str]] = set()  # rows that a library cannot build
        self.lines: list[float] = []
        self.divide = 0.0  # the time that divides near from far; 0 if all are alike

    def add(self, row: str, column: str, batches: list[Batch]) -> None:
        self.launches[row, column].append(batches)
        for batch in batches:
            if 0 < batch.lines[0] < SHARED_CORE:
                insort(self.lines, batch.lines[0])
        if self.lines:
            margin = len(self.lines) // 20
            low, high = self.lines[margin], self.lines[-1 - margin]
            self.divide = sqrt(low * high) if high > PLACEMENTS_DIFFER * low else 0

    def placements(self) -> list[str]:
        return ["near", "far"] if self.divide else [ANY]

    def is_in(self, line: float, placement: str) -> bool:
        if not line or placement == ANY:
            return line < SHARED_CORE
        return line < SHARED_CORE and (line < self.divide) == (placement == "near")

    def line(self, placement: str) -> float | None:
        lines = [line for line in self.lines if self.is_in(line, placement)]
        return median(lines) if lines else None

    def figures(self, row: str, column: str, placement: str) -> list[float]:
        """For each launch that has any, the median of its batches in that placement."""
        chosen = ([batch.seconds for batch in launch
                   if all(self.is_in(line, placement) for line in batch.lines)]
                  for launch in self.launches[row, column])
        return [median(seconds) for seconds in chosen if seconds]

    def figure(self, row: str, column: str, placement: str) -> float | None:
        figures = self.figures(row, column, placement)
        return median(figures) if figures else None
