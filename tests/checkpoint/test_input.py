"""The standard input goes on from where it was, with no byte lost or doubled."""

import os
import socket
import subprocess
import unittest

from launching import MPIEXEC, on_one_host, run, shell
from saving import kill
from stepping import STEPS, SteppingTest

TEXT = "".join(f"{number}\n" for number in range(100_000))
ALL = f"show:{len(TEXT)}"
READING = "show:1000", "save", "show:200000", "die", ALL


class Input(SteppingTest):
    def test_file(self):
        self.write(input=TEXT)
        with open(self.folder / "input") as file:
            self.take(*READING, stdin=file)
        self.assertEqual(self.run_on().stdout, TEXT[1000:])
        with open(self.folder / "input") as file:
            self.assertEqual(self.run_on(stdin=file).stdout, TEXT[1000:])
        self.write(input=TEXT[1:])
        self.assert_fails(self.try_restart(), 1, "input", "changed")

    def test_pipe_that_has_ended(self):
        self.take(*READING, input=TEXT)
        for options in {}, {"input": TEXT}:
            self.assertEqual(self.run_on(**options).stdout, TEXT[1000:])

    @on_one_host
    def test_what_the_job_does_not_read_is_left_for_the_shell(self):
        ends = os.pipe()
        with open(ends[1], "w") as writer:
            writer.write("a\nb\nc\n")
        result = run(*shell('"$@" >/dev/null; cat'), "-", MPIEXEC, "--timeout", 60, STEPS, "show:2",
                     "save", "show:2", stdin=self.enterContext(open(ends[0])), cwd=self.folder)
        self.assertEqual(result.stdout, "c\n")
        self.assertEqual(self.run_on().stdout, "b\n")

    def test_each_checkpoint_has_its_place(self):
        self.take("show:5", "save", "show:300000", "save", "die", ALL, input=TEXT)
        self.assertEqual(self.run_on("--from", 2).stdout, TEXT[300005:])
        self.assertEqual(self.run_on("--from", 1).stdout, TEXT[5:])

    def test_source_that_outlasts_a_failure(self):
        ours, theirs = map(self.enterContext, socket.socketpair())
        for stdin in subprocess.PIPE, theirs:
            job = self.launch("--restart-on-failure", 1, STEPS, "show:2", "save", "show:2", "die",
                              "show:99", stdin=stdin)
            source = job.stdin or ours.makefile("w")
            print("a\nb", file=source, flush=True)
            self.assertEqual([job.stdout.readline() for _ in range(3)], ["a\n", "b\n", "b\n"])
            print("c", file=source, flush=True)
            if stdin is theirs:
                ours.shutdown(socket.SHUT_WR)
            self.assertEqual(self.outcome(job).stdout, "c\n")
            self.assertEqual(job.returncode, 0)

    def test_pipe_that_has_not_ended(self):
        job = self.launch(STEPS, "save", "await:.", "show:99", stdin=subprocess.PIPE)
        self.ready(job)
        print("first", file=job.stdin, flush=True)
        self.wait_until(lambda: any(b"first" in path.read_bytes()
                                    for path in self.saved.glob("journal-*/*/*/input")))
        kill(job.pid)
        self.wait_until(lambda: not self.processes())
        self.assert_fails(self.try_restart(input="first\nrest\n"), 1, "had not ended", "--force")
        self.assertEqual(self.run_on("--force", input="rest\n").stdout, "ready\nfirst\nrest\n")


if __name__ == "__main__":
    unittest.main()
