"""A host loses power while its job changes files. The disk is an image, whose file system is told
to stop at once and write nothing more. That needs root."""

import ctypes
import fcntl
import os
import random
import struct
import time
import unittest

from checkpoint.saving import program, tree
from hosts.hosting import skip_loudly
from launching import mpiexec, on_one_host, run
from stepping import STEPS, SteppingTest

SHUT_DOWN, WITHOUT_FLUSH = 0x8004587D, 2
NEW_MOUNT_NAMESPACE = 0x20000


def setUpModule():
    """Another test's new mount namespace would copy our mount, and so keep the stopped file system
    alive. The next mount of the image would get that one again."""
    if ctypes.CDLL(None).unshare(NEW_MOUNT_NAMESPACE) == 0:
        run("mount", "--make-rprivate", "/", check=True)


@on_one_host
class Power(SteppingTest):
    def setUp(self):
        super().setUp()
        self.image, self.disk = self.top / "image", self.top / "disk"
        self.disk.mkdir()
        run("mkfs.ext4", "-q", "-E", "lazy_itable_init", self.image, "2G")
        if run("mount", "-o", "loop", self.image, self.disk).returncode:
            skip_loudly("a loss of power, since this user or kernel cannot mount an image")
        self.addCleanup(run, "umount", "--lazy", self.disk)

    def make_folders(self, name):
        self.folder, self.saved = self.disk / name / "work", self.disk / name / "saved"
        self.folder.mkdir(parents=True)

    def cut_power(self, job, commits):
        """A sync by anybody commits all names and lengths, but not what the journal has written."""
        fd = os.open(self.disk, os.O_RDONLY)
        if commits:
            os.utime(fd)
            os.fsync(fd)
        fcntl.ioctl(fd, SHUT_DOWN, struct.pack("I", WITHOUT_FLUSH))
        os.close(fd)
        self.kill_all(job)
        self.wait_until(lambda: run("umount", self.disk).returncode == 0)
        run("mount", "-o", "loop", self.image, self.disk, check=True)

    def test_random_changes(self):
        first = int(os.environ.get("TEST_SEED", 1))
        for seed in range(first, first + int(os.environ.get("TEST_ROUNDS", 2))):
            dice, command = random.Random(seed), ("-n", 2, program("churn"), seed, 400)
            self.make_folders(f"whole-{seed}")
            mpiexec(*command, 0, cwd=self.folder, check=True)
            expected = tree(self.folder)
            self.make_folders(str(seed))
            job = self.ready(self.launch(*command, 2000))
            for _ in range(dice.randrange(1, 3)):
                self.save(job.pid)
                time.sleep(dice.uniform(0, 0.1))
            self.cut_power(job, dice.randrange(2))
            self.run_on("--from", dice.choice(self.numbers()))
            self.assertEqual(tree(self.folder), expected, seed)

    def test_many_new_files(self):
        """Files made after the checkpoint are removed, and one made just before it stays."""
        self.make_folders("many")
        job = self.launch(STEPS, "sh:>older", "save",
                          "sh:ls; set -C; for i in $(seq 3000); do echo >$i; done", "await:.")
        self.wait_until((self.folder / "500").exists)
        os.utime(self.folder / "older")
        self.cut_power(job, True)
        for _ in range(2):
            self.assertEqual(self.run_on().stdout, "older\nready\n")


if __name__ == "__main__":
    unittest.main()
