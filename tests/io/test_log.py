"""LUCID_LOG=debug says what was chosen for a file."""

import os
import tempfile
import unittest

from launching import ROOT, mpiexec, on_one_host


class Log(unittest.TestCase):
    @on_one_host
    def log_of(self, program, **settings):
        with tempfile.TemporaryDirectory() as folder:
            result = mpiexec("--timeout", 50, "-n", 2, ROOT / "tests" / program, cwd=folder,
                             env=os.environ | {"LUCID_LOG": "debug"} | settings)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stderr

    def test_collective_access(self):
        log = self.log_of("io.measures")
        self.assertRegex(log, r'rank 0: file ".*": stripe unit \d+, .* \d+ aggregators')
        self.assertRegex(log, r'rank 0: file ".*": collective access uses two-phase I/O')

    def test_nfs_whose_locks_are_local(self):
        log = self.log_of("io.consistency", SIMULATED="nfs")
        self.assertRegex(log, r'rank 1: file ".*": file system NFS \(0x6969\), direct I/O')
        self.assertIn("atomic mode uses locks that rank 0 grants", log)


if __name__ == "__main__":
    unittest.main()
