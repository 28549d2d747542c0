"""Each allocation fails in turn: the call returns MPI_ERR_NO_MEM, or the job ends and says why."""

import itertools
import tempfile
import unittest

from launching import ROOT, SANITIZE, mpiexec, run


class OutOfMemory(unittest.TestCase):
    def test_each_allocation(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        refused = ended = 0
        for number in itertools.count():
            result = run(ROOT / "tests/object.starved", number, cwd=folder)
            if "none failed" in result.stdout:
                break
            refused += "refused" in result.stdout
            ended += result.returncode != 0
            if result.returncode:
                with self.subTest(number):
                    self.assertRegex(result.stderr, r"\Alucid: .*out of memory.*\n\Z")
                    self.assertGreater(result.returncode, 0)
        print(f"of {number} allocations, {refused} gave an error and {ended} ended the job")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertGreater(refused, 20)

    @unittest.skipIf(SANITIZE, "sanitizers need much address space")
    def test_flood_under_a_limit(self):
        result = mpiexec("--timeout", 50, "-n", 2, "prlimit", f"--as={150 << 20}",
                         ROOT / "tests/core.flood")
        self.assertIn(result.returncode, range(1, 124), result.stderr)
        self.assertRegex(result.stderr, "out of memory|no shared memory")


if __name__ == "__main__":
    unittest.main()
