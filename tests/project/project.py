"""What the tests of the project as a whole share."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["MPI_ROOT"])
MPICC = BUILD / "bin/mpicc"
MPIEXEC = BUILD / "bin/mpiexec"
SHARED = BUILD / "lib/libmpi_abi.so.1"
STATIC = BUILD / "lib/libmpi_abi.a"


def run(*command, status=0, errors_too=False):
    """Returns the output of a command, which must end with the given status."""
    environment = {k: v for k, v in os.environ.items() if k != "LD_LIBRARY_PATH"}
    result = subprocess.run(list(map(str, command)), env=environment, capture_output=True,
                            text=True, timeout=120)
    if result.returncode != status:
        raise AssertionError(f"status {result.returncode} from {result.args}\n"
                             f"{result.stdout}{result.stderr}")
    return result.stdout + result.stderr * errors_too


def exported(library):
    table = "--extern-only" if library.suffix == ".a" else "--dynamic"
    return set(re.findall(r"^\w+ \w (\S+)$", run("nm", table, "--defined-only", library), re.M))


class WithScratch(unittest.TestCase):
    """Gives a class of tests an empty folder."""

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.scratch = Path(folder.name)

    @classmethod
    def write(cls, name, text):
        path = cls.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path
