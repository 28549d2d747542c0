"""A program does random things to files, and is saved, killed and restarted at random moments. It
must end with the output and the files of an uninterrupted run.

TEST_ROUNDS seeds are tried, from TEST_SEED on; each third one runs on two hosts.
"""

import os
import random
import re
import shutil
import tempfile
import time
import unittest
from pathlib import Path

from hosts.hosting import LOCAL_SSH
from launching import SANITIZE, mpiexec, run
from saving import LUCID, SavingTest, kill, program, tree

STEPS = 400
PAUSE = 600  # microseconds


class Churn(SavingTest):
    def nap(self, longest):
        time.sleep(self.dice.uniform(0, longest))

    def try_to_save(self, job, *options):
        directory = self.dice.choice(self.directories)
        result = run(LUCID, "checkpoint", "--dir", directory, *options, job.pid)
        # LeakSanitizer traces a rank while it exits.
        if result.returncode and not (SANITIZE and "is being traced" in result.stderr):
            self.assertRegex(result.stderr, "ending|ended|no process|no mpiexec")

    def end(self, job):
        """Only the first of the four ways lets the recorder see the job end."""
        way = self.dice.randrange(5)
        victims = [self.ranks()[:1], [job.pid], self.processes(), self.processes()[::-1], []][way]
        if not victims:
            self.try_to_save(job, "--stop")
        for pid in victims:
            kill(pid)
        self.check_steps(self.outcome(job))

    def check_steps(self, result):
        lines = sorted(result.stderr.split("\n")[:-1])
        self.assertEqual([line for line in lines if "cannot" in line], [])
        wrong = [line for line in lines
                 if re.fullmatch(r"step \d+: \w+", line) and line not in self.expected.stderr]
        self.assertEqual(wrong[:1], [], lines[:3])

    def restart_any(self, hosts):
        manifests = sorted(path for directory in self.directories
                           for path in directory.glob("*.manifest"))
        chosen = self.dice.choice(manifests)
        self.saved = chosen.parent
        return self.restart("--from", int(chosen.stem), *hosts * self.dice.randrange(2))

    def try_seed(self, seed):
        self.dice = random.Random(seed)
        hosts = ["--hosts", "a,b"] * (seed % 3 == 0)
        command = "-n", 2, program("churn"), seed, STEPS
        top = Path(tempfile.mkdtemp(dir=self.base))
        whole, self.folder = top / "whole", top / "interrupted"
        whole.mkdir()
        self.folder.mkdir()
        self.expected = mpiexec(*command, 0, cwd=whole, check=True)
        # The second lies on another file system, where the journal can make no links.
        self.directories = self.dice.sample([top / "saved", self.memory / top.name],
                                            self.dice.choice([1, 1, 2]))
        job = self.ready(self.launch(*hosts, "--checkpoint-keep", 3, *command, PAUSE))
        for round_ in range(self.dice.randrange(1, 4)):
            for _ in range(self.dice.randrange(round_ == 0, 3)):
                self.try_to_save(job)
                self.nap(0.06)
            self.nap(0.06)
            self.end(job)
            if not any(next(path.glob("*.manifest"), None) for path in self.directories):
                return False
            job = self.restart_any(hosts)
        result = self.outcome(job)
        self.check_steps(result)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(tree(self.folder), tree(whole))
        for folder in top, *self.directories:
            shutil.rmtree(folder, ignore_errors=True)
        return True

    def test_seeds(self):
        os.environ["LUCID_SSH"] = LOCAL_SSH
        self.base, self.maxDiff = self.folder, None
        self.memory = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm")))
        first, count = int(os.environ.get("TEST_SEED", 1)), int(os.environ.get("TEST_ROUNDS", 6))
        for seed in range(first, first + count):
            with self.subTest(seed=seed):
                # On a busy machine the program may be over before its first checkpoint.
                self.assertTrue(any(self.try_seed(seed) for _ in range(5)))


if __name__ == "__main__":
    unittest.main()
