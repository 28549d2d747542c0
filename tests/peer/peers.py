"""Building programs with the peers' own compilers, and running them with our commands."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
ROOT = Path(os.environ["MPI_ROOT"])
PEERS = ["mpich", "openmpi"]
PEER_LIBRARIES = {peer: ROOT / f"lib/lucid/libmpi_abi_{peer}.so" for peer in PEERS}


def attempt(*command, **options):
    return subprocess.run([str(word) for word in command], text=True, capture_output=True,
                          timeout=120, **options)


class PeerTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def output(self, *command, **options):
        result = attempt(*command, cwd=self.folder, **options)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def build(self, peer, name, text, *flags, compiler="mpicc"):
        language = "c++" if compiler == "mpicxx" else "c"
        self.output(f"{compiler}.{peer}", "-w", "-D_GNU_SOURCE", f"-I{SOURCE}/tests",
                    "-x", language, "-", "-x", "none", "-o", name, *flags, input=text)
        return self.folder / name

    def mpiexec(self, ranks, *words, **options):
        return self.output(ROOT / "bin/mpiexec", "--timeout", 100, "-n", ranks, *words, **options)

    def exported(self, library):
        lines = self.output("nm", "-DP", "--defined-only", library).splitlines()
        return {name: size[0] if kind in "BCDRV" and size else "function"
                for name, kind, _, *size in map(str.split, lines)}
