#!/usr/bin/env python3
"""Measures Lucid beside MPICH and Open MPI in interleaved runs, and prints the medians."""

import argparse
import re
import subprocess
import sys
import tempfile
import threading
import time

from collections import defaultdict
from fnmatch import fnmatch
from pathlib import Path

import libraries
from libraries import LUCID, ROOT, Library
from rows import LINE, MIB, ROWS, SWEPT, Row, sweep_rows
from samples import Batch, Samples
from table import FLOOR, render_rows, render_sweep

OUTPUT = ROOT / "build/bench"
JOB_SECONDS = 120
EXTRA_ROUNDS = 12
SWEEP_RANKS = ["2", "3", "4", "8"]


def select(patterns: str, names: list[str]) -> list[str]:
    """The names that match any of the comma-separated shell patterns."""
    chosen: set[str] = set()
    for pattern in patterns.lower().replace(",", " ").split():
        matches = [name for name in names if fnmatch(name, pattern)]
        if not matches:
            raise argparse.ArgumentTypeError(f"'{pattern}' is none of: {', '.join(names)}")
        chosen.update(matches)
    return [name for name in names if name in chosen]


def parse_arguments() -> argparse.Namespace:
    row_names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="*", type=lambda text: select(text, row_names),
                        help=f"names or patterns, with commas: {', '.join(row_names)}")
    parser.add_argument("--sweep", type=lambda text: select(text, SWEPT), metavar="OPERATIONS",
                        help=f"in place of the rows, all sizes of these: {', '.join(SWEPT)}")
    parser.add_argument("--ranks", default="*", type=lambda text: select(text, SWEEP_RANKS),
                        help=f"of a sweep's collectives, among {', '.join(SWEEP_RANKS)}")
    parser.add_argument("--largest", default=64 * MIB, type=int, metavar="BYTES",
                        help="of a sweep's buffers (default: 64 MiB)")
    parser.add_argument("--libraries", default="*", type=lambda text: select(text, libraries.NAMES),
                        help=f"names or patterns, with commas: {', '.join(libraries.NAMES)}")
    parser.add_argument("--rounds", default=5, type=int, help="runs of each job (default: 5)")
    parser.add_argument("--lucid", default=ROOT / "build/release", type=Path, metavar="DIR",
                        help="Lucid's build tree or installation (default: build/release)")
    parser.add_argument("--peers", default=ROOT / "build/peers", type=Path, metavar="DIR",
                        help="where conda-forge's libraries are, or go (default: build/peers)")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error(f"--rounds is {arguments.rounds}; it must be 1 or more")
    if LUCID in arguments.libraries and not (arguments.lucid / "bin/mpicc").exists():
        parser.error(f"{arguments.lucid} has no bin/mpicc; run `make`, or give --lucid")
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
        batches[argument].append(Batch(float(seconds), tuple(map(float, lines.split()))))
    if process.returncode == 0:
        return batches | {"": [Batch(elapsed)]}
    print(f"Status {process.returncode} from {' '.join(command)}",
          *dict.fromkeys(output.splitlines()), sep="\n", file=sys.stderr)
    return batches


def measure(samples: Samples, library: Library, program: Path, rows: list[Row]) -> bool:
    """Runs rows that share a job. Returns whether each gave a result."""
    job = rows[0].job
    arguments = ["--multiple"] * job.multiple + [row.argument for row in rows if not job.empty]
    batches = execute([*library.launch_command(job), str(program), *arguments])
    for row in rows:
        if row.argument in batches:
            samples.add(row.name, library.name, batches[row.argument])
    return all(row.argument in batches for row in rows)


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


def run_rounds(samples: Samples, programs: dict[Library, Path], floor: Path, rows: list[Row],
               rounds: int) -> bool:
    """After the rounds that were asked for, further ones repeat only the scarce rows."""
    order, all_worked = list(programs), True
    for done in range(EXTRA_ROUNDS + rounds):
        if done < rounds:
            print(f"Round {done + 1} of {rounds}", file=sys.stderr)
            measure_floors(samples, floor, rows)
        for job in dict.fromkeys(row.job for row in rows):
            for library in order:
                due = [row for row in rows if row.job == job
                       and (done < job.rounds(rounds) or is_scarce(samples, row, library, rounds))]
                if due and job.fortran:
                    all_worked &= measure_fortran(samples, library, due)
                elif due:
                    all_worked &= measure(samples, library, programs[library], due)
        order = order[1:] + order[:1]  # no library always goes first
    return all_worked


def main() -> int:
    arguments = parse_arguments()
    found = (libraries.obtain(name, arguments.lucid.resolve(), arguments.peers.resolve())
             for name in arguments.libraries)
    programs = {library: libraries.compile_program(library.compiler, ROOT / "bench",
                                                   OUTPUT / library.name, *library.link_flags)
                for library in found if library}
    floor = libraries.compile_program(Path("cc"), ROOT / "bench/floor", OUTPUT / FLOOR)
    if arguments.sweep:
        rows = sweep_rows(arguments.sweep, list(map(int, arguments.ranks)), arguments.largest)
    else:
        rows = [row for row in ROWS if row.name in arguments.rows]
    samples = Samples()
    all_worked = run_rounds(samples, programs, floor, rows, arguments.rounds)
    render = render_sweep if arguments.sweep else render_rows
    for placement in samples.placements():
        print(render(samples, rows, [library.name for library in programs], placement))
    return 0 if all_worked else 1


if __name__ == "__main__":
    sys.exit(main())
