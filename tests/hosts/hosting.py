"""What the scripts here share: nodes on this machine, and hosts made of network namespaces."""

import os
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from launching import run

HERE = Path(__file__).resolve().parent
LOCAL_SSH = str(HERE / "local-ssh")
HOST_LOST = 69

# These scripts choose their own hosts, wherever the suite is run.
for name in list(os.environ):
    if name == "LUCID_HOSTS" or name.startswith("SLURM"):
        del os.environ[name]
os.environ["LUCID_SSH"] = LOCAL_SSH
os.environ["LUCID_SPIN_TIME"] = "20us"


def shell(script):
    return "sh", "-c", script


def skip_loudly(reason):
    print(f"\n*** NOT TESTED: {reason} ***", file=sys.stderr)
    raise unittest.SkipTest(reason)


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
        return [*self.command, "on", host, "env", f"LUCID_SSH={self.ssh}", *map(str, command)]

    def start_slurm(self):
        if not self.has_slurm:
            started = run("env", "-u", "JOB_MARK", *self.command, "slurm")
            if started.returncode != 0:
                skip_loudly(f"Slurm: {started.stderr.strip()}")
        self.has_slurm = True
