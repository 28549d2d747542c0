"""Turns samples into the table: medians, the ratio to the best peer, and the floor."""

from statistics import geometric_mean, median

from libraries import LUCID
from rows import UNIT_SCALES, Row

FLOOR = "floor"

# By row name and column (a library's name, or FLOOR).
Samples = dict[tuple[str, str], list[float]]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def cell(samples: Samples, row: Row, column: str) -> str:
    values = samples.get((row.name, column))
    if values:
        return figure(median(values) * UNIT_SCALES[row.unit])
    return "" if column == FLOOR else "failed"


def ratio(samples: Samples, row: Row, libraries: list[str]) -> float | None:
    """The best peer's time over Lucid's."""
    times = {name: median(values) for name in libraries
             if (values := samples.get((row.name, name)))}
    ours = times.pop(LUCID, None)
    return min(times.values()) / ours if ours and times and row.unit != "%" else None


def render(samples: Samples, rows: list[Row], libraries: list[str]) -> str:
    """A Markdown table that also lines up in a terminal."""
    lines = [["Row", "Unit", *libraries, "best peer / lucid", FLOOR]]
    ratios = [ratio(samples, row, libraries) for row in rows]
    for row, gain in zip(rows, ratios):
        lines.append([row.title, row.unit, *(cell(samples, row, name) for name in libraries),
                      f"{gain:.2f}" if gain else "", cell(samples, row, FLOOR)])
    first, *widths = (max(map(len, column)) for column in zip(*lines))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    text = [" | ".join(["| " + title.ljust(first), *map(str.rjust, cells, widths)]) + " |"
            for title, *cells in lines]
    if gains := [gain for gain in ratios if gain]:
        text.append(f"\nOver {len(gains)} ratios: geometric mean {geometric_mean(gains):.2f},"
                    f" lowest {min(gains):.2f}. Above 1, Lucid is faster.")
    return "\n".join(text)
