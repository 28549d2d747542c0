"""Settings as people type them, in the environment and after --set, and `lucid vars`."""

import os
import tempfile
import unittest

from commands import BUILD, listed, run

SHOW = BUILD / "tests/mpit.show"


def value(name, text):
    entries = listed("settings", name, **{"LUCID_" + name.upper(): text})
    return next(entry["value"] for entry in entries if entry["name"] == "lucid_" + name)


class Settings(unittest.TestCase):
    def test_spellings(self):
        for name, expected, *texts in [
                ("eager_limit", "64k", "65536", "64K", "64 KiB", " 64kb\r\n", "0.0625M", "+64k"),
                ("eager_limit", "16k", "", " "),
                ("spin_time", "1500us", "1.5ms", "1500 \u00b5s", "1500000", ".0015 S"),
                ("single_copy", "off", "0", "No", "FALSE"),
                ("lock_granularity", "lockfree", "LockFree "),
                ("allreduce_algorithm", "halving", "HALVING")]:
            for text in texts:
                with self.subTest(text):
                    self.assertEqual(value(name, text), expected)

    def test_bad_values_name_the_allowed_ones(self):
        for name, allowed, *texts in [
                ("LUCID_EAGER_LIMIT", "from 0 to 1m", "2m", "-1", "4 ms", "1.5", "k", "9" * 500),
                ("LUCID_SPIN_TIME", "such as 500ns", "2k", "1e3", "1.2.3s"),
                ("LUCID_SINGLE_COPY", "off or on", "2"),
                ("LUCID_LOCK_GRANULARITY", "object, lockfree, brief or global", "0", "fine")]:
            for text in texts:
                with self.subTest(text):
                    result = run("lucid", "vars", **{name: text})
                    self.assertEqual(result.returncode, 2)
                    self.assertRegex(result.stderr, f"{name} is '.*'; it must be .*{allowed}")

    def test_every_default_can_be_typed(self):
        defaults = listed("settings")
        typed = {entry["environment"]: entry["value"] for entry in defaults if entry["environment"]}
        self.assertEqual(listed("settings", **typed), defaults)

    def test_a_job_gets_them_and_set_wins(self):
        result = run("mpiexec", "-n", 2, "--set", "Eager-Limit = 4 KiB", "--set=lucid_channels=3",
                     SHOW, "eager_limit", "channels", "spin_time",
                     LUCID_EAGER_LIMIT="1", LUCID_SPIN_TIME="2us")
        self.assertEqual((result.stdout.split(), result.stderr), (["4096", "3", "2000"], ""))

    def test_the_log_says_where_each_came_from(self):
        with tempfile.NamedTemporaryFile("w") as file:
            print("eager_limit = 4k\nspin_time = 1s\nchannels = 8", file=file, flush=True)
            log = run("mpiexec", "-n", 1, SHOW, LUCID_LOG="debug", LUCID_SPIN_TIME="2us",
                      LUCID_SETTINGS_FILE=file.name).stderr
        self.assertIn(f"rank 0: read the settings file {file.name}\n", log)
        self.assertIn("eager_limit is '4k', from the settings file; the default is '16k'", log)
        self.assertIn("spin_time is '2us', from the environment; the default is '2ms'", log)
        self.assertNotIn("setting channels", log)

    def test_a_bad_value_stops_a_job(self):
        for options, settings in (["--set", "channels=0"], {}), ([], {"LUCID_CHANNELS": "0"}):
            result = run("mpiexec", "-n", 3, *options, SHOW, **settings)
            self.assertNotEqual(result.returncode, 0)
            self.assertIn("LUCID_CHANNELS is '0'; it must be a whole number from 1 to 64",
                          result.stderr)

    def test_a_mutex_must_be_installed_to_be_chosen(self):
        result = run("mpiexec", SHOW, LUCID_LOCK_KIND="program")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("has not called MPIX_Lock_install", result.stderr)

    def test_a_mistyped_name_draws_one_warning(self):
        result = run("mpiexec", "-n", 3, SHOW, "eager_limit", LUCID_EAGRE_LIMT="1")
        self.assertEqual((result.returncode, result.stdout), (0, "16384\n"))
        self.assertRegex(result.stderr, r"\A.*LUCID_EAGRE_LIMT .*mean LUCID_EAGER_LIMIT\?\n\Z")

    def test_crowding_is_known(self):
        allowed = os.sched_getaffinity(0)
        self.addCleanup(os.sched_setaffinity, 0, allowed)
        os.sched_setaffinity(0, {min(allowed)})
        self.assertEqual([run("mpiexec", "-n", ranks, SHOW).stdout for ranks in (1, 2)],
                         ["roomy\n", "crowded\n"])


class Vars(unittest.TestCase):
    def test_patterns(self):
        for pattern in "lock_wait_time", "LOCK-WAIT-TIME", "id_lock_w*time":
            self.assertIn("lucid_lock_wait_time", [e["name"] for e in listed("variables", pattern)])
        self.assertIn("lucid_message_matched", [e["name"] for e in listed("events", "matching")])
        result = run("lucid", "vars", "no such thing")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertEqual(run("lucid", "vars", "--jsno").returncode, 2)

    def test_the_text_and_the_reference_page_have_everything(self):
        text = run("lucid", "vars").stdout
        page = (BUILD / "share/doc/lucid/variables.md").read_text()
        for entry in listed("settings") + listed("variables") + listed("events"):
            self.assertIn(f"  {entry['name']} (", text)
            self.assertRegex(page, f"`{entry['name']}`")
            self.assertTrue(entry["description"] in text and entry["description"] in page)


if __name__ == "__main__":
    unittest.main()
