"""A restart takes the files back on every host, whether the hosts share them or not."""

import subprocess
import unittest

from hosting import Cluster
from checkpoint.saving import LUCID, kill
from checkpoint.stepping import STEPS, SteppingTest
from launching import MPIEXEC, run

TWO = "--hosts", "a,b", "-n", 2
MIB = 1 << 20


class OneMachine(SteppingTest):
    def test_shared_file_is_copied_once(self):
        (self.folder / "big").write_bytes(b"o" * 4 * MIB)
        self.take("save", "open:+ big", "show:3", "seek:0", "write:new", "die", options=TWO)
        self.assertEqual(self.journal_bytes() // MIB, 4)
        self.assertEqual(self.run_on(*TWO[:2]).stdout.replace("\n", ""), "ooo" * 2)

    def test_deleted_file_stays_one(self):
        self.take("open:+ scratch", "0sh:rm scratch", "save", "die", "0write:both\n", "seek:0",
                  "show:9", options=TWO)
        self.assertEqual(self.run_on(*TWO[:2]).stdout, "both\n" * 2)
        self.assertEqual(self.texts(), {})

    def test_refusal_on_the_second_host_touches_nothing(self):
        self.write(input0="a", input1="b")
        self.take("open:r input#", "save", "sh:echo -n + >>log", "die", options=TWO)
        self.write(input1="changed")
        self.assert_fails(self.try_restart(*TWO[:2], "--restart-on-failure", 3), 1, "input1")
        self.assertEqual(self.texts()["log"], "++")

    def test_piped_input_outlasts_a_failure(self):
        job = self.launch(*TWO, "--restart-on-failure", 1, STEPS, "0show:2", "save", "0show:2",
                          "0die", "0show:99", stdin=subprocess.PIPE)
        print("a\nb", file=job.stdin, flush=True)
        self.assertEqual([job.stdout.readline() for _ in range(3)], ["a\n", "b\n", "b\n"])
        print("c", file=job.stdin, flush=True)
        self.assertEqual(self.outcome(job).stdout, "c\n")

    def test_input_does_not_end_with_the_job(self):
        job = self.launch(*TWO, STEPS, "save", "0show:2", "0await:never", stdin=subprocess.PIPE)
        print("a", file=job.stdin, flush=True)
        self.assertEqual(job.stdout.readline(), "a\n")
        kill(self.ranks()[0])
        job.wait(60)
        self.assert_fails(self.try_restart(), 1, "had not ended")


class SeparateHosts(SteppingTest):
    """Each has a /dev/shm of its own."""

    @classmethod
    def setUpClass(cls):
        cls.cluster = Cluster()

    def on(self, host, *command):
        return run(*self.cluster.on(host, *command), cwd=self.folder)

    def test_files_of_one_name_on_each_host(self):
        for host in "hn1", "hn2":
            self.on(host, "sh", "-c", "hostname >/dev/shm/own")
        job = "--timeout", 60, "--hosts", "hn1,hn2"
        self.on("hn1", MPIEXEC, *job, STEPS, "save", "sh:cat /dev/shm/own",
                "sh:echo new >/dev/shm/own; echo -n + >>log", "die")
        result = self.on("hn1", LUCID, "restart", *job, self.saved)
        self.assertEqual(sorted(result.stdout.split()), ["hn1", "hn2"], result.stderr)
        self.assert_fails(result, 0, "2 restored and 1 removed")
        self.assertEqual(self.texts(), {"log": "++"})
        self.assertEqual([path.parts[-3] for path in self.saved.glob("journal-*/*/1/records")
                          if b"/log" in path.read_bytes()], ["part-0"])

    def test_job_that_still_runs_on_another_host(self):
        job = self.ready(self.popen(*self.cluster.on("hn2", MPIEXEC, "--timeout", 60, STEPS, "save",
                                                     "await:stop"), cwd=self.folder))
        restart = LUCID, "restart", "--timeout", 60, self.saved
        self.assert_fails(self.on("hn1", *restart), 1, "still running on another host")
        self.kill_all(job)
        (self.folder / "stop").touch()
        self.assertEqual(self.on("hn1", *restart).returncode, 0)


if __name__ == "__main__":
    unittest.main()
