"""A restart takes the job's files back with its memory, or is refused. test_churn.py tries all
kinds of change; here is what it cannot show."""

import os
import shutil
import tempfile
import time
import unittest
from pathlib import Path

from launching import MPIEXEC, on_one_host, on_small_disk, run
from saving import LUCID, kill, program, tree
from stepping import STEPS, SteppingTest

MIB = 1 << 20
APPEND = "sh:echo -n + >>log"


class Rollback(SteppingTest):
    def test_later_versions_are_set_aside_and_summed_up(self):
        self.write(log="a", state="old", gone="was here", other="not the job's")
        before = (self.folder / "other").stat()
        self.take("save", "sh:ls; cat log state", APPEND, "sh:echo -n new >tmp; mv tmp state",
                  "sh:mkdir d; echo -n made >d/x; rm gone", "die")
        self.write(newcomer="nor this")
        result = self.run_on()
        self.assertEqual(result.stdout, "gone\nlog\nnewcomer\nother\nstate\naold")
        self.assertEqual(result.stderr, "mpiexec: the job's files are back as at checkpoint 1: 3 "
                         "restored and 2 removed; later versions of 3 are set aside in "
                         f"{self.saved}/set-aside/1\n")
        self.assertEqual(self.set_aside(), {"log": b"a+", "state": b"new", "x": b"made"})
        self.assertEqual((self.folder / "other").stat().st_ctime_ns, before.st_ctime_ns)

    @on_one_host
    def test_the_debug_log_says_what_was_chosen(self):
        self.write(log="a")
        logging = {"env": os.environ | {"LUCID_LOG": "debug"}}
        saving = self.take("save", APPEND, "sh:echo >new", "die", **logging).stderr
        for words in "writing from forked snapshots", "began segment 1", "is stored whole":
            self.assertIn(words, saving)
        restarting = self.run_on(**logging).stderr
        for words in "checkpoint 1 in", "/log' is restored in place", "/new' is removed":
            self.assertIn(words, restarting)

    def test_any_checkpoint_in_any_order(self):
        self.take("save", APPEND, "save", APPEND, "save", APPEND, "sh:cat log", "die",
                  options=("--checkpoint-keep", 99))
        for number in 1, 3, 3, 2, 1:
            self.assertEqual(self.run_on("--from", number).stdout, "+++")

    def test_each_directory_stands_alone(self):
        self.take("save", APPEND, "save:in here", APPEND, "save:../last", APPEND, "sh:cat log",
                  "die")
        shutil.rmtree(self.top / "last")
        for self.saved in self.folder / "in here", self.saved, self.top / "last":
            self.assertEqual(self.run_on().stdout, "+++")

    def test_checkpoints_in_the_working_directory(self):
        self.saved = self.folder
        self.take("save:.", APPEND, "save:.", APPEND, "sh:cat log", "die")
        self.assertEqual(self.run_on("--from", 1).stdout, "++")

    def test_folder_that_has_moved(self):
        self.write(log="a", state="old", gone="here")
        self.take("open:a open", "write:1", "save:saved", "write:2", APPEND,
                  "sh:cat state gone; echo -n new >state; rm gone", "die")
        elsewhere = self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm"))
        for place in self.top / "renamed", Path(elsewhere) / "work":
            run("mv", self.folder, place, check=True)
            self.folder, self.saved = place, place / "saved"
            result = self.run_on()
            self.assertIn(f"are now in '{place}'", result.stderr)
            self.assertEqual(result.stdout, "oldhere")
            self.assertEqual([(place / name).read_text() for name in ("log", "open")], ["a+", "12"])

    def test_spawned_job(self):
        self.take("save", f"spawn:{APPEND}", "die")
        self.run_on()
        self.assertEqual(self.texts(), {"log": "+"})

    @on_one_host
    def test_program_that_runs_alone_changes_files_to_the_last(self):
        for saves_itself in True, False:
            job = self.popen(STEPS, "atexit" + APPEND[2:], *["save"] * saves_itself, "await:../go",
                             APPEND, cwd=self.folder)
            self.ready(job)
            if not saves_itself:
                self.save(job.pid)
            (self.top / "go").touch()
            result = self.outcome(job)
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertEqual(self.texts(), {"log": "++"})
            self.run_on()
            self.assertEqual(self.texts(), {"log": "++"})
            for path in self.top / "go", self.folder / "log":
                path.unlink()

    def test_hard_link_that_the_job_never_used(self):
        self.saved = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm")))
        self.write(used="old")
        os.link(self.folder / "used", self.folder / "unused")
        self.take(f"save:{self.saved}", "sh:cat unused; echo -n new >used; rm used", "die")
        self.assertEqual(self.run_on().stdout, "old")
        self.assertEqual(self.texts(), {"unused": "new"})

    def test_old_segments_go_with_their_checkpoints(self):
        self.take(*["save", APPEND] * 5, status=0)
        self.assertEqual({path.name for path in self.saved.glob("journal-*/*/*")}, {"4", "5"})


