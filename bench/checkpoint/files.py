#!/usr/bin/env python3
"""Measures what the file journal costs a job: the pause at a checkpoint, and the work after it."""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
BUILD = SOURCE.parents[1] / "build"
BIN = BUILD / "release" / "bin"
AMOUNTS = {"scratch": 2048, "append": 2048, "new": 3000, "old": 3000, "tell": 10**6, "seek": 10**5}


def one_round(folder: Path, program: Path, kind: str) -> list[float]:
    amount = AMOUNTS[kind]
    with subprocess.Popen([BIN / "mpiexec", "--timeout", "10m", program, kind, str(amount)],
                          cwd=folder, stdout=subprocess.PIPE, text=True) as job:
        assert job.stdout
        job.stdout.readline()
        try:
            subprocess.run([BIN / "lucid", "checkpoint", "--dir", "checkpoints", str(job.pid)],
                           cwd=folder, check=True, stdout=subprocess.DEVNULL)
        finally:
            (folder / "saved").touch()
        before, pause, after = map(float, job.stdout.readline().split())
    kept = sum(path.stat().st_blocks for path in folder.glob("checkpoints/journal-*/*/*/*")) / 2048
    return [pause * 1e3, before, after, after / before, (after - before) / amount * 1e6, kept]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(AMOUNTS), help="see files.c")
    parser.add_argument("--rounds", type=int, default=5, help="each figure is their median")
    parser.add_argument("--folder", type=Path, default=BUILD, help="on the disk to measure")
    options = parser.parse_args()
    program = BUILD / "checkpoint-files"
    subprocess.run([BIN / "mpicc", "-O2", "-D_GNU_SOURCE", SOURCE / "files.c", "-o", program],
                   check=True)
    columns = "pause ms", "before s", "after s", "after/before", "extra us each", "journal MiB"
    print(f"{'':8}", *(f"{name:>14}" for name in columns))
    for kind in options.kinds:
        rounds = []
        for _ in range(options.rounds):
            with tempfile.TemporaryDirectory(dir=options.folder.resolve()) as folder:
                rounds.append(one_round(Path(folder), program, kind))
        medians = map(statistics.median, zip(*rounds))
        print(f"{kind:8}", *(f"{median:14.3f}" for median in medians), flush=True)


if __name__ == "__main__":
    main()
