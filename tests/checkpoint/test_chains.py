"""A job with everything in flight is saved at random, killed and restarted, five times in a row.

Its output and its files must equal those of a run that was left alone. TEST_CHAINS says how often.
"""

import os
import random
import time
import unittest

from launching import SANITIZE
from saving import SavingTest, program


class Chains(SavingTest):
    def products(self, job):
        output = sorted(self.finish(job).stdout.splitlines())
        return output, (self.folder / "log").read_text(), (self.folder / "data").read_bytes()

    def run_chain(self, dice):
        options = ["-n", dice.choice([2, 3]), "--set", f"single_copy={dice.choice([1, 1, 0])}"]
        job = self.launch(*options, program("everything"), 0)
        self.wait_until(self.steps_done)
        for _ in range(5):
            time.sleep(dice.uniform(0, 0.04))
            self.save(job.pid)
            time.sleep(dice.uniform(0, 0.01))
            self.assertIsNone(job.poll(), job.poll() is None or job.stderr.read())
            self.kill_all(job)
            job = self.restart()
            self.wait_until(lambda: self.ranks() or job.poll() is not None)
        interrupted = self.products(job)
        steps = self.steps_done()
        (self.folder / "data").unlink()
        self.assertEqual(interrupted,
                         self.products(self.launch(*options, program("everything"), steps)))

    def test_chains(self):
        first = int(os.environ.get("TEST_SEED", 1))
        for seed in range(first, first + int(os.environ.get("TEST_CHAINS", 1 if SANITIZE else 2))):
            with self.subTest(seed=seed):
                self.setUp()
                self.run_chain(random.Random(seed))
                self.doCleanups()


if __name__ == "__main__":
    unittest.main()
