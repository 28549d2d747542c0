"""Long saves, checks and restores show their progress on a terminal, and only there."""

import os
import pty
import subprocess
import unittest
from unittest import mock

from launching import PATIENCE, run
from saving import LUCID, SavingTest

SLOW_DISK = """
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread(int fd, void *buffer, size_t bytes, off_t offset)
{
    if (bytes == 2 << 20)
        usleep(130000);
    return syscall(SYS_pread64, fd, buffer, bytes, offset);
}
"""


class Progress(SavingTest):
    def on_terminal(self, *arguments):
        ours, theirs = pty.openpty()
        command = self.popen(LUCID, *arguments, stderr=theirs)
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal:
            try:
                while more := terminal.read(4096):
                    shown += more
            except OSError:  # the last writer has gone
                pass
        self.assertEqual(self.outcome(command).returncode, 0, shown)
        return shown.decode()

    def assert_shows(self, verb, *arguments):
        line = rf"{verb}: \d+% of \d+\.\d MiB\r\x1b\[K"
        self.assertRegex(self.on_terminal(*arguments), rf"\A({line})+\Z")

    def test_progress_is_shown_and_wiped(self):
        library = self.folder / "slow.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=SLOW_DISK,
                       text=True, check=True)
        self.enterContext(mock.patch.dict(os.environ, LD_PRELOAD=str(library),
                                          ASAN_OPTIONS="verify_asan_link_order=0"))
        job = self.idler(size=24)
        self.assert_shows("saving", "checkpoint", "--dir", self.saved, "--stop", job.pid)
        self.outcome(job)
        self.assert_shows("verifying", "list", self.saved)
        self.assertEqual(run(LUCID, "list", self.saved).stderr, "")
        (self.folder / "stop").touch()
        self.assert_shows("restoring", "restart", "--timeout", PATIENCE, self.saved)


if __name__ == "__main__":
    unittest.main()
