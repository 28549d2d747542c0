"""A saved Fortran job with open units ends with the same files each time it runs on."""

import subprocess
import unittest
from array import array

from fortran import FortranTest
from launching import MPIEXEC, PATIENCE, ROOT

LUCID = ROOT / "bin/lucid"
TOTALS = [2 * value for value in range(2000)]
OUTPUT = f"{sum(TOTALS)} 8 12 4\n"


class Checkpoint(FortranTest):
    def check_files(self):
        for rank in range(2):
            log, stream, direct = (self.folder / f"{n}{rank}" for n in ("log", "stream", "direct"))
            self.assertEqual(list(map(int, log.read_text().split())), TOTALS)
            self.assertEqual(stream.read_bytes(), array("i", TOTALS).tobytes())
            self.assertEqual(direct.read_bytes(), array("i", reversed(TOTALS)).tobytes())

    def test_open_units(self):
        program = self.link(self.compile("saved", "mpi_f08"))
        self.write("input", "".join(f"{value}\n" for value in range(2000)))
        with subprocess.Popen([MPIEXEC, "--timeout", str(PATIENCE), "-n", "2", program], text=True,
                              cwd=self.folder, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE) as job:
            try:
                self.assertEqual(job.stdout.readline(), "ready\n")
                self.succeed(LUCID, "checkpoint", "--dir", "saved", job.pid)
            finally:
                self.write("go", "")
            self.assertEqual(job.stdout.read(), OUTPUT)
        self.check_files()
        self.assertEqual(self.succeed(LUCID, "restart", "--timeout", PATIENCE, "saved"), OUTPUT)
        self.check_files()


if __name__ == "__main__":
    unittest.main()
