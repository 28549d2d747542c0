#!/usr/bin/env python3
"""Measures how much of a nonblocking operation is hidden behind computation, on 2 cores."""

import argparse
from statistics import median

from programs import OUTPUT, build, figures

# The title, the operation, the ranks, and how many of them compute.
CASES = [("16 MiB with gaps, to itself; 1 rank", "message", 1, 1),
         ("Write of 32 MiB; 1 rank", "write", 1, 1),
         ("16 MiB with gaps, both ways; 1 of 2 ranks computes", "message", 2, 1),
         ("Allreduce of 32 MiB; 1 of 2 ranks computes", "allreduce", 2, 1),
         ("16 MiB with gaps, both ways; both ranks compute", "message", 2, 2),
         ("Allreduce of 32 MiB; both ranks compute", "allreduce", 2, 2),
         ("Write of 32 MiB; both ranks compute", "write", 2, 2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", default=5, type=int, help="runs of each (default: 5)")
    rounds = parser.parse_args().rounds
    program = build("overlap", "release")
    print("| Case | Alone, ms | Hidden | Hidden with `background_progress` off |")
    print("|---|---:|---:|---:|")
    for title, operation, ranks, computing in CASES:
        runs: dict[str, list[list[float]]] = {"on": [], "off": []}
        for choice in list(runs) * rounds:
            runs[choice].append(figures(ranks, "--set", f"background_progress={choice}", program,
                                        operation, computing, OUTPUT / "overlap.data"))
        hidden = (median((alone + compute - both) / alone for alone, compute, both in each)
                  for each in runs.values())
        print(f"| {title} | {1e3 * median(run[0] for run in runs['on']):.1f} |",
              " | ".join(f"{share:.0%}" for share in hidden), "|", flush=True)


if __name__ == "__main__":
    main()
