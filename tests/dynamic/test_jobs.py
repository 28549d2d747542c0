"""Separate jobs, with a launcher and without: how they connect, and what happens if one ends."""
# RUN: threads

import os
import socket
import unittest

from launching import ROOT, JobTest, lines, mpiexec, run

PARTY = str(ROOT / "tests" / "dynamic.party")


class NoLauncher(JobTest):
    def test_spawn(self):
        for ending in "disconnect", "finalize":
            result = run(PARTY, "spawn", ending, ending)
            self.assertEqual((result.returncode, result.stderr), (0, ""))
            self.assertEqual(lines(result), ["child: 2 met 1", "spawn: 1 met 2"])
            self.assertEqual(self.processes(), [])

    def test_childs_death_ends_the_parent(self):
        result = run(PARTY, "spawn", "die", "disconnect")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("rank 1 of spawned job 1 was killed", result.stderr)

    def test_parents_death_ends_the_children(self):
        self.assertEqual(run(PARTY, "spawn", "disconnect", "die").returncode, -9)

    def test_join(self):
        ours, theirs = map(self.enterContext, socket.socketpair())
        job = self.start(PARTY, "join", "", "disconnect", stdin=theirs)
        self.assertEqual(run(PARTY, "join", "", "disconnect", stdin=ours).stdout, "join: 1 met 1\n")
        self.assertEqual(job.wait(), 0)


class Children(JobTest):
    def test_output_is_tagged(self):
        result = mpiexec("--tag-output", "-n", 3, PARTY, "spawn", "finalize", "finalize")
        self.assertEqual(lines(result), ["[0] spawn: 3 met 2", "[1.0] child: 2 met 3"])

    def test_abort_ends_the_parents(self):
        result = mpiexec("-n", 2, PARTY, "spawn", "abort", "disconnect")
        self.assert_fails(result, 7, "rank 1 of spawned job 1")


class ServerAndClient(JobTest):
    def serve(self, ending):
        server = self.start("-n", 3, PARTY, "serve", os.environ["JOB_MARK"], ending)
        self.assertEqual(server.stdout.readline(), b"published\n")
        return server

    def call(self, ending):
        return mpiexec("-n", 2, PARTY, "call", os.environ["JOB_MARK"], ending)

    def test_meeting(self):
        for ending in "disconnect", "finalize":
            server, client = self.serve(ending), self.call(ending)
            self.assertEqual((client.returncode, client.stdout), (0, "call: 2 met 3\n"))
            self.assertEqual(server.communicate(), (b"serve: 3 met 2\n", b""))
            self.assertEqual(server.returncode, 0)

    def test_death_ends_a_connected_job(self):
        server = self.serve("disconnect")
        self.assertEqual(self.call("die").returncode, 137)
        self.assertIn(b"a connected job", server.communicate()[1])
        self.assertEqual(server.returncode, 1)

    def test_death_spares_a_disconnected_job(self):
        server = self.serve("linger")
        self.assertEqual(self.call("die-later").returncode, 137)
        self.assertEqual((server.communicate()[1], server.returncode), (b"", 0))

    def test_name_ends_with_its_publisher(self):
        self.serve("disconnect").kill()
        self.wait_until(lambda: not self.processes())
        self.assertIn("no living process", self.call("disconnect").stderr)


if __name__ == "__main__":
    unittest.main()
