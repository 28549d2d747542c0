#!/usr/bin/env python3
"""Measures what counters and events cost, against a build that has none."""

import argparse
import re
from collections import defaultdict
from operator import truediv
from pathlib import Path
from statistics import median

from programs import OUTPUT, build, figures

ROUNDS = {"latency": 10000, "rate": 1000}
# Each column's build and tool. The first is what the others are compared with.
COLUMNS = {"compiled out": ("unmeasured", "none"), "no tool": ("release", "none"),
           "every variable": ("release", "variables"), "and an event": ("release", "event")}


def instructions(program: Path, tool: str, pattern: str, level: list[str]) -> float:
    """For each message that a rank sends to itself: both ends, with no spinning."""
    counts = OUTPUT / "callgrind.out"
    _, messages = figures(1, "valgrind", "--quiet", "--tool=callgrind",
                          "--toggle-collect=measured_batch", f"--callgrind-out-file={counts}",
                          program, tool, pattern, ROUNDS[pattern] // 20, *level)
    return int(re.findall(r"totals: (\d+)", counts.read_text())[0]) / messages


def print_row(title: str, base: list[float], *others: list[float]) -> None:
    """Columns are compared round by round, since a virtual machine's speed changes between them."""
    cells = [f"{median(runs):.1f} ({median(map(truediv, runs, base)) - 1:+.1%})" for runs in others]
    print(f"| {title} | {median(base):.1f} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", default=51, type=int, help="timed runs of each (default: 51)")
    parser.add_argument("--threads", action="store_true", help="ask for MPI_THREAD_MULTIPLE")
    arguments = parser.parse_args()
    level = ["threads"] if arguments.threads else []
    programs = {variant: build("cost", variant) for variant in ("unmeasured", "release")}
    columns = [(programs[variant], tool) for variant, tool in COLUMNS.values()]
    print(f"| For each message | {' | '.join(COLUMNS)} |\n|---|{'---|' * len(COLUMNS)}")
    for pattern in ROUNDS:
        print_row(f"{pattern}, instructions",
                  *([instructions(*column, pattern, level)] for column in columns))
        for ranks in (2, 1) if arguments.rounds > 0 else ():
            times = defaultdict(list)
            for column in columns * arguments.rounds:
                times[column].append(figures(ranks, *column, pattern, ROUNDS[pattern], *level)[0])
            print_row(f"{pattern}, ns, {'to itself' if ranks == 1 else 'two ranks'}",
                      *times.values())


if __name__ == "__main__":
    main()
