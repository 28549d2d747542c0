#!/usr/bin/env python3
"""Measures Lucid beside other MPI libraries in interleaved runs, and prints the medians."""

import argparse
import re
import subprocess
import sys
import tempfile
import threading
import time

from collections import defaultdict
from pathlib import Path

import libraries
import page
from libraries import LUCID, OUTPUT, ROOT, Library, select
from rows import LINE, MIB, ROWS, SWEPT, Row, sweep_rows
from samples import Batch, Samples
from table import FLOOR, render_rows, render_sweep

JOB_SECONDS = 60
LARGEST = 32 * MIB
PAGE_SWEEP = sweep_rows(SWEPT, [2], LARGEST, 8, ())
SWEEP_RANKS = ["2", "3", "4", "8", "16", "32", "64", "128"]


def parse_arguments() -> argparse.Namespace:
    row_names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="*", type=lambda text: select(text, row_names),
                        help=f"names or patterns, with commas: {', '.join(row_names)}")
    parser.add_argument("--sweep", type=lambda text: select(text, SWEPT), metavar="PATTERNS",
                        help="in place of the rows, all sizes of these patterns; a wrong name lists"
                        " them")
    parser.add_argument("--ranks", default="2", type=lambda text: select(text, SWEEP_RANKS),
                        help=f"of a sweep, among {', '.join(SWEEP_RANKS)} (default: 2)")
    parser.add_argument("--largest", default=LARGEST, type=int, metavar="BYTES",
                        help="of a sweep's buffers (default: 32 MiB)")
    parser.add_argument("--step", default=8, type=int, choices=[2, 4, 8],
                        help="from one size of a sweep to the next (default: 8)")
    parser.add_argument("--cold", action="store_true", help="a sweep's buffers are in no cache")
    parser.add_argument("--offset", default=0, type=int, metavar="BYTES",
                        help="shifts a sweep's receive buffers by a multiple of 8")
    parser.add_argument("--denied", action="store_true",
                        help="a sweep's ranks may not copy to or from each other's memory")
    parser.add_argument("--rounds", default=4, type=int, help="runs of each job (default: 4)")
    parser.add_argument("--patience", default=45, type=float, metavar="SECONDS",
                        help="for further runs of rows that were seldom seen with the cores near,"
                        " or far (default: 45)")
    parser.add_argument("--page", nargs="?", const=OUTPUT, type=Path, metavar="DIR",
                        help="also sweep 2 ranks, print the tables of performance.md, and draw its"
                        " plots in DIR (default: build/bench); a performance.md there is updated")
    libraries.add_arguments(parser)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error(f"--rounds is {arguments.rounds}; it must be 1 or more")
    if arguments.offset < 0 or arguments.offset % 8:
        parser.error(f"--offset is {arguments.offset}; it must be 0, 8, 16 or a further multiple")
    if (arguments.cold or arguments.denied or arguments.offset) and not arguments.sweep:
        parser.error("--cold, --denied and --offset are for sweeps; give --sweep too")
    if arguments.page and arguments.sweep:
        parser.error("--page has a sweep of its own; leave out --sweep")
    if (arguments.page or arguments.sweep) and LUCID not in arguments.libraries:
        parser.error("--page and --sweep need lucid among the libraries")
    return arguments


def execute(command: list[str]) -> dict[str, list[Batch]]:
    """Runs a program. Returns its batches by argument, and under "" the time that it took."""
    with tempfile.TemporaryDirectory(dir=OUTPUT) as scratch:
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=scratch, text=True, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            # A wait with a time limit polls, which would add milliseconds to an empty job. A
            # killed launcher could not end its ranks.
            limit = threading.Timer(JOB_SECONDS, process.terminate)
            limit.start()
            output, _ = process.communicate()
            elapsed = time.perf_counter() - start
            limit.cancel()
    batches: dict[str, list[Batch]] = defaultdict(list)
    for argument, seconds, lines in re.findall(r"^result (\S+) (\S+)(.*)$", output, re.MULTILINE):
        batches[argument].append(Batch(float(seconds), tuple(map(float, lines.split())) or (0, 0)))
    for argument in re.findall(r"^wrong (\S+)$", output, re.MULTILINE):
        print(f"Wrong data in {argument} from {command[0]}", file=sys.stderr)
    if process.returncode == 0:
        return batches | {"": [Batch(elapsed)]}
    print(f"Status {process.returncode} from {' '.join(command)[:200]}",
          *dict.fromkeys(re.findall(r"^(?!result ).+", output, re.MULTILINE)),
          sep="\n", file=sys.stderr)
    return batches


