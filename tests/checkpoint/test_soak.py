"""Random threaded traffic is saved, killed, restarted, looked into and retuned, all at random.

It may not hang or get a wrong word, nor grow if it lasts several rounds. It lasts TEST_SECONDS;
`make soak` gives it 1800.
"""

import collections
import json
import os
import random
import re
import time
import unittest
from pathlib import Path

from launching import run
from saving import LUCID, SavingTest, program

SECONDS = float(os.environ.get("TEST_SECONDS", 0))
THREADS, RANKS, MIB = 3, 3, 1 << 20


class Soak(SavingTest):
    def rounds(self):
        return [path.stat().st_size for path in sorted(self.folder.glob("progress.*"))]

    def await_progress(self):
        """Reads the progress of every thread. A restart first truncates these files."""
        least = [float("inf")] * THREADS

        def has_moved():
            self.assertIsNone(self.job.poll(), self.job.poll() is None or self.job.stderr.read())
            now = self.rounds()
            least[:len(now)] = map(min, least, now)
            return len(now) == THREADS and all(a > b for a, b in zip(now, least))
        self.wait_until(has_moved)

    def memory(self):
        """The ranks' private pages, and all pages of the job's shared memory."""
        private, shared = 0, {}
        for pid in self.ranks():
            status = Path(f"/proc/{pid}/status").read_text()
            private += 1024 * int(re.search(r"RssAnon:\s*(\d+)", status)[1])
            for path in Path(f"/proc/{pid}/fd").iterdir():
                if "/memfd:" in os.path.realpath(path):
                    shared[path.stat().st_ino] = 512 * path.stat().st_blocks
        return private + sum(shared.values())

    def lucid(self, command, *arguments):
        result = run(LUCID, command, self.job.pid, *arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def checkpoint(self):
        self.save(self.job.pid)

    def kill_and_restart(self):
        self.save(self.job.pid)
        time.sleep(self.dice.uniform(0, 0.05))
        self.kill_all(self.job)
        self.job = self.restart("--timeout", self.time_limit)

    def look(self):
        json.loads(self.lucid("top", "--once", "--json"))
        json.loads(self.lucid("queues", "--json"))
        self.lucid("explain")

    def retune(self):
        self.lucid("set", f"eager_limit={self.dice.choice([0, 100, 4096, 16384])}")

    def test_soak(self):
        self.dice = random.Random(int(os.environ.get("TEST_SEED", 1)))
        self.time_limit = 2 * SECONDS + 100
        report = self.folder / "report.json"
        self.job = self.launch("--timeout", self.time_limit, "--report", report, "--check",
                               "-n", RANKS, program("soak"))
        actions = [self.checkpoint, self.kill_and_restart, self.look, self.retune]
        done, sizes, end = collections.Counter(), [], time.monotonic() + SECONDS
        self.await_progress()
        while not done or time.monotonic() < end:
            for action in self.dice.sample(actions, len(actions)):
                time.sleep(self.dice.uniform(0, min(3, SECONDS / 100)))
                action()
                done[action.__name__] += 1
                self.await_progress()
            sizes.append(self.memory() / MIB)
        self.assertEqual(self.finish(self.job).stdout, "")
        self.assertGreater(json.loads(report.read_text())["calls"]["MPI_Put"]["count"], 0)
        thirds = [max(sizes[i * len(sizes) // 3:(i + 1) * len(sizes) // 3] or sizes)
                  for i in range(3)]
        print(f"rounds {self.rounds()}, {dict(done)}, most MiB in each third {thirds}")
        if len(sizes) >= 3:
            self.assertLess(thirds[2], thirds[1] * 1.1)


if __name__ == "__main__":
    unittest.main()
