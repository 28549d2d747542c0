"""Settings files as people type them, and `lucid tune`, which writes one."""

import re
import tempfile
import unittest
from pathlib import Path

from commands import BUILD, run

SHOW = BUILD / "tests/mpit.show"


class SettingsFiles(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name) / "my settings"

    def show(self, *names, **environment):
        return run("mpiexec", "-n", 2, SHOW, *names, LUCID_SETTINGS_FILE=str(self.path),
                   **environment)

    def test_a_job_gets_it_and_the_environment_wins(self):
        self.path.write_bytes(b"\xef\xbb\xbf Eager-Limit\t= 4 KiB # why\r\n\r\n# channels = 9\r"
                              b"LUCID_CHANNELS=3\nspin_time=1us")
        result = self.show("eager_limit", "channels", "spin_time", LUCID_SPIN_TIME="2us")
        self.assertEqual((result.stdout.split(), result.stderr), (["4096", "3", "2000"], ""))

    def test_mistakes_name_their_line(self):
        for line, words in [("eager_limit 4k", "NAME = VALUE"), ("= 4", "NAME = VALUE"),
                            ("eager_limt = 4k", "did you mean LUCID_EAGER_LIMIT"),
                            ("eager_limit = much", "it must be a size"),
                            ("settings_file = other", "in the environment"),
                            ("x" * 2000, "under 1000 bytes"), ("\0\n", "must be text")]:
            with self.subTest(words):
                self.path.write_text(f"channels = 2\n{line}\n")
                result = run("lucid", "vars", LUCID_SETTINGS_FILE=str(self.path))
                self.assertEqual(result.returncode, 2)
                self.assertRegex(result.stderr, f"line 2 of .*my settings: .*{words}")

    def test_a_missing_file_stops_the_job(self):
        result = self.show("channels")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("cannot be read (No such file", result.stderr)

    def test_tune_writes_what_a_job_then_gets(self):
        result = run("lucid", "tune", "-n", 3, self.path)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertIn(self.path.read_text(), result.stdout)
        values = dict(re.findall(r"(\w+) = (\d+)$", self.path.read_text(), re.MULTILINE))
        self.assertEqual(len(values), 8)
        self.assertEqual(self.show(*values).stdout.split(), list(values.values()))

    def test_tune_refuses_before_it_measures(self):
        for arguments, words in [(["-n", "1"], "from 2 to"), (["a", "b"], "usage"),
                                 ([self.path / "file"], "cannot write")]:
            result = run("lucid", "tune", *arguments)
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(words, result.stderr)


if __name__ == "__main__":
    unittest.main()
