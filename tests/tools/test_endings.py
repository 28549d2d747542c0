"""Who is a rank, how a job ends, and that nothing is left of it."""

import os
import resource
import signal
import unittest

from launching import ACTOR, MPIEXEC, JobTest, lines, mpiexec, on_one_host, run

TWO_RANKS = ["0 of 2", "1 of 2"]


class Identity(JobTest):
    def test_no_launcher_is_a_job_of_one(self):
        self.assertEqual(run(ACTOR).stdout, "0 of 1\n")
        self.assertEqual(run(ACTOR, "abort", 9).returncode, 9)

    def test_wrapper_that_closes_descriptors(self):
        wrapper = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)"
        self.assertEqual(lines(mpiexec("-n", 2, "python3", "-c", wrapper, ACTOR)), TWO_RANKS)

    def test_script_that_runs_two_programs(self):
        result = mpiexec("-n", 2, "sh", "-c", f"{ACTOR} && {ACTOR}")
        self.assertEqual((result.returncode, lines(result)), (0, sorted(TWO_RANKS * 2)))

    def test_children_of_a_rank_are_not_the_rank(self):
        for arguments, more in [(["fork"], []), (["system", ACTOR], ["0 of 1"]),
                                (["system", f"{MPIEXEC} -n 2 {ACTOR}"], TWO_RANKS)]:
            result = mpiexec("-n", 2, ACTOR, *arguments)
            self.assertEqual((result.returncode, lines(result)), (0, sorted(TWO_RANKS + more)))

    def test_ticket_of_a_finished_job(self):
        for ticket in mpiexec("printenv", "LUCID_JOB").stdout.strip(), "nonsense":
            result = run(ACTOR, env={**os.environ, "LUCID_JOB": ticket})
            self.assertNotEqual(result.returncode, 0)
            self.assertIn("unset LUCID_JOB", result.stderr)

    @on_one_host
    def test_descriptor_limit(self):
        def limit(soft, hard):
            return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))}
        self.assertEqual(len(lines(mpiexec("-n", 32, ACTOR, **limit(128, 128)))), 32)
        self.assert_fails(mpiexec("-n", 40, "sleep", 600, **limit(64, 64)), 126, "ulimit -n")
        result = mpiexec("-n", 40, "sh", "-c", "ulimit -n", **limit(64, 256))
        self.assertEqual(lines(result), ["64"] * 40)


class RankFails(JobTest):
    def test_status_and_last_words(self):
        for action, detail, status, phrase in [
            ("abort", 7, 7, "code 7"), ("abort", 0, 0, "code 0"), ("abort", 256, 1, "code 256"),
            ("exit", 3, 3, "MPI_Finalize"), ("exit", 0, 1, "MPI_Finalize"),
            ("signal", 6, 134, "signal 6"), ("signal", 9, 137, "signal 9"),
            ("locked", "", 137, "signal 9"),
        ]:
            result = mpiexec("-n", 2, ACTOR, action, detail)
            self.assert_fails(result, status, "rank 1", phrase)
            self.assertEqual(lines(result), TWO_RANKS)
            self.assertEqual(self.processes(), [])

    def test_crash_behind_a_wrapper(self):
        for rest, status in ("exit $?", 137), ("exit 0", 1), ("sleep 600", 1):
            result = mpiexec("-n", 2, "sh", "-c", f"{ACTOR} signal 9; {rest}")
            self.assert_fails(result, status, "rank 1", "MPI_Finalize")

    def test_rank_that_never_joins(self):
        self.assert_fails(mpiexec(ACTOR, ":", "true"), 1, "rank 1", "MPI_Init")
        self.assert_fails(mpiexec("sleep", 600, ":", "sh", "-c", "exit 5"), 5, "rank 1")

    def test_failure_after_finalize_lets_the_others_finish(self):
        script = f"{ACTOR}; [ $LUCID_RANK = 1 ] && exit 4; sleep 0.7; echo done"
        result = mpiexec("-n", 2, "sh", "-c", script)
        self.assert_fails(result, 4, "rank 1")
        self.assertIn("done", result.stdout)


class LauncherEnds(JobTest):
    def start_family(self, **options):
        """A job with an orphan in a session of its own, and MPI programs behind a wrapper."""
        job = self.start("-n", 2, "sh", "-c", f"(setsid sleep 600 &); {ACTOR} hang; :", **options)
        job.stdout.readline()
        job.stdout.readline()
        return job

    def supervisor_of(self, job):
        return int(open(f"/proc/{job.pid}/task/{job.pid}/children").read())

    def test_signals(self):
        for number in signal.SIGINT, signal.SIGTERM:
            job = self.start("-n", 2, ACTOR, "hang",
                             preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
            job.stdout.readline()
            job.send_signal(number)
            self.assertEqual(job.wait(), 128 + number)
            self.assertEqual(self.processes(), [])

    def test_launcher_is_killed(self):
        self.start_family().kill()

    def test_process_group_is_killed(self):
        os.killpg(self.start_family(start_new_session=True).pid, signal.SIGKILL)

    def test_supervisor_is_killed(self):
        job = self.start_family()
        os.kill(self.supervisor_of(job), signal.SIGKILL)
        self.assertEqual(job.wait(), 137)

    def test_both_are_killed(self):
        job = self.start("-n", 2, "sh", "-c", f"{ACTOR} hang; :")
        job.stdout.readline()
        job.stdout.readline()
        supervisor = self.supervisor_of(job)
        job.send_signal(signal.SIGSTOP)
        os.kill(supervisor, signal.SIGKILL)
        job.kill()

    def test_timeout_overrules_a_rank_that_ignores_signals(self):
        result = mpiexec("--timeout", "0.1", "sh", "-c", "trap '' TERM; sleep 600")
        self.assert_fails(result, 124, "--timeout")

    def test_success_leaves_no_daemon(self):
        self.assertEqual(mpiexec("sh", "-c", "setsid sleep 600 &").returncode, 0)
        self.assertEqual(self.processes(), [])


if __name__ == "__main__":
    unittest.main()
