#!/usr/bin/env python3
"""Counts the shared cache lines that one rank uses in an operation on 8 bytes, up to 256 ranks."""

import argparse
import subprocess
from collections import defaultdict
from pathlib import Path

import libraries
from libraries import LUCID, OUTPUT, ROOT
from rows import Job
from table import markdown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranks", nargs="*", type=int, default=[2, 8, 16, 64, 256],
                        help="up to 512 (default: 2 8 16 64 256)")
    parser.add_argument("--lucid", default=ROOT / "build/release", type=Path, metavar="DIR",
                        help="Lucid's build tree or installation (default: build/release)")
    arguments = parser.parse_args()
    lucid = libraries.under_prefix(LUCID, arguments.lucid.resolve())
    program = libraries.compile_program(lucid.compiler, ROOT / "bench/footprint",
                                        OUTPUT / "footprint", *lucid.link_flags)
    counts = defaultdict(list)
    for ranks in arguments.ranks:
        # Ranks must not sleep: before it sleeps a rank polls every ring, which tracing prevents.
        options = ["--timeout", "600", "--set", "spin_time=1h", "--set", "deadlock=off"]
        output = subprocess.check_output([*lucid.launch_command(Job(ranks)), *options, program],
                                         text=True)
        for line in output.splitlines():
            name, count = line.split("\t")
            counts[name].append(count)
    titles = ["Lines: mean (most), by ranks", *map(str, arguments.ranks)]
    print(*markdown([titles, *([name, *cells] for name, cells in counts.items())]), sep="\n")


if __name__ == "__main__":
    main()
