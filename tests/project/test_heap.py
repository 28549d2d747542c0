"""liblucid_heap.so puts large allocations in shared memory once MPI has started."""
# RUN: threads

import unittest

from launching import ROOT, lines, mpiexec, on_one_host


class SharedHeap(unittest.TestCase):
    @on_one_host
    def test_only_a_job_that_preloads_it_has_shared_allocations(self):
        preload = "-x", f"LD_PRELOAD={ROOT}/lib/liblucid_heap.so"
        for options, expected in ((), "0 0"), (preload, "0 1"):
            result = mpiexec(*options, "-n", 2, ROOT / "tests/project.heap_user")
            self.assertEqual((result.returncode, lines(result)), (0, [expected] * 2), result.stderr)


if __name__ == "__main__":
    unittest.main()
