"""The steps that start agents, under a Slurm that binds tasks and shares out GPUs."""
# RUN: threads

import os
import shlex
import unittest

from hosting import Cluster, skip_loudly
from launching import MPIEXEC, PATIENCE, JobTest, lines, run, shell

PLACE = shell("echo $LUCID_RANK $(hostname) $CUDA_VISIBLE_DEVICES")
cluster = None


def setUpModule():
    global cluster
    cluster = Cluster()
    cluster.start_slurm("TASK_PLUGIN=task/affinity", "HOST_CPUS=2")


class Steps(JobTest):
    def allocated(self, allocation, *arguments):
        # salloc would take a colon among the arguments for its own.
        command = shlex.join(map(str, [MPIEXEC, "--timeout", PATIENCE, *arguments]))
        result = run(*cluster.on("hn1", "env", "LUCID_SSH=false", "salloc", "--quiet",
                                 *allocation.split(), *shell(command)))
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return lines(result)

    def test_ranks_may_use_all_processors_of_their_host(self):
        if not {0, 1} <= os.sched_getaffinity(0):
            skip_loudly("binding by Slurm, which needs the processors 0 and 1")
        counts = self.allocated("-w hn2 -n2 env SLURM_HINT=nomultithread", "nproc")
        self.assertEqual([int(count) > 1 for count in counts], [True, True])

    def test_ranks_see_all_gpus_of_their_host(self):
        for request in "--gpus-per-task=1", "--gpus=3":
            self.assertEqual(self.allocated(f"-w hn2,hn3 -n3 {request}", *PLACE),
                             ["0 hn2 0,1", "1 hn2 0,1", "2 hn3 0"])
        self.assertEqual(self.allocated("-w hn2,hn3 -n4 --gpus-per-task=1", "-ppn", 1, *PLACE),
                         ["0 hn2 0,1", "1 hn3 0,1"])

    def test_srun_and_the_ranks_get_different_variables(self):
        # The rank's parent is the agent, which has the environment of srun.
        show = shell("for pid in $PPID $$; do echo $(grep -zE '^(SRUN_OUTPUT|SRUN_ERROR|"
                     "SLURM_EXTERNAL_LAUNCHER)=' /proc/$pid/environ | sort -z | xargs -0); done")
        found = self.allocated("-w hn2 -n1 env SRUN_OUTPUT=/no/out SRUN_ERROR=/no/err", *show)
        self.assertCountEqual([line.split() for line in found],
                              [["SLURM_EXTERNAL_LAUNCHER=1"],
                               ["SRUN_ERROR=/no/err", "SRUN_OUTPUT=/no/out"]])

    def test_heterogeneous_job(self):
        job = "-w hn3 -n2 --gpus-per-task=1 : -w hn2 -n1"
        self.assertEqual(self.allocated(job, *PLACE), ["0 hn3 0,1", "1 hn3 0,1", "2 hn2"])
        self.assertEqual(self.allocated(job, "-n", 1, *PLACE, ":", *PLACE), ["0 hn3 0,1", "1 hn2"])


if __name__ == "__main__":
    unittest.main()
