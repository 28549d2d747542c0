"""What the scripts here share: nodes on this machine, and hosts made of network namespaces."""

import os
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from checkpoint.saving import SavingTest
from launching import run

HERE = Path(__file__).resolve().parent
LOCAL_SSH = str(HERE / "local-ssh")
HOST_LOST = 69

# These scripts choose their own hosts, wherever the suite is run.
for name in list(os.environ):
    if name == "LUCID_HOSTS" or name.startswith(("SLURM", "PBS_", "LSB_", "PE_")):
        del os.environ[name]
os.environ["LUCID_SSH"] = LOCAL_SSH
os.environ["LUCID_NET_INTERFACE"] = "lo"


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])


def skip_loudly(reason):
    print(f"\n*** NOT TESTED: {reason} ***", file=sys.stderr)
    raise unittest.SkipTest(reason)


class Logging(SavingTest):
    """For programs that write a line to the file "log" for each step."""

    def await_steps(self, job=None):
        goal = self.steps_done() + 2
        self.wait_until(lambda: self.steps_done() >= goal or job and job.poll() is not None)
        if job and job.poll() is not None:
            self.fail(job.stderr.read())

    def products(self, job):
        return sorted(self.finish(job).stdout.splitlines()), (self.folder / "log").read_text()


class Cluster:
    """The hosts hn1 to hn3, for the tests of one module."""

    def __init__(self):
        self.folder = tempfile.mkdtemp()
        unittest.addModuleCleanup(shutil.rmtree, self.folder)
        os.chmod(self.folder, 0o755)
        self.command = ["env", f"TMPDIR={self.folder}", str(HERE / "test-hosts")]
        made = run(*self.command, "up")
        if made.returncode != 0:
            skip_loudly(f"separate hosts, which this machine cannot make: {made.stderr.strip()}")
        unittest.addModuleCleanup(run, *self.command, "down")
        self.ssh = made.stdout.strip()
        self.has_slurm = False

    def on(self, host, *command):
        return [*self.command, "on", host, "env", f"LUCID_SSH={self.ssh}",
                "LUCID_NET_INTERFACE=", *map(str, command)]

    def start_slurm(self, *variables):
        if not self.has_slurm:
            started = run("env", "-u", "JOB_MARK", *variables, *self.command, "slurm")
            if started.returncode != 0:
                skip_loudly(f"Slurm: {started.stderr.strip()}")
        self.has_slurm = True
