"""A provider that loses or fails something, bad buffers, and a lack of descriptors."""

import unittest

from launching import ROOT, JobTest, isolate_network, mpiexec, shell

SHIM = ROOT / "tests/libfaulty_fabric.so"
LARGE = ROOT / "tests/net.large"
NET = ["--timeout", 30, "--set", "transport=net", "--set", "net_provider=tcp", "-n", 2]
MESSAGES, FAULTED = 3, 42


class Injected(JobTest):
    def assert_survives(self, fault, writes):
        result = mpiexec(*NET, "--set", f"net_library={SHIM}", "env", f"FAULT={fault}", LARGE)
        self.assertEqual((result.returncode, sorted(result.stderr.splitlines())),
                         (0, [f"injected {fault}"] + ["wrote"] * writes))

    def test_failed_write_goes_through_the_rings(self):
        self.assert_survives("failed-write", MESSAGES - 1)

    def test_refused_write_goes_through_the_rings(self):
        self.assert_survives("refused-write", 0)

    def test_lost_order_is_repeated(self):
        self.assert_survives("lost-order", MESSAGES)

    def test_lost_answer_is_repeated_with_no_second_write(self):
        self.assert_survives("lost-answer", MESSAGES)

    def test_write_with_a_lost_notice_goes_through_the_rings(self):
        self.assert_survives("lost-notice", MESSAGES)

    def test_late_copy_of_an_order_writes_nothing(self):
        self.assert_survives("late-copy", MESSAGES)


class BadBuffer(JobTest):
    def test_it_faults_in_the_rank_that_gave_it(self):
        for rank, side in enumerate(["send", "receive"]):
            with self.subTest(side):
                self.assert_fails(mpiexec(*NET, LARGE, side), FAULTED, f"rank {rank}")


class HardLimit(JobTest):
    def test_it_is_named(self):
        script = f"ulimit -n 40; AFTER_INIT=1 exec '{ROOT}/tests/net.few_descriptors'"
        result = mpiexec(*NET, "--set", "net_timeout=1s", *shell(script))
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "no file descriptor is left.*ulimit -Hn")


if __name__ == "__main__":
    isolate_network()
    unittest.main()
