"""The debug log gives each algorithm and its reason once for each communicator and collective."""

import os
import re
import unittest

from launching import ROOT, mpiexec, on_one_host


@on_one_host
class ChoicesInTheLog(unittest.TestCase):
    def choices(self, collective, **settings):
        result = mpiexec("--timeout", 50, "-n", 2, ROOT / "tests/coll.logged",
                         env=os.environ | settings)
        self.assertEqual(result.returncode, 0, result.stderr)
        lines = re.findall(rf"rank 1: ({collective} on .* uses .*)", result.stderr)
        return [re.sub(r" \(id \w+\)", "", line) for line in lines]

    def test_each_choice_is_logged_once(self):
        ibcast = ("bcast on copy uses linear: the default for 2 ranks and 4 bytes; "
                  "only blocking calls can use shared memory")
        self.assertEqual(self.choices(r"\w+", LUCID_LOG="debug"), [
            "allreduce on MPI_COMM_WORLD uses doubling: the default for 2 ranks and 4 bytes; "
            "the communicator gets shared memory only after some use, and within LUCID_BOARD_LIMIT",
            "allreduce on MPI_COMM_WORLD uses cells: the default for 2 ranks and 4 bytes; "
            "the communicator has shared memory",
            ibcast, ibcast])

    def test_a_requested_algorithm(self):
        [line] = self.choices("allreduce", LUCID_LOG="debug", LUCID_ALLREDUCE_ALGORITHM="halving")
        self.assertIn("uses halving: as requested", line)

    def test_a_request_that_cannot_be_met(self):
        line, _ = self.choices("bcast", LUCID_LOG="debug", LUCID_BCAST_ALGORITHM="slots")
        self.assertIn("uses linear: the requested slots cannot serve 2 ranks and 4 bytes; "
                      "only blocking calls", line)

    def test_the_log_is_off_by_default(self):
        self.assertEqual(self.choices(r"\w+"), [])


unittest.main()
