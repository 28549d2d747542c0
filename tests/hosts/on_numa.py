"""What needs several NUMA nodes. `make test-guest` runs this under test-guest, on 8 processors."""

import subprocess
import unittest

from launching import MPIEXEC, ROOT

RING_PAGES = 64


class Numa(unittest.TestCase):
    def run_test(self, name, ranks, *options):
        command = [MPIEXEC, "--timeout", "300", *options, "-n", str(ranks), ROOT / "tests" / name]
        return subprocess.run(command, text=True, stdout=subprocess.PIPE, check=True).stdout

    def test_a_ring_lies_on_its_readers_node(self):
        output = self.run_test("hosts.numa", 2, "--map-by", "numa", "--set", "copies=two")
        node, *pages = map(int, output.split())
        self.assertEqual(node, 1)
        # The writer touches them first, and a pair buffer, which both ranks write, stays with it.
        self.assertGreaterEqual(pages[1], RING_PAGES)

    def test_collectives_with_ranks_in_blocks_and_dealt_out(self):
        for options in ["--bind-to", "numa"], ["--map-by", "numa"]:
            for name in "coll.barriers", "coll.moving":
                with self.subTest(name, options=options):
                    self.run_test(name, 10, *options)

    def test_messages_and_windows_on_all_processors(self):
        for name in "core.streams", "rma.passive", "coll.reducing":
            with self.subTest(name):
                self.run_test(name, 8)


if __name__ == "__main__":
    unittest.main()
