"""A file system that really fills up gives errors, and no signal, however the writes are made."""

import os
import subprocess
import tempfile
import unittest

from launching import ROOT, on_small_disk

ON_SMALL_DISK = on_small_disk("256k")
JOB = [f"{ROOT}/bin/mpiexec", "--timeout", "60", "-n", "3", f"{ROOT}/tests/io.errors"]


class FullDisk(unittest.TestCase):
    def test_every_rank_is_told(self):
        with tempfile.TemporaryDirectory() as folder:
            if subprocess.run([*ON_SMALL_DISK, folder, "true"]).returncode:
                self.skipTest("this user may not mount a file system in a namespace")
            for way in "auto", "sieve", "separate":
                with self.subTest(way):
                    subprocess.run([*ON_SMALL_DISK, folder, *JOB, f"{folder}/big"],
                                   env={**os.environ, "LUCID_FILE_STRIDED_WRITES": way}, check=True)


if __name__ == "__main__":
    unittest.main()
