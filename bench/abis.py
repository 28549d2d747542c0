#!/usr/bin/env python3
"""Measures Lucid through the peers' ABIs, beside its own, in interleaved runs."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import libraries
from libraries import DEBIAN_PEERS, LUCID, OUTPUT, ROOT, select
from rows import ROWS, Row
from run import run_rounds
from samples import Samples


def table_line(samples: Samples, row: Row, columns: list[str], placement: str) -> str:
    own, *others = (samples.figure(row.name, column, placement) for column in columns)
    cells = [f"{1e9 * own:.1f} ns" if own else ""]
    cells += [f"{other / own - 1:+.1%}" if own and other else "" for other in others]
    return f"| {row.name} | {placement} | {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="pingpong-8,rate", help="as for run.py",
                        type=lambda text: select(text, [row.name for row in ROWS]))
    parser.add_argument("--rounds", default=25, type=int, help="runs of each job (default: 25)")
    parser.add_argument("--lucid", default=ROOT / "build/release", type=Path, metavar="DIR",
                        help="Lucid's build tree or installation (default: build/release)")
    arguments = parser.parse_args()
    lucid = libraries.under_prefix(LUCID, arguments.lucid.resolve())
    abis = [replace(libraries.debian_peer(name), name=f"as-{peer}", launcher=lucid.launcher)
            for name, peer in DEBIAN_PEERS.items()]
    programs = {each: libraries.compile_program(each.compiler, ROOT / "bench", OUTPUT / each.name,
                                                *each.link_flags) for each in [lucid, *abis]}
    rows, samples = [row for row in ROWS if row.name in arguments.rows], Samples()
    all_worked = run_rounds(samples, programs, rows, arguments.rounds, patience=0)
    columns = [each.name for each in programs]
    print(f"| Time of | Cores | {' | '.join(columns)} |\n|---|---|{'---:|' * len(columns)}")
    for placement in samples.placements():
        print(*(table_line(samples, row, columns, placement) for row in rows), sep="\n")
    return 0 if all_worked else 1


if __name__ == "__main__":
    sys.exit(main())
