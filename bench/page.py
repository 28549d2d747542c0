"""The tables and the plots of docs/reference/performance.md."""

import subprocess
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean

from libraries import LUCID, OUTPUT, ROOT
from rows import UNIT_SCALES, Row
from samples import ANY, Samples
from table import FLOOR, figure, ratio, seconds, size_name

PLOTTED = ["send", "stream", "exchange", "face", "bcast", "gather", "alltoall", "allreduce",
           "allreduce-nonblocking", "put-create-fence", "accumulate-create-lock",
           "get-allocate-flush"]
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
    counted = [row for row in rows if row.is_in_means]
    line = both(figure(1e6 * (samples.line(place) or 0)) for place in samples.placements())
    return "\n".join([
        "| Row (2 ranks unless stated) | Unit | Lucid | Best peer | Best peer / Lucid | Target"
        " | Floor |", "|---|---|---:|---:|---:|---:|---:|",
        *(line_of(samples, row, libraries) for row in rows), "",
        "Without the empty jobs and the receives in reverse, the geometric mean is"
        f" {mean_of(samples, counted, libraries)}.",
        f"A cache line passed between the cores in {line} µs.",
        f"The peers were {', '.join(name for name in libraries if name != LUCID)}.",
        *(f"{name} failed in the row \"{row.title}\"." for row in rows for name in libraries
          if not samples.launches[row.name, name] and (row.name, name) not in samples.untried),
        ""])


def render_patterns(samples: Samples, swept: list[Row], libraries: list[str]) -> str:
    """The geometric means by family and size, and then how many ratios are low."""
    sizes = sorted({row.size for row in swept})
    families = {label: [row for row in swept if row.job.label == label]
                for label in dict.fromkeys(row.job.label for row in swept)} | {"all": swept}
    lines = [["Patterns", *map(size_name, sizes), "All sizes"],
             ["---", *["---:"] * (len(sizes) + 1)]]
    for label, rows in families.items():
        lines.append([label.capitalize(),
                      *(mean_of(samples, [row for row in rows if row.size == size], libraries)
                        for size in sizes), mean_of(samples, rows, libraries)])
    text = [f"| {' | '.join(line)} |" for line in lines] + [""]
    for place in samples.placements():
        gains = [gain for row in swept if (gain := ratio(samples, row, libraries, place))]
        where = "" if place == ANY else f"With {place} cores, "
        text.append(f"{where}{len(gains)} of the {len(swept)} points were seen for all libraries:"
                    f" {sum(gain < 1 for gain in gains)} ratios are under 1,"
                    f" {sum(gain < 0.9 for gain in gains)} are under 0.9, and the lowest is"
                    f" {min(gains, default=0):.2f}.")
    return "\n".join([*text, ""])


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
        for row in swept))
    operations = " ".join(PLOTTED)
    subprocess.run(["gnuplot", "-e", f"operations = '{operations}'; placements = {len(places)}",
                    ROOT / "bench/page.gnuplot"], cwd=OUTPUT, check=True)
    for name in ("ratios.svg", "sweep.svg"):
        (folder / name).write_bytes((OUTPUT / name).read_bytes())
    print(f"The plots are ratios.svg and sweep.svg in {folder}.")


def make(samples: Samples, rows: list[Row], swept: list[Row], libraries: list[str],
         folder: Path) -> None:
    page = folder / "performance.md"
    for marker, table in (("patterns", render_patterns(samples, swept, libraries)),
                          ("table", render(samples, rows, libraries))):
        print(table)
        if page.exists():
            before, rest = page.read_text().split(f"<!-- {marker} -->\n")
            after = rest[rest.index("<!-- end -->"):]
            page.write_text(f"{before}<!-- {marker} -->\n{table}{after}")
    draw(samples, rows, swept, libraries, folder)
