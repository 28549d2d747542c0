"""Each way to end, TEST_ROUNDS times: the status, the last words, and nothing left.

`make test-endings` gives it 200 rounds, and allows only two seconds for the processes to go.
"""

import os
import resource
import signal
import tempfile
import unittest

from launching import ACTOR, SANITIZE, JobTest

ROUNDS = int(os.environ.get("TEST_ROUNDS", 3))
SECONDS_TO_GO = 2 if "TEST_ROUNDS" in os.environ else 20
RANKS = 3
LAST_WORDS = [f"{rank} of {RANKS}" for rank in range(RANKS)]


def as_from_a_shell():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.setpgid(0, 0)


class Endings(JobTest):
    def repeat(self, status, *command, end=None, says=""):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        for _ in range(ROUNDS):
            job = self.start("-n", RANKS, *command, cwd=folder, text=True, bufsize=1,
                             env=os.environ | {"TMPDIR": folder, "HOME": folder},
                             preexec_fn=as_from_a_shell)
            said = [job.stdout.readline().strip() for _ in range(RANKS)]
            if end:
                end(job)
            output, errors = job.communicate()
            self.wait_until(lambda: not self.processes(), SECONDS_TO_GO)
            self.assertEqual((job.returncode, sorted(said), output), (status, LAST_WORDS, ""),
                             errors)
            self.assertRegex(errors, says or "^")
            self.assertEqual(os.listdir(folder), [])

    def test_early_exit(self):
        self.repeat(3, ACTOR, "exit", 3, says="rank 2 exited")

    def test_abort(self):
        self.repeat(7, ACTOR, "abort", 7, says="rank 2 .*code 7")

    @unittest.skipIf(SANITIZE, "a sanitizer reports crashes itself")
    def test_crash(self):
        self.repeat(139, ACTOR, "signal", 11, says=r"(?s)rank 2: Seg.* main at \S*actor\.c:\d+")

    @unittest.skipIf(SANITIZE, "a sanitizer reports crashes itself")
    def test_crash_behind_a_wrapper(self):
        self.repeat(139, "sh", "-c", f"{ACTOR} signal 11; exit $?", says=r"actor\.c:\d+")

    def test_control_c(self):
        self.repeat(130, ACTOR, "hang", says="signal 2",
                    end=lambda job: os.killpg(job.pid, signal.SIGINT))

    def test_killed_with_a_lock(self):
        self.repeat(137, ACTOR, "locked", says="rank 2 was killed")

    def test_launcher_is_killed(self):
        self.repeat(-signal.SIGKILL, ACTOR, "hang", end=lambda job: job.kill())


if __name__ == "__main__":
    unittest.main()
