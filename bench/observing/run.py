#!/usr/bin/env python3
"""Measures what deadlock finding, the report and the trace add to a call and to the demo."""

import argparse
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/release/bin"

# The first is what the others are compared with.
COLUMNS: dict[str, list[str]] = {
    "All off": ["--set", "deadlock=off"], "Deadlock finding": [],
    "Report": ["--report=report.json"], "Trace": ["--trace", "trace.otf2"]}
PATTERNS = {"query": "MPI_Comm_rank", "blocking": "MPI_Send, MPI_Recv",
            "nonblocking": "MPI_Irecv, MPI_Isend, MPI_Waitall"}


def launch(folder: str, options: list[str], *command: str) -> str:
    return subprocess.run([BIN / "mpiexec", "--timeout", "60", *options, *command], cwd=folder,
                          check=True, stdout=subprocess.PIPE, text=True).stdout


def milliseconds_of(folder: str, options: list[str], ranks: int, *command: str) -> float:
    """From the start of mpiexec until all is written."""
    start = time.perf_counter()
    launch(folder, options, "-n", str(ranks), *command)
    return 1e3 * (time.perf_counter() - start)


def print_row(title: str, rounds: int, measure: Callable[[list[str]], float]) -> None:
    figures = defaultdict(list)
    for _ in range(rounds):
        for column, options in COLUMNS.items():
            figures[column].append(measure(options))
    base, *others = (median(figures[column]) for column in COLUMNS)
    print(f"| {title} | {base:.1f} |", *(f"{other - base:+.1f} |" for other in others), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", default=9, type=int, help="runs of each (default: 9)")
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        for source in (ROOT / "bench/observing/calls.c", ROOT / "examples/heat.c"):
            subprocess.run([BIN / "mpicc", "-O2", "-g", source, "-o", source.stem, "-lm"],
                           cwd=folder, check=True)
        print(f"| | {' | '.join(COLUMNS)} |\n|---|{'---:|' * len(COLUMNS)}")
        for pattern, calls in PATTERNS.items():
            print_row(f"{calls}: ns for each call", rounds,
                      lambda options: float(launch(folder, options, "./calls", pattern)))
        print_row("An empty job on 2 ranks: ms for the whole command", rounds,
                  lambda options: milliseconds_of(folder, options, 2, "./calls", "none"))
        for ranks in (2, 4):
            print_row(f"The demo on {ranks} ranks: ms for the whole command", rounds,
                      lambda options: milliseconds_of(folder, options, ranks, "./heat"))


if __name__ == "__main__":
    main()