def measure(samples: Samples, library: Library, program: Path, rows: list[Row]) -> bool:
    """Runs rows that share a job. Returns whether each gave a result. In a sweep only Lucid must:
    some peers lack some calls, or give wrong data."""
    job = rows[0].job
    arguments = [*job.options, *["--multiple"] * job.multiple,
                 *(row.argument for row in rows if not job.empty)]
    batches = execute([*library.launch_command(job), str(program), *arguments])
    for row in rows:
        if row.argument in batches:
            samples.add(row.name, library.name, batches[row.argument])
    return all(row.argument in batches for row in rows) or (
        "--sweep" in job.options and library.name != LUCID)


def measure_fortran(samples: Samples, library: Library, rows: list[Row]) -> bool:
    program = libraries.fortran_program(library, OUTPUT / f"{library.name}-fortran")
    if not program:
        samples.untried |= {(row.name, library.name) for row in rows}
    return not program or measure(samples, library, program, rows)


def measure_floors(samples: Samples, floor: Path, rows: list[Row]) -> None:
    floors = execute([str(floor), *sorted({row.floor or LINE for row in rows} - {LINE})])
    for row in rows:
        if row.floor in floors:
            samples.add(row.name, FLOOR, floors[row.floor])


def is_scarce(samples: Samples, row: Row, library: Library, rounds: int) -> bool:
    """Whether the row works, but was seen in some placement in under half of the rounds."""
    return bool(samples.launches[row.name, library.name]) and any(
        2 * len(samples.figures(row.name, library.name, placement)) < row.job.rounds(rounds)
        for placement in samples.placements())


def run_round(samples: Samples, programs: dict[Library, Path], turn: int,
              due: dict[Library, list[Row]]) -> bool:
    all_worked = True
    order = list(programs)
    order = order[turn % len(order):] + order[:turn % len(order)]  # none always goes first
    for job in dict.fromkeys(row.job for rows in due.values() for row in rows):
        for library in order:
            rows = [row for row in due[library] if row.job == job]
            if not rows or ("--sweep" in job.options and not library.can_keep_up(job)):
                continue
            all_worked &= (measure_fortran(samples, library, rows) if job.fortran
                           else measure(samples, library, programs[library], rows))
    return all_worked


def run_rounds(samples: Samples, programs: dict[Library, Path], rows: list[Row], rounds: int,
               patience: float) -> bool:
    """After the rounds that were asked for, extra ones repeat the rows with too few samples."""
    floor = libraries.compile_program(Path("cc"), ROOT / "bench/floor", OUTPUT / FLOOR)
    all_worked = True
    for turn in range(rounds):
        print(f"Round {turn + 1} of {rounds}", file=sys.stderr)
        measure_floors(samples, floor, rows)
        due = [row for row in rows if turn < row.job.rounds(rounds)]
        all_worked &= run_round(samples, programs, turn, dict.fromkeys(programs, due))
    deadline = time.monotonic() + patience
    while all_worked and time.monotonic() < deadline:
        scarce = {library: [row for row in rows if is_scarce(samples, row, library, rounds)]
                  for library in programs}
        if not any(scarce.values()):
            break
        all_worked = run_round(samples, programs, 0, scarce)
    return all_worked


def rows_of(arguments: argparse.Namespace) -> list[Row]:
    if not arguments.sweep:
        return [row for row in ROWS if row.name in arguments.rows]
    return sweep_rows(arguments.sweep, list(map(int, arguments.ranks)), arguments.largest,
                      arguments.step,
                      ("--cold",) * arguments.cold + ("--denied",) * arguments.denied
                      + (f"--offset={arguments.offset}",) * bool(arguments.offset))


def main() -> int:
    arguments = parse_arguments()
    programs = {library: libraries.compile_program(library.compiler, ROOT / "bench",
                                                   OUTPUT / library.name, *library.link_flags)
                for library in libraries.chosen_by(arguments)}
    names = [library.name for library in programs]
    rows, samples = rows_of(arguments), Samples()
    all_worked = run_rounds(samples, programs, rows + PAGE_SWEEP * bool(arguments.page),
                            arguments.rounds, arguments.patience)
    render = render_sweep if arguments.sweep else render_rows
    for placement in samples.placements():
        print(render(samples, rows, names, placement))
        if arguments.page:
            print(render_sweep(samples, PAGE_SWEEP, names, placement))
    if arguments.page:
        page.make(samples, rows, PAGE_SWEEP, names, arguments.page)
    return 0 if all_worked else 1


if __name__ == "__main__":
    sys.exit(main())
