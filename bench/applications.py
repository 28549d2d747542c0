#!/usr/bin/env python3
"""Times real programs and the demo beside the peers, in interleaved runs.

Debian builds the real ones for Open MPI, so those very binaries run on Lucid, and not on MPICH. The
problems are small, as at the limit of strong scaling, where communication matters most.
"""

import argparse
import os
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median

import libraries
from libraries import CONDA_PEERS, LUCID, MPICH_FAMILY, OUTPUT, ROOT, Library
from rows import Job
from table import figure, markdown

Figures = dict[str, float]  # all are times, so less is better

ATOMS_PER_RANK = 108
LAMMPS = """
units lj
lattice fcc 0.8442
region cell block 0 {0} 0 {1} 0 {2}
create_box 1 cell
create_atoms 1 box
mass 1 1
velocity all create 1.5 1 loop geom
pair_style lj/cut 1.5
pair_coeff 1 1 1 1
fix move all nvt temp 1.5 1.5 0.5
run {3}
"""
GROMACS_TOPOLOGY = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spc.itp"
[ system ]
water
[ molecules ]
SOL 216
"""
GROMACS_PARAMETERS = """
nsteps = 1500
coulombtype = PME
rcoulomb = 0.6
rvdw = 0.6
fourierspacing = 0.16
nstcalcenergy = 1
"""
# Conjugate gradients on a square grid. It prints the seconds for an iteration.
PETSC = """
from petsc4py import PETSc
side = 24
matrix = PETSc.Mat().createAIJ(side * side, nnz=(5, 2))
for row in range(*matrix.getOwnershipRange()):
    matrix[row, row] = 4
    for column in row - 1, row + 1, row - side, row + side:
        is_in_line = column // side == row // side or column % side == row % side
        if 0 <= column < side * side and is_in_line:
            matrix[row, column] = -1
matrix.assemble()
solution, load = matrix.createVecs()
load.set(1)
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
solver.getPC().setType("jacobi")
solver.setTolerances(rtol=1e-10)
solver.solve(load, solution)
start = PETSc.Log.getTime()
for _ in range(300):
    solver.solve(load, solution)
