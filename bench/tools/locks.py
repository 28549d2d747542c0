#!/usr/bin/env python3
"""Plots message rate and lock wait against the number of threads, for each granularity of lock."""

import argparse
import subprocess
from collections import defaultdict
from itertools import product
from statistics import median

from programs import HERE, OUTPUT, build, figures

GRANULARITIES = ["global", "brief", "object", "lockfree"]
SHARINGS = ["separate", "shared"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--threads", default=[1, 2, 4, 8, 16], type=int, nargs="+", help="counts")
    parser.add_argument("--ranks", default=1, type=int, choices=[1, 2], help="of each job")
    parser.add_argument("--kind", default="futex", choices=["futex", "fair", "pthread"],
                        help="the mutex")
    parser.add_argument("--seconds", default=0.5, type=float, help="of each run")
    parser.add_argument("--rounds", default=3, type=int, help="runs for each point")
    arguments = parser.parse_args()
    if min(*arguments.threads, arguments.rounds, arguments.seconds) <= 0:
        parser.error("--threads, --seconds and --rounds must be above 0")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    program = build("locks", "release")
    points = list(product(SHARINGS, GRANULARITIES, arguments.threads))
    samples = defaultdict(list)
    for sharing, granularity, threads in points * arguments.rounds:
        samples[sharing, granularity, threads].append(figures(
            arguments.ranks, "--bind-to", "none", "--set", f"lock_granularity={granularity}",
            "--set", f"lock_kind={arguments.kind}", program, threads, sharing, arguments.seconds))
    lines = ["# communicators granularity threads, then million messages/s, % of time waiting "
             "for locks, slowest thread/mean"]
    for point, runs in samples.items():
        rate, waiting, slowest = (median(column) for column in zip(*runs))
        lines.append(f"{point[0]:9} {point[1]:9} {point[2]:3} {rate / 1e6:7.2f} "
                     f"{100 * waiting:6.2f} {slowest:5.2f}")
    print(*lines, sep="\n")
    (OUTPUT / "locks.txt").write_text("\n".join(lines) + "\n")
    subprocess.run(["gnuplot", HERE / "locks.gnuplot"], cwd=OUTPUT, check=True)
    print(f"The plot is {OUTPUT / 'locks.svg'}")


if __name__ == "__main__":
    main()
