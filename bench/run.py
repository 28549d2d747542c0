#!/usr/bin/env python3
"""Measures Lucid beside MPICH and Open MPI in interleaved runs, and prints the medians."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from fnmatch import fnmatch
from pathlib import Path

import libraries
from libraries import LUCID, ROOT, Library
from rows import ROWS, Job, Row
from table import FLOOR, Samples, render

OUTPUT = ROOT / "build/bench"
JOB_SECONDS = 60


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


def execute(command: list[str]) -> dict[str, float]:
    """Runs a program. Returns its figures by argument, and under "" the time that it took."""
    with tempfile.TemporaryDirectory(dir=OUTPUT) as scratch:
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=scratch, text=True, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            try:
                output, _ = process.communicate(timeout=JOB_SECONDS)
            except subprocess.TimeoutExpired:
                process.terminate()  # a killed launcher could not end its ranks
                output, _ = process.communicate()
                output += f"(ended after {JOB_SECONDS} s)"
        elapsed = time.perf_counter() - start
    results = re.findall(r"^result (\S+) (\S+)$", output, re.MULTILINE)
    figures = {argument: float(value) for argument, value in results}
    if process.returncode == 0:
        return figures | {"": elapsed}
    print(f"Status {process.returncode} from {' '.join(command)}",
          *dict.fromkeys(output.splitlines()), sep="\n", file=sys.stderr)
    return figures


def measure(library: Library, program: Path, job: Job, rows: list[Row]) -> dict[str, float]:
    arguments = ["--multiple"] * job.multiple + [row.argument for row in rows if not job.empty]
    return execute([*library.launch_command(job), str(program), *arguments])


def run_rounds(programs: dict[Library, Path], floor: Path, rows: list[Row], rounds: int) -> Samples:
    samples: Samples = defaultdict(list)
    jobs: dict[Job, list[Row]] = defaultdict(list)
    for row in rows:
        jobs[row.job].append(row)
    order = list(programs)
    for done in range(rounds):
        print(f"Round {done + 1} of {rounds}", file=sys.stderr)
        floors = execute([str(floor), *sorted({row.floor for row in rows if row.floor})])
        for row in rows:
            if row.floor in floors:
                samples[row.name, FLOOR].append(floors[row.floor])
        for job, its_rows in jobs.items():
            for library in order if done < job.rounds(rounds) else []:
                figures = measure(library, programs[library], job, its_rows)
                for row in its_rows:
                    if row.argument in figures:
                        samples[row.name, library.name].append(figures[row.argument])
        order = order[1:] + order[:1]  # no library always goes first
    return samples


def main() -> int:
    arguments = parse_arguments()
    found = (libraries.obtain(name, arguments.lucid.resolve(), arguments.peers.resolve())
             for name in arguments.libraries)
    programs = {library: libraries.compile_program(library.compiler, ROOT / "bench",
                                                   OUTPUT / library.name, *library.link_flags)
                for library in found if library}
    floor = libraries.compile_program(Path("cc"), ROOT / "bench/floor", OUTPUT / FLOOR)
    rows = [row for row in ROWS if row.name in arguments.rows]
    samples = run_rounds(programs, floor, rows, arguments.rounds)
    names = [library.name for library in programs]
    print(render(samples, rows, names))
    complete = all(len(samples[row.name, name]) == row.job.rounds(arguments.rounds)
                   for row in rows for name in names)
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())
