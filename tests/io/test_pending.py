"""Collective accesses that wait for their turn cost nothing, so many of them take linear time."""

import re
import tempfile
import unittest
from pathlib import Path

from launching import ROOT, SANITIZE, mpiexec, on_one_host

PROGRAM = ROOT / "tests/io.pending"


class Pending(unittest.TestCase):
    @on_one_host
    def test_ten_times_as_many(self):
        counter = [] if SANITIZE else ["valgrind", "-q", "--tool=callgrind",
                                       "--callgrind-out-file=counts"]
        with tempfile.TemporaryDirectory() as folder:
            result = mpiexec("--timeout", 50, "-n", 1, *counter, PROGRAM, ":", "-n", 1, PROGRAM,
                             cwd=folder)
            text = "".join(path.read_text() for path in Path(folder).glob("counts.*"))
        self.assertEqual(result.returncode, 0, result.stderr)
        if counter:
            counts = dict(re.findall(r"(?s)Client Request: (\w+).*?summary: (\d+)", text))
            self.assertLess(int(counts["many"]), 2 * int(counts["few"]))


if __name__ == "__main__":
    unittest.main()