class Refusal(SteppingTest):
    def assert_refused(self, *phrases):
        before = tree(self.folder)
        result = self.try_restart()
        self.assert_fails(result, 1, "cannot restart", *phrases)
        self.assertEqual((result.stdout, tree(self.folder)), ("", before))

    def test_change_by_somebody_else_after_the_job(self):
        self.write(log="a")
        self.take("save", APPEND, "sh:echo >made", "die")
        self.write(log="abc")
        self.assert_refused(f"'{self.folder}/log'", "somebody else", "--force")
        self.assertIn("going on, although", self.run_on("--force").stderr)
        self.assertEqual((self.texts()["log"], self.set_aside()["log"]), ("a+", b"abc"))

    def test_change_when_nothing_saw_the_job_end(self):
        job = self.ready(self.launch(STEPS, "open:a log", "save", "write:+", "await:never"))
        self.kill_all(job)
        time.sleep(1.2)
        self.write(log="mine")
        self.assert_refused("log", "somebody else")

    @on_one_host
    def test_change_while_the_job_was_running(self):
        job = self.ready(self.launch(STEPS, "save", APPEND, "await:never"))
        time.sleep(1.5)
        self.write(log="mine")
        kill(job.pid)
        self.outcome(job)
        self.assert_refused("log", "somebody else")

    def test_file_of_somebody_else_in_a_folder_that_must_go(self):
        self.take("save", "sh:mkdir -p d", "die")
        self.write(**{"d/notes": "mine"})
        self.assert_refused(f"'{self.folder}/d'", "'notes'")
        self.run_on("--force")
        self.assertEqual(self.texts(), {"d/notes": "mine"})

    def test_file_that_the_job_opened_to_write_and_did_not(self):
        self.write(control="old")
        self.take("save", "open:+ control", "show:9", "close", "sh:rm -f stop", "die")
        self.write(control="edited", stop="")
        self.assertEqual(self.run_on().stdout, "edited")

    def test_input_that_has_changed(self):
        self.write(input="0123456789")
        self.take("open:r input", "show:4", "save", "show:99", "sh:touch made", "die")
        self.write(input="9876543210")
        self.assert_refused(f"'{self.folder}/input'", "changed")
        (self.folder / "input").unlink()
        self.assert_refused(f"'{self.folder}/input'", "must be there")
        self.write(input="0123456789")
        self.assertEqual(self.run_on().stdout, "456789")

    def test_damaged_journal(self):
        self.write(state="x" * MIB)
        self.take("save", "sh:echo new >state", "die")
        segment, = self.saved.glob("journal-*/part-0/1")
        (segment / "1").write_text("")
        self.assert_refused(f"{segment}/1", "missing or truncated")
        records = (segment / "records").read_bytes()
        (segment / "records").write_bytes(records.replace(b"/state", b"/stale"))
        self.assert_refused("records is damaged")
        self.assertIn("records is damaged", run(LUCID, "list", self.saved).stdout)
        shutil.rmtree(segment)
        self.assert_refused("records is missing")

    def test_job_that_still_runs(self):
        job = self.ready(self.launch(STEPS, "save", APPEND, "await:stop"))
        self.assert_refused("still running")
        self.finish(job)
        self.run_on()

    @on_one_host
    def test_full_disk_lets_the_job_go_on(self):
        self.saved.mkdir()
        small_disk = *on_small_disk("400m"), self.saved
        if run(*small_disk, "true").returncode:
            self.skipTest("this user may not mount a file system in a namespace")
        self.write(state="x" * MIB)
        script = f'"$0" "$@" && ! {LUCID} restart {self.saved}'
        result = run(*small_disk, "sh", "-c", script, MPIEXEC, "--timeout", 60, STEPS, "save",
                     "sh:cat /dev/zero >../saved/filler 2>/dev/null; echo -n new >state",
                     cwd=self.folder)
        self.assertEqual((result.returncode, self.texts()), (0, {"state": "new"}), result.stderr)
        self.assertRegex(result.stderr, "the job goes on, but .*/state': No space left")
        self.assertRegex(result.stderr, "cannot restart: .*/state' was not recorded")

    @on_one_host
    def test_under_another_seccomp_listener(self):
        job = self.ready(self.popen(program("supervised"), MPIEXEC, "--timeout", 60, STEPS,
                                    "open:w log", "write:1", "await:stop", "write:2",
                                    cwd=self.folder))
        result = run(LUCID, "checkpoint", "--dir", self.saved, job.pid)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "has a seccomp listener.*--no-file-journal")
        self.save(job.pid, "--no-file-journal")
        self.finish(job)
        result = run(program("supervised"), LUCID, "restart", "--timeout", 60, self.saved)
        self.assertEqual((result.returncode, self.texts()["log"]), (0, "12"), result.stderr)
        self.assertIn("holds no record of later changes to files", result.stderr)


