"""The examples of docs/reference/tools.md build, and say what is true."""

import unittest

from project import MPICC, MPIEXEC, SOURCE, WithScratch, run


class Examples(WithScratch):
    def build(self, name, *options):
        run(MPICC, "-Wall", "-Werror", *options, SOURCE / f"examples/tools/{name}.c",
            "-o", self.scratch / name)
        return self.scratch / name

    def output(self, name, *options):
        return run(MPIEXEC, "--timeout", 60, *options, self.build(name))

    def test_profiler_on_the_queue_watcher(self):
        profiler = self.build("profiler", "-shared", "-fPIC")
        text = self.output("queue_watcher", "-x", f"LD_PRELOAD={profiler}")
        self.assertIn("at most 100 messages waited", text)
        self.assertIn("rank 0: 101 sends and 101 receives", text)

    def test_event_logger(self):
        self.assertRegex(self.output("event_logger"), r"lucid_message_matched .* tag=7 bytes=4")

    def test_tuner(self):
        self.assertRegex(self.output("tuner", "-n", 2), r"(?s)^auto .* best so far.*\nhalving ")

    def test_mutex_wait(self):
        self.assertRegex(self.output("mutex_wait"), r"threads waited \d+\.\d+ s")


if __name__ == "__main__":
    unittest.main()
