"""The debug log of mpiexec, of its agents, and of a rank's search for its launcher."""

import os
import re
import unittest
from pathlib import Path

from launching import ACTOR, MPIEXEC, JobTest, lines, run

LOCAL_SSH = Path(__file__).resolve().parents[1] / "hosts" / "local-ssh"
LINE = re.compile(r"lucid debug \d\d:\d\d:\d\d\.\d{6} (.+?: .+)")


class Log(JobTest):
    def log_of(self, *command, **variables):
        inherited = {name: value for name, value in os.environ.items()
                     if not name.startswith(("LUCID_HOSTS", "LUCID_LOG", "SLURM", "PBS_"))}
        self.result = run(*command, env=inherited | variables)
        self.assertEqual(self.result.returncode, 0, self.result.stderr)
        for line in self.result.stderr.splitlines():
            self.assertRegex(line, LINE)
        return "\n".join(LINE.findall(self.result.stderr))

    def test_it_is_off_unless_asked_for(self):
        self.assertEqual(self.log_of(MPIEXEC, "-n", 2, ACTOR), "")
        self.assertEqual(self.log_of(MPIEXEC, "--set", "log=off", ACTOR, LUCID_LOG="debug"), "")

    def test_ways_to_turn_it_on(self):
        for value in "debug", "DEBUG", " Debug\t":
            self.assertIn("mpiexec: placement", self.log_of(MPIEXEC, "true", LUCID_LOG=value))
        for options in ["--set", "log = debug"], ["-genv", "LUCID_LOG", "debug"]:
            self.assertIn("mpiexec: placement", self.log_of(MPIEXEC, *options, "true"))

    def test_one_host(self):
        log = self.log_of(MPIEXEC, "-n", 2, "--bind-to", "core", ACTOR, LUCID_LOG="debug")
        self.assertEqual(lines(self.result), ["0 of 2", "1 of 2"])
        self.assertRegex(log, "mpiexec: allocation: .* for 2 ranks, from the default")
        self.assertIn("mpiexec: placement: ranks 0 to 1 run on", log)
        self.assertRegex(log, "mpiexec: binding: by the rule 'core'.* an option or variable asks")
        self.assertRegex(log, r"mpiexec: binding: rank 1 gets processors \d")
        self.assertIn("rank 1: launcher: mpiexec, because LUCID_JOB is set", log)

    def test_no_launcher(self):
        self.assertIn("rank 0: launcher: none, because", self.log_of(ACTOR, LUCID_LOG="debug"))

    def test_agents(self):
        log = self.log_of(MPIEXEC, "--set", "log=debug", "--hosts", "one:2,two", "true",
                          LUCID_SSH=str(LOCAL_SSH))
        self.assertIn("mpiexec: allocation: program 0 has 3 slots for 3 ranks, from --hosts", log)
        self.assertIn("mpiexec: placement: each host's slots are filled in order", log)
        self.assertIn("mpiexec: placement: ranks 2 to 2 run on two", log)
        self.assertIn(f"mpiexec: remote launcher: {LOCAL_SSH} (from LUCID_SSH), because", log)
        self.assertIn("mpiexec: network interface: listening for agents on all addresses", log)
        self.assertIn("mpiexec on two: network interface: connected to mpiexec at 127.0.0.1", log)
        self.assertIn("mpiexec on one: binding: by the rule 'auto'", log)


if __name__ == "__main__":
    unittest.main()
