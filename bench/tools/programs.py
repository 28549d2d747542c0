"""Builds and runs the programs of this folder."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
OUTPUT = BUILD / "bench"


def build(name: str, variant: str) -> Path:
    OUTPUT.mkdir(parents=True, exist_ok=True)
    program = OUTPUT / f"{name}-{variant}"
    subprocess.run([BUILD / variant / "bin/mpicc", "-O2", "-pthread", HERE / f"{name}.c",
                    "-o", program], check=True)
    return program


def figures(ranks: int, *arguments: object) -> list[float]:
    """The numbers that a job prints. No setting of the caller's reaches it."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("LUCID_")}
    # Without --abi, mpiexec would give every program the library of its own build.
    command = [BUILD / "release/bin/mpiexec", "--abi", "none", "--timeout", 60, "-n", ranks,
               *arguments]
    output = subprocess.check_output([str(word) for word in command], env=environment)
    return [float(word) for word in output.split()]
