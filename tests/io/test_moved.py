"""A restart may find an open file on another kind of file system."""

import unittest

from checkpoint.saving import SavingTest
from launching import ROOT


class Moved(SavingTest):
    def test_from_a_local_disk_to_nfs(self):
        self.finish(self.launch("-n", 2, ROOT / "tests/io.moved"))
        self.finish(self.restart())


if __name__ == "__main__":
    unittest.main()