assert solver.getConvergedReason() > 0
PETSc.Sys.Print("seconds", (PETSc.Log.getTime() - start) / 300 / solver.getIterationNumber())
"""
# HPCC takes the first word of each line, in a fixed order. A line here is some of its lines:
HPCC = """- - out 8
1 {size} 1 64 0 1 {rows} {columns} 16.0
1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8
- 0 1 0 1"""
# HPCC's name for a figure, our title, whether it is a rate, and the factor to the title's unit.
HPCC_FIGURES = [("HPL_time", "HPL, ms", False, 1e3), ("PTRANS_time", "PTRANS, ms", False, 1e3),
                ("MPIRandomAccess_GUPs", "RandomAccess, ns for an update", True, 1.0),
                ("MPIFFT_Gflops", "FFT, ns for an operation", True, 1.0),
                ("RandomlyOrderedRingLatency_usec", "ring latency, us", False, 1.0),
                ("RandomlyOrderedRingBandwidth_GBytes", "ring, us for 1 MB", True, 1e3)]


def launch(library: Library, ranks: int, folder: Path, *command: str | Path) -> str:
    environment = dict(os.environ, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    if library.name in CONDA_PEERS and isinstance(command[0], str):
        # Preload only libmpi, which finds the rest; conda's other libraries clash with Debian's.
        command = ("env", f"LD_PRELOAD={library.launcher.parents[1]}/lib/libmpi.so.40", *command)
    result = subprocess.run(["timeout", "120", *library.launch_command(Job(ranks)), *command],
                            cwd=folder, env=environment, stdin=subprocess.DEVNULL, text=True,
                            capture_output=True)
    if result.returncode:
        raise SystemExit(f"Status {result.returncode} with {library.name}:\n{result.stderr}")
    return result.stdout


def number_in(text: str, pattern: str) -> float:
    found = re.search(pattern, text, re.MULTILINE)
    if not found:
        raise SystemExit(f"Nothing like '{pattern}' in:\n{text}")
    return float(found[1])


def demo(library: Library, ranks: int, folder: Path) -> Figures:
    output = launch(library, ranks, folder, OUTPUT / f"heat-{library.name}")
    steps = number_in(output, r"(\d+) steps in")
    return {"The demo, us for a step": 1e6 * number_in(output, r"steps in (\S+) s") / steps}


def lammps(library: Library, ranks: int, folder: Path) -> Figures:
    cells, steps = ((6, 3, 3), 10000) if ranks == 2 else ((6, 6, 6), 1000)
    (folder / "input").write_text(LAMMPS.format(*cells, steps))
    output = launch(library, ranks, folder, "lmp", "-in", "input", "-log", "none")
    return {f"LAMMPS, {ATOMS_PER_RANK} atoms for a rank, us for a step":
            1e6 * number_in(output, r"^Loop time of (\S+)") / steps}


def gromacs(library: Library, ranks: int, folder: Path) -> Figures:
    if ranks > 2:  # The box is too small to be divided further.
        return {}
    (folder / "topol.top").write_text(GROMACS_TOPOLOGY)
    (folder / "grompp.mdp").write_text(GROMACS_PARAMETERS)
    subprocess.run(["gmx", "grompp", "-c", "/usr/share/gromacs/top/spc216.gro", "-maxwarn", "1"],
                   cwd=folder, check=True, capture_output=True)
    launch(library, ranks, folder, "gmx_mpi", "-quiet", "mdrun", "-ntomp", "1", "-notunepme",
           "-resethway", "-noconfout")
    days = 1 / number_in((folder / "md.log").read_text(), r"^Performance: +(\S+)")
    return {"GROMACS, 648 atoms of water, us for a step": days * 86400}


def petsc(library: Library, ranks: int, folder: Path) -> Figures:
    if library.name in CONDA_PEERS:  # PETSc needs the C++ bindings, which Open MPI 5 lacks.
        return {}
    modules = next(Path("/usr/lib/petscdir").glob("*/*-real/lib/python3/dist-packages"))
    output = launch(library, ranks, folder, "env", f"PYTHONPATH={modules}", "/usr/bin/python3",
                    "-c", PETSC)
    return {"PETSc, conjugate gradients on 576 unknowns, us for an iteration":
            1e6 * number_in(output, r"^seconds (\S+)")}


def hpcc(library: Library, ranks: int, folder: Path) -> Figures:
    words = HPCC.format(size=600, rows=1 if ranks == 2 else 2, columns=2 if ranks == 2 else 4)
    (folder / "hpccinf.txt").write_text("".join(f"{word}\n" for word in words.split()))
    launch(library, ranks, folder, "hpcc")
    output = (folder / "hpccoutf.txt").read_text()
    number_in(output, r"^Success=(1)$")
    return {f"HPCC: {title}": factor * number_in(output, rf"^{name}=(.*)")**(-1 if is_rate else 1)
            for name, title, is_rate, factor in HPCC_FIGURES}


PROGRAMS: dict[str, Callable[[Library, int, Path], Figures]] = {
    "demo": demo, "lammps": lammps, "gromacs": gromacs, "petsc": petsc, "hpcc": hpcc}


def line_of(title: str, figures: dict[str, list[float]], names: list[str]) -> list[str]:
    times = {name: median(values) for name, values in figures.items()}
    peers = [time for name, time in times.items() if name != LUCID]
    return [title, *(figure(times[name]) if name in times else "" for name in names),
            f"{min(peers) / times[LUCID]:.2f}" if peers and LUCID in times else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", default="*", help=f"among {', '.join(PROGRAMS)}",
                        type=lambda text: libraries.select(text, list(PROGRAMS)))
    parser.add_argument("--ranks", default="*", help="2, 8 or both",
                        type=lambda text: libraries.select(text, ["2", "8"]))
    parser.add_argument("--rounds", default=5, type=int, help="runs of each (default: 5)")
    libraries.add_arguments(parser)
    arguments = parser.parse_args()
    chosen = libraries.chosen_by(arguments)
    for library in chosen * ("demo" in arguments.programs):
        libraries.compile_program(library.compiler, ROOT / "examples/heat.c",
                                  OUTPUT / f"heat-{library.name}", "-lm", *library.link_flags)
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    runs = ((ranks, program, library)
            for ranks in map(int, arguments.ranks) for program in arguments.programs
            for library in chosen * arguments.rounds if library.can_keep_up(Job(ranks))
            and (program == "demo" or library.name not in MPICH_FAMILY))
    for ranks, program, library in runs:
        with tempfile.TemporaryDirectory() as folder:
            for title, value in PROGRAMS[program](library, ranks, Path(folder)).items():
                figures[f"{ranks} ranks: {title}"][library.name].append(value)
    names = [library.name for library in chosen]
    print(*markdown([["", *names, "best peer / lucid"],
                     *(line_of(title, row, names) for title, row in figures.items())]), sep="\n")


if __name__ == "__main__":
    main()
