"""A fatal error says what happened, and ends the whole job with its class as the status."""

import os
import subprocess
import unittest

ROOT = os.environ["MPI_ROOT"]


class FatalErrors(unittest.TestCase):
    def check(self, mistake, status, words):
        command = [f"{ROOT}/bin/mpiexec", "-n", "2", f"{ROOT}/tests/object.mistake", mistake]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        self.assertIn(words, result.stderr)
        self.assertEqual(result.returncode, status)

    def test_bad_argument(self):
        self.check("rank", 6, "rank 1: invalid rank (MPI_ERR_RANK): MPI_Send: dest is 7; it must")

    def test_before_init(self):
        self.check("early", 5, "only between MPI_Init and MPI_Finalize")

    def test_after_finalize(self):
        self.check("late", 5, "MPI_Barrier: comm is MPI_COMM_WORLD, which exists only")

    def test_second_init(self):
        self.check("twice", 16, "already initialized")

    def test_class_of_the_program(self):
        self.check("own", 14, "the solver diverged")


unittest.main()
