"""LUCID_LOG=debug says which route a window takes, and why."""
# RUN: threads

import os
import unittest

from launching import ROOT, mpiexec, on_one_host


@on_one_host
class Log(unittest.TestCase):
    def log_of(self, program, ranks, **settings):
        result = mpiexec("-n", ranks, ROOT / "tests" / program,
                         env=dict(os.environ, LUCID_LOG="debug", **settings))
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stderr

    def test_one_rank_reaches_its_own_memory(self):
        self.assertIn("the route is single copy, because", self.log_of("rma.regions", 1))

    def test_only_the_programs_own_memory_needs_messages(self):
        log = self.log_of("rma.idle_target", 2, LUCID_SINGLE_COPY="0")
        self.assertIn("the route is mapped, because the library has allocated", log)
        self.assertRegex(log, "the route is messages, because .* LUCID_SINGLE_COPY is 0")

    def test_several_hosts(self):
        log = self.log_of("rma.idle_target", 2, LUCID_TRANSPORT="net")
        self.assertIn("the route is messages, because it spans hosts", log)
        self.assertNotIn("the route is mapped", log)


if __name__ == "__main__":
    unittest.main()
