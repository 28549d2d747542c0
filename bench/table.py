"""Turns samples into tables: medians, the ratio to the best peer, and the floor."""

from statistics import geometric_mean

from libraries import LUCID
from rows import LINE, UNIT_SCALES, Row
from samples import ANY, Samples

FLOOR = "floor"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def cell(samples: Samples, row: Row, column: str, placement: str) -> str:
    is_line = column == FLOOR and row.floor == LINE
    value = samples.line(placement) if is_line else samples.figure(row.name, column, placement)
    if value is not None:
        return figure(value * UNIT_SCALES[row.unit])
    if column == FLOOR or (row.name, column) in samples.untried:
        return ""
    return "unseen" if samples.launches[row.name, column] else "failed"


def ratio(samples: Samples, row: Row, libraries: list[str], placement: str) -> float | None:
    """The best peer's time over Lucid's; none if a peer that works was not seen so placed."""
    times = {name: samples.figure(row.name, name, placement) for name in libraries
             if samples.launches[row.name, name]}
    ours = times.pop(LUCID, None)
    peers = [time for time in times.values() if time]
    if not ours or not peers or len(peers) < len(times) or row.unit == "%":
        return None
    return min(peers) / ours


def markdown(lines: list[list[str]]) -> list[str]:
    """A table that also lines up in a terminal."""
    first, *widths = (max(map(len, column)) for column in zip(*lines))
    ruled = [lines[0], ["-" * first, *("-" * (width - 1) + ":" for width in widths)], *lines[1:]]
    return [" | ".join(["| " + title.ljust(first), *map(str.rjust, cells, widths)]) + " |"
            for title, *cells in ruled]


def summary(ratios: list[float | None]) -> list[str]:
    gains = [gain for gain in ratios if gain]
    return [f"\nOver {len(gains)} ratios: geometric mean {geometric_mean(gains):.2f},"
            f" lowest {min(gains):.2f}. Above 1, Lucid is faster.\n"] if gains else []


def heading(samples: Samples, placement: str) -> list[str]:
    line = samples.line(placement)
    if placement == ANY or not line:
        return []
    return [f"With the cores {placement} ({figure(line * 1e6)} us to pass a cache line):\n"]


def render_rows(samples: Samples, rows: list[Row], libraries: list[str], placement: str) -> str:
    lines = [["Row", "Unit", *libraries, "best peer / lucid", FLOOR]]
    ratios = [ratio(samples, row, libraries, placement) for row in rows]
    for row, gain in zip(rows, ratios):
        lines.append([row.title, row.unit,
                      *(cell(samples, row, name, placement) for name in libraries),
                      f"{gain:.2f}" if gain else "", cell(samples, row, FLOOR, placement)])
    return "\n".join(heading(samples, placement) + markdown(lines) + summary(ratios))


def render_sweep(samples: Samples, rows: list[Row], libraries: list[str], placement: str) -> str:
    """A line for each operation and a column for each size: Lucid's time, and the ratio."""
    sizes = sorted({row.size for row in rows})
    lines = {row.title: [row.title] + [""] * len(sizes) for row in rows}
    ratios = [ratio(samples, row, libraries, placement) for row in rows]
    for row, gain in zip(rows, ratios):
        text = cell(samples, row, LUCID, placement) + (f" ({gain:.1f})" if gain else "")
        lines[row.title][1 + sizes.index(row.size)] = text
    titles = ["us (best peer / lucid), by bytes", *(f"{size:,}" for size in sizes)]
    return "\n".join(heading(samples, placement) + markdown([titles, *lines.values()])
                     + summary(ratios))
