"""Deadlock messages, reports and traces give the line of the Fortran program."""

import json
import os
import unittest

from fortran import BINDINGS, HERE, FortranTest
from launching import mpiexec


def place(comment):
    lines = (HERE / "parts/places.F90").read_text().splitlines()
    [number] = [i for i, line in enumerate(lines, 1) if line.endswith(f") ! {comment}")]
    return f"places.F90:{number}"


class Places(FortranTest):
    def check_deadlock(self, program):
        said = mpiexec("--timeout", 50, "-n", 2, program, "hang").stderr
        self.assertIn(f"rank 0 waits in MPI_Recv at {place('stuck')}", said)
        self.assertIn(f"rank 1 waits in MPI_Probe at {place('in a callback')}", said)

    def check_report_and_trace(self, program):
        self.launch("--report", "report.json", "--trace", "trace.json", "-n", 2, program)
        report = json.loads((self.folder / "report.json").read_text())
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        traced = {(event["name"], event["args"]["place"]) for event in events
                  if event["ph"] == "B" and event["cat"] == "MPI"}
        for name in "MPI_Irecv", "MPI_Send", "MPI_Wait":
            self.assertIn(place(name), [row["place"] for row in report["places"]])
            self.assertIn((name, place(name)), traced)
        self.assertEqual(report["calls"]["MPI_Send"]["bytes"], 16)
        self.assertEqual([name for name in report["calls"] if "Type" in name], [])

    def test_log_names_the_language(self):
        program = self.link(self.compile("places", "mpi_f08"))
        result = mpiexec("--timeout", 50, "-n", 2, program, env=os.environ | {"LUCID_LOG": "debug"})
        self.assertIn("was called from Fortran, through the standard ABI", result.stderr)

    def test_each_binding(self):
        for binding in BINDINGS:
            with self.subTest(binding):
                program = self.link(self.compile("places", binding, "-O2"))
                self.check_deadlock(program)
                self.check_report_and_trace(program)


if __name__ == "__main__":
    unittest.main()
