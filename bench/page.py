"""The table and the plots of docs/reference/performance.md."""

import re
import subprocess
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean

from libraries import LUCID, OUTPUT, ROOT
from rows import UNIT_SCALES, Row
from samples import Samples
from table import FLOOR, figure, ratio, seconds

TABLE = re.compile(r"(?<=<!-- table -->\n).*(?=<!-- end -->)", re.DOTALL)
NEAR_THE_FLOOR = 1.15


def best_peer(samples: Samples, row: Row, libraries: list[str], placement: str) -> float | None:
    times = (seconds(samples, row, name, placement) for name in libraries if name != LUCID)
    return min(filter(None, times), default=None)


def both(texts: Iterable[str]) -> str:
    """Joins the figures for near and far cores; equal ones appear once."""
    return " / ".join(dict.fromkeys(texts))


def times(row: Row, values: list[float | None]) -> str:
    scaled = (figure(value * UNIT_SCALES[row.unit]) if value else "?" for value in values)
    return both(scaled) if any(values) else ""


def misses(samples: Samples, row: Row, libraries: list[str], placement: str) -> bool:
    gain = ratio(samples, row, libraries, placement)
    ours, floor = (seconds(samples, row, column, placement) or 0 for column in (LUCID, FLOOR))
    return bool(gain and row.target and gain < row.target and ours > NEAR_THE_FLOOR * floor)


def line_of(samples: Samples, row: Row, libraries: list[str]) -> str:
    places = samples.placements()
    gains = {place: ratio(samples, row, libraries, place) for place in places}
    marks = {place: "**" * misses(samples, row, libraries, place) for place in places}
    cells = [row.title, row.unit.replace("us", "µs"),
             times(row, [seconds(samples, row, LUCID, place) for place in places]),
             times(row, [best_peer(samples, row, libraries, place) for place in places]),
             both(f"{marks[place]}{gain:.2f}{marks[place]}" if gain else "?"
                  for place, gain in gains.items()) if any(gains.values()) else "",
             f"{row.target or ''}",
             times(row, [seconds(samples, row, FLOOR, place) for place in places])]
    return f"| {' | '.join(cells)} |"


def mean_of(samples: Samples, rows: list[Row], libraries: list[str]) -> str:
    gains = ([gain for row in rows if (gain := ratio(samples, row, libraries, place))]
             for place in samples.placements())
    return both(f"{geometric_mean(seen):.2f}" if seen else "?" for seen in gains)


def render(samples: Samples, rows: list[Row], libraries: list[str]) -> str:
    rows = [row for row in rows if not row.job.fortran]
    aimed = [row for row in rows if row.target]
    line = both(figure(1e6 * (samples.line(place) or 0)) for place in samples.placements())
    return "\n".join([
        "| Row (2 ranks unless stated) | Unit | Lucid | Best peer | Best peer / Lucid | Target"
        " | Floor |", "|---|---|---:|---:|---:|---:|---:|",
        *(line_of(samples, row, libraries) for row in rows), "",
        f"The geometric mean of the {len(aimed)} rows with a target is"
        f" {mean_of(samples, aimed, libraries)}, and of all ratios"
        f" {mean_of(samples, rows, libraries)}.",
        f"A cache line passed between the cores in {line} µs.",
        f"The peers were {', '.join(name for name in libraries if name != LUCID)}.",
        *(f"{name} failed in the row \"{row.title}\"." for row in rows for name in libraries
          if not samples.launches[row.name, name] and (row.name, name) not in samples.untried),
        ""])


def write_data(name: str, lines: Iterable[list[object]]) -> None:
    (OUTPUT / name).write_text("".join("\t".join(str(value or "NaN") for value in line) + "\n"
                                       for line in lines))


def draw(samples: Samples, rows: list[Row], swept: list[Row], libraries: list[str],
         folder: Path) -> None:
    places = samples.placements()
    write_data("ratios.txt", (
        [row.title, row.target,
         *(ratio(samples, row, libraries, place) for place in (places[0], places[-1]))]
        for row in rows if row.target))
    write_data("sweep.txt", (
        [row.argument.partition(":")[0], row.size,
         *(value for place in (places[0], places[-1])
           for value in (seconds(samples, row, LUCID, place),
                         best_peer(samples, row, libraries, place)))]
        for row in swept if row.size))
    operations = " ".join(dict.fromkeys(row.argument.partition(":")[0] for row in swept))
    subprocess.run(["gnuplot", "-e", f"operations = '{operations}'; placements = {len(places)}",
                    ROOT / "bench/page.gnuplot"], cwd=OUTPUT, check=True)
    for name in ("ratios.svg", "sweep.svg"):
        (folder / name).write_bytes((OUTPUT / name).read_bytes())
    print(f"The plots are ratios.svg and sweep.svg in {folder}.")


def make(samples: Samples, rows: list[Row], swept: list[Row], libraries: list[str],
         folder: Path) -> None:
    table = render(samples, rows, libraries)
    print(table)
    page = folder / "performance.md"
    if page.exists():
        page.write_text(TABLE.sub(lambda _: table, page.read_text()))
    draw(samples, rows, swept, libraries, folder)
