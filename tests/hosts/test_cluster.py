"""Jobs on hosts that are network namespaces, through the ssh stand-in and a real Slurm."""

import subprocess
import unittest

from hosting import HOST_LOST, Cluster, shell
from launching import MPIEXEC, PATIENCE, JobTest, lines, run

PLACE = shell("echo $LUCID_RANK $(hostname) $SLURMD_NODENAME")
cluster: Cluster


def setUpModule():
    global cluster
    cluster = Cluster()


class ClusterTest(JobTest):
    def popen(self, command, **options):
        job = self.enterContext(subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            text=True, **options))
        self.addCleanup(job.kill)
        return job

    def outcome(self, job):
        output = job.communicate(timeout=PATIENCE)
        return subprocess.CompletedProcess(job.args, job.returncode, *output)


class Ssh(ClusterTest):
    def test_ranks_run_on_their_hosts(self):
        result = run(*cluster.on("hn2", MPIEXEC, "--hosts", "hn1,hn2,hn3:2", *PLACE))
        self.assertEqual((lines(result), result.stderr), (["0 hn1", "1 hn2", "2 hn3", "3 hn3"], ""))

    def test_unknown_host(self):
        result = run(*cluster.on("hn1", MPIEXEC, "--hosts", "hn2,hn9", "true"))
        self.assert_fails(result, HOST_LOST, "the host hn9")
        self.assertIn("hn9 is not up", result.stderr)

    def test_host_is_cut_off(self):
        command = cluster.on("hn1", MPIEXEC, "--hosts", "hn1,hn2,hn3", "--set", "host_timeout=2s",
                             *shell("echo up; exec sleep 600"))
        job = self.popen(command)
        self.assertEqual([job.stdout.readline() for _ in range(3)], ["up\n"] * 3)
        self.addCleanup(run, *cluster.on("hn3", "ip", "link", "set", "eth0", "up"))
        run(*cluster.on("hn3", "ip", "link", "set", "eth0", "down"), check=True)
        self.assert_fails(self.outcome(job), HOST_LOST, "lost the host hn3")
        self.assertEqual(self.processes(), [])
        self.assertIn("on hn3: cannot make a TCP connection", run(*command).stderr)


class Slurm(ClusterTest):
    def setUp(self):
        super().setUp()
        cluster.start_slurm()

    def allocated(self, allocation, *arguments, **options):
        return run(*cluster.on("hn1", "env", "LUCID_SSH=false", "salloc", "--quiet",
                               *allocation.split(), MPIEXEC, *arguments), **options)

    def test_allocation_gives_hosts_and_ranks(self):
        result = self.allocated("-w hn2,hn3 --ntasks-per-node=2", *PLACE)
        self.assertEqual((lines(result), result.stderr),
                         (["0 hn2 hn2", "1 hn2 hn2", "2 hn3 hn3", "3 hn3 hn3"], ""))

    def test_input_and_status(self):
        result = self.allocated("-N3", "--hosts", "hn3,hn1", *shell("cat; exit $((LUCID_RANK * 3))"),
                                input="word\n")
        self.assert_fails(result, 3, "rank 1", "(on hn1)")
        self.assertEqual(result.stdout, "word\n")

    def test_host_outside_the_allocation(self):
        self.assert_fails(self.allocated("-w hn2", "--hosts", "hn3", "true"), HOST_LOST, "hn3", "srun")


if __name__ == "__main__":
    unittest.main()