class Reading(SteppingTest):
    def test_files_of_the_kernel_are_the_new_processs(self):
        for path in "/proc/self/stat", "/proc/thread-self/stat":
            self.take(f"open:r {path}", "save", "die", "pid", "show:20")
            pid, first_field = self.run_on().stdout.split()[:2]
            self.assertEqual(first_field, pid)
        self.take("open:r /sys/devices/system/cpu/online", "save", "die", "show:1")
        self.assertEqual(self.run_on().stdout, "0")

    def test_mapping_that_is_only_read_stays_shared(self):
        self.write(shared="old")
        self.take("open:r shared", "map", "close", "save", "mapped", "open:+ shared", "write:new",
                  "mapped", "die")
        self.assertEqual(self.run_on().stdout, "old\nnew\n")

    def test_deleted_file_stays_on_its_disk(self):
        if run("stat", "-f", "-c", "%T", self.folder).stdout == "nfs\n":
            self.skipTest("NFS cannot remove the folder of an open file")
        self.take("sh:mkdir d", "open:+ d/scratch", "write:abc", "sh:rm -r d", "save", "seek:0",
                  "show:9", "seek:0", "write:xyz", "disk", "die")
        self.assertEqual(self.run_on().stdout, f"abc{self.folder.stat().st_dev} 0\n")
        self.assertEqual(tree(self.folder), {})


class Cost(SteppingTest):
    def setUp(self):
        super().setUp()
        (self.folder / "big").write_bytes(os.urandom(8 * MIB))

    def copies_for(self, *steps):
        shutil.rmtree(self.saved, ignore_errors=True)
        self.take(*steps, status=0, options=("--checkpoint-keep", 9))
        return round(self.journal_bytes() / (8 * MIB))

    def test_nothing_before_the_first_checkpoint(self):
        filters = "sh:grep Seccomp_filters /proc/self/status"
        result = self.take(filters, "save", filters, "save", filters, status=0,
                           options=("--checkpoint-dir", self.saved))
        before, *after = map(int, result.stdout.split()[1::2])
        self.assertEqual(after, [before + 1] * 2)

    def test_no_copy_to_append_make_or_rename(self):
        for steps in (["open:a big", "save", "write:x", "save", "write:x"],
                      ["open:+ big", "seek:-1", "save", "write:x", "save", "seek:-1", "write:x"],
                      ["save", "open:+ big", "show:0", "seek:-1", "write:x", "save", "write:x"],
                      ["mpi:x", "save", "mpi:x", "save", "mpi:x"],
                      ["save", "sh:cp big new; echo >new; cp big new"],
                      ["save", "sh:mkdir d; mv big d; mv d e"]):
            self.assertEqual(self.copies_for(*steps), 0, steps)

    def test_one_copy_for_each_checkpoint_to_rewrite(self):
        rewrite = "open:+ big", "write:x", "seek:0", "write:y", "close"
        self.assertEqual(self.copies_for("save", *rewrite, *rewrite), 1)
        self.assertEqual(self.copies_for("save", *rewrite, "save", *rewrite, *rewrite), 2)
        time.sleep(0.1)
        self.assertEqual(self.copies_for("open:+ big", "save", "save", "save"), 1)


if __name__ == "__main__":
    unittest.main()
