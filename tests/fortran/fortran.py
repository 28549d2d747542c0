"""What the scripts of this folder share."""

import sys
import tempfile
import unittest
from pathlib import Path

from launching import MPIEXEC, ROOT, run

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
MPICC, MPIFORT = ROOT / "bin/mpicc", ROOT / "bin/mpifort"
BINDINGS = ["mpif", "mpi", "mpi_f08"]

sys.path.append(str(SOURCE))  # for gen


class FortranTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def succeed(self, *command, **options):
        result = run(*command, cwd=self.folder, **options)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def compile(self, name, binding, *options):
        """Makes an object file of parts/NAME.F90."""
        made = self.folder / f"{name}.{binding}.o"
        self.succeed(MPIFORT, "-c", "-g", "-ffree-line-length-none", f"-DWITH_{binding}",
                     f"-I{HERE}", *options, HERE / f"parts/{name}.F90", "-o", made)
        return made

    def link(self, *arguments, compiler=MPIFORT):
        self.succeed(compiler, *arguments, "-o", "program")
        return self.folder / "program"

    def launch(self, *arguments, **options):
        return self.succeed(MPIEXEC, "--timeout", 50, *arguments, **options)
