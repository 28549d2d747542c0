"""Turns samples into tables: medians, the ratio to the best peer, and the floor."""

from statistics import geometric_mean

from libraries import LUCID
from rows import KIB, LINE, MIB, UNIT_SCALES, Row
from samples import ANY, Samples

FLOOR = "floor"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def seconds(samples: Samples, row: Row, column: str, placement: str) -> float | None:
    is_line = column == FLOOR and row.floor == LINE
    return samples.line(placement) if is_line else samples.figure(row.name, column, placement)


def cell(samples: Samples, row: Row, column: str, placement: str) -> str:
    value = seconds(samples, row, column, placement)
    if value is not None:
        return figure(value * UNIT_SCALES[row.unit])
    if column == FLOOR or (row.name, column) in samples.untried:
        return ""
    return "unseen" if samples.launches[row.name, column] else "failed"


def ratio(samples: Samples, row: Row, libraries: list[str], placement: str) -> float | None:
    """The best peer's time over Lucid's; None if a working peer has no time in this placement."""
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
            f" lowest {min(gains):.2f}, {sum(gain < 1 for gain in gains)} under 1."
            " Above 1, Lucid is faster.\n"] if gains else []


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
    return "\n".join(heading(samples, placement) + markdown(lines)
                     + summary([gain for row, gain in zip(rows, ratios) if row.is_in_means]))


def size_name(size: int) -> str:
    return (f"{size // MIB}M" if size >= MIB else f"{size // KIB}K" if size >= KIB else str(size))


def render_sweep(samples: Samples, rows: list[Row], libraries: list[str], placement: str) -> str:
    """Lucid's times, then the ratios: a line for each operation, and a column for each size."""
    sizes = sorted({row.size for row in rows})
    ratios = [ratio(samples, row, libraries, placement) for row in rows]
    if len(libraries) > 1 and not any(ratios):
        return ""
    tables = {"Lucid, us": [cell(samples, row, LUCID, placement) for row in rows],
              "Best peer / Lucid": [f"{gain:.2f}" if gain else "" for gain in ratios]}
    text = heading(samples, placement)
    for title, cells in tables.items():
        lines = {row.title: [row.title] + [""] * len(sizes) for row in rows}
        for row, content in zip(rows, cells):
            lines[row.title][1 + sizes.index(row.size)] = content
        text += markdown([[title, *map(size_name, sizes)], *lines.values()]) + [""]
    return "\n".join(text[:-1] + summary(ratios))
