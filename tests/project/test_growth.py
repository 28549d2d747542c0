"""Ten times the work takes about ten times the instructions and the memory, not a hundred."""

import re
import unittest

from project import BUILD, WithScratch, run

SIZE = 1000
MOST_TIME = 15
MOST_MEMORY = 20  # tables double
SLACK = 64 << 10


class Growth(WithScratch):
    def measure(self, size):
        """Instructions and bytes, by the kind of work."""
        program = BUILD / "tests/project.growth"
        output = run(BUILD / "bin/mpiexec", "--timeout", 300, "-n", 1, "valgrind", "-q",
                     "--tool=callgrind", f"--callgrind-out-file={self.scratch}/{size}",
                     program, size, ":", "-n", 1, program)
        counts = "".join(path.read_text() for path in self.scratch.glob(f"{size}.*"))
        counts = dict(re.findall(r"(?s)Client Request: (\w+).*?summary: (\d+)", counts))
        return {name: (int(counts[name]), int(memory))
                for name, memory in map(str.split, output.splitlines())}

    def test_ten_times_the_size(self):
        small, large = self.measure(SIZE), self.measure(10 * SIZE)
        self.assertIn("pending_receives", small)
        for name, (instructions, memory) in small.items():
            print(f"{name}: {large[name][0] / instructions:.1f} times the instructions;"
                  f" {memory} and {large[name][1]} bytes")
            with self.subTest(name):
                self.assertLess(large[name][0], MOST_TIME * instructions)
                self.assertLess(large[name][1], MOST_MEMORY * (memory + SLACK))


if __name__ == "__main__":
    unittest.main()
