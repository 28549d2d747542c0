"""Jobs in cramped containers, beside other jobs and users, and under debuggers."""

import os
import resource
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from launching import (ACTOR, MPIEXEC, PATIENCE, ROOT, SANITIZE, JobTest, lines, mpiexec,
                       on_one_host, run, traced)

TRAFFIC = ROOT / "tests" / "tools.neighbours"  # checks large messages, and prints nothing
LUCID = ROOT / "bin" / "lucid"
UNSHARE = ["unshare", "--map-root-user", "--mount-proc", "--uts", "--net", "--pid", "--fork"]
STRANGER = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]


class Surroundings(JobTest):
    def assert_quiet_success(self, result):
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "", ""))


@unittest.skipIf(SANITIZE, "sanitizers need /proc and much memory")
@on_one_host
class Containers(Surroundings):
    def contained(self, setup, command):
        """The shell runs in new namespaces, in the build tree, which mounts cannot then hide."""
        if run(*UNSHARE, "true").returncode != 0:
            self.skipTest("this system allows no namespaces")
        return run(*UNSHARE, "sh", "-ec", f"{setup}\nexec {command}", cwd=ROOT,
                   env={**os.environ, "LD_LIBRARY_PATH": "lib", "HOME": "/no", "TMPDIR": "/no"})

    def test_nowhere_to_write_and_no_network(self):
        self.assert_quiet_success(self.contained(
            "mount -t tmpfs -o size=4k none /dev/shm; head -c 4096 /dev/zero >/dev/shm/full;"
            "mount -t tmpfs -o ro none /tmp; hostname no-such-host.invalid",
            "bin/mpiexec -n 3 tests/tools.neighbours"))

    def test_no_proc_or_sys(self):
        result = self.contained("mount -t tmpfs none /proc; mount -t tmpfs none /sys",
                                "bin/mpiexec -n 3 tests/tools.actor signal 9")
        self.assert_fails(result, 137, "rank 2")

    def test_quota_counts_as_crowding(self):
        """The files are those of both versions of control groups."""
        result = self.contained(
            "mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; echo 50000 100000 >cpu.max;"
            "mkdir cpu; echo 50000 >cpu/cpu.cfs_quota_us; echo 100000 >cpu/cpu.cfs_period_us;"
            "cd $OLDPWD", "bin/mpiexec -n 2 tests/mpit.show")
        self.assertEqual(result.stdout, "crowded\n", result.stderr)

    def test_copying_between_processes_is_denied(self):
        forbid = ROOT / "tests" / "tools.forbid"
        self.assert_quiet_success(mpiexec("-n", 2, forbid, TRAFFIC))
        self.assert_quiet_success(mpiexec(forbid, TRAFFIC, ":", TRAFFIC))

    def test_256_ranks_with_1024_descriptors(self):
        result = mpiexec("-n", 256, ACTOR, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (1024, 1024)))
        self.assertEqual((result.returncode, len(lines(result))), (0, 256))


@unittest.skipIf(SANITIZE or os.geteuid() != 0, "only root can become another user")
@on_one_host
class AnotherUser(Surroundings):
    def setUp(self):
        super().setUp()
        self.tree = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.tree.chmod(0o755)
        for path in MPIEXEC, LUCID, ROOT / "lib" / "libmpi_abi.so.1", ACTOR, TRAFFIC:
            shutil.copy(path, self.tree)

    def as_stranger(self, *command):
        return run(*STRANGER, "env", "LD_LIBRARY_PATH=.", *command, cwd=self.tree)

    def test_user_with_no_passwd_entry(self):
        self.assert_quiet_success(self.as_stranger("./mpiexec", "-n", 2, "./tools.neighbours"))

    def test_ticket_is_useless_to_another_user(self):
        job = self.start("sh", "-c", "echo $LUCID_JOB; cat")
        ticket = job.stdout.readline().decode().strip()
        result = self.as_stranger(f"LUCID_JOB={ticket}", "./tools.actor")
        self.assertIn("Permission denied", result.stderr)
        self.assertEqual((job.communicate(), job.returncode), ((b"", b""), 0))

    def test_job_is_closed_to_another_user(self):
        """Its owner has no privilege either, and can do what the other cannot."""
        owner = ["setpriv", "--reuid=54322", "--regid=54322", "--clear-groups",
                 "env", "LD_LIBRARY_PATH=."]
        (self.tree / "saved").mkdir()
        (self.tree / "saved").chmod(0o777)
        job = self.enterContext(subprocess.Popen(
            [*owner, "./mpiexec", "--timeout=60", "sh", "-c", "echo $$; exec ./tools.actor hang"],
            cwd=self.tree, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        self.addCleanup(job.kill)
        rank, _ = int(job.stdout.readline()), job.stdout.readline()
        for command, *rest in (["top", "--once"], ["queues"], ["explain"], ["finish"],
                               ["set", "eager_limit=1k"], ["checkpoint", "--dir=saved", "--stop"]):
            for pid in job.pid, rank:
                result = self.as_stranger("./lucid", command, pid, *rest)
                self.assertEqual((result.returncode, result.stdout), (1, ""), result)
                self.assertRegex(result.stderr, "of yours|another user", result)
        self.assertEqual(self.as_stranger("./lucid", "backtrace", rank).returncode, 1)
        self.assertEqual((job.poll(), os.listdir(self.tree / "saved")), (None, []))
        for command in ["top", "--once"], ["checkpoint", "--dir=saved"]:
            result = run(*owner, "./lucid", *command, job.pid, cwd=self.tree)
            self.assertEqual(result.returncode, 0, result.stderr)
        for path in map((self.tree / "saved").joinpath, ["000001.pages", "000001.manifest"]):
            self.assertIn("Permission denied", self.as_stranger("head", "-c0", path).stderr)
        job.terminate()


class Company(Surroundings):
    @on_one_host
    def test_20_jobs_at_once(self):
        for job in [self.start("-n", 2, ACTOR) for _ in range(20)]:
            output, errors = job.communicate()
            self.assertEqual((job.returncode, errors, sorted(output.splitlines())),
                             (0, b"", [b"0 of 2", b"1 of 2"]))

    @unittest.skipIf(SANITIZE, "sanitizers do not run under other tools")
    def test_gdb(self):
        result = mpiexec("gdb", "-nx", "-batch", "-readnever", "-ex", "break MPI_Finalize",
                         "-ex", "run", "-ex", "continue", ACTOR, ":", ACTOR)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stdout, r"(?s)0 of 2.*Breakpoint 1.*exited normally")

    def test_job_ends_while_a_debugger_holds_a_rank(self):
        job = self.start("sh", "-c", "echo $$; exec sleep 600")
        with traced(int(job.stdout.readline())):
            job.terminate()
            self.assertEqual(job.wait(PATIENCE), 143)

    @unittest.skipIf(SANITIZE, "sanitizers do not run under other tools")
    def test_valgrind_finds_nothing_to_say(self):
        program = ROOT / "tests" / "tools.fresh_buffers"
        self.assert_quiet_success(mpiexec("valgrind", "-q", program, ":", program))


if __name__ == "__main__":
    unittest.main()
