"""A crash prints the rank, and a backtrace with source lines."""
# RUN: threads

import resource
import tempfile
import unittest
from pathlib import Path

from launching import ROOT, SANITIZE, JobTest, mpiexec, on_one_host, run

CRASHER = ROOT / "tests" / "tools.crasher"
SOURCE = (Path(__file__).parent / "crasher.c").read_text().splitlines()
LINE_OF = {line.split()[-1]: number for number, line in enumerate(SOURCE, 1) if "// mark:" in line}


def frame(function, mark=None):
    return rf" +#\d+ +{function} at .*crasher\.c:{LINE_OF[mark or function]}\n"


def limit_resources():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))


@unittest.skipIf(SANITIZE, "a sanitizer reports crashes itself")
class Crashes(JobTest):
    def crash(self, way, *options):
        result = mpiexec(*options, "-n", 4, CRASHER, way, preexec_fn=limit_resources)
        self.assertIn("last words", result.stdout)
        return result

    def test_bad_pointer(self):
        result = self.crash("alone")
        self.assert_fails(result, 139, "rank 1", "signal 11")
        self.assertRegex(result.stderr, "^lucid: rank 1: Segmentation fault at address 0\n"
                         + frame("store") + frame("crash") + frame("main"))

    def test_other_thread(self):
        self.assertRegex(self.crash("thread").stderr, "\n" + frame("store") + frame("crash"))

    def test_abort(self):
        result = self.crash("abort")
        self.assert_fails(result, 134, "rank 1")
        self.assertRegex(result.stderr, frame("main", "abort"))

    def test_stack_overflow(self):
        self.assertRegex(self.crash("overflow").stderr, r"#40 descend at .*\n(.*\n)*  \.\.\.\n")

    @on_one_host
    def test_many_crashes_give_one_whole_report(self):
        report = self.crash("all").stderr
        self.assertEqual(report.count("#0 "), 1, report)
        self.assertRegex(report, frame("main"))

    def test_no_launcher(self):
        result = run(CRASHER, "all", preexec_fn=limit_resources)
        self.assertEqual(result.returncode, -11)
        self.assertRegex(result.stderr, frame("crash"))

    def test_programs_own_handler_stays(self):
        self.assert_fails(self.crash("handled"), 42, "rank 1")

    def test_turned_off(self):
        self.assertEqual(self.crash("alone", "--set", "backtrace=off").stderr.count("\n"), 1)

    def test_program_with_no_table_of_address_ranges(self):
        """Clang makes none."""
        copy = Path(self.enterContext(tempfile.TemporaryDirectory()), "crasher")
        run("objcopy", "--remove-section=.debug_aranges", CRASHER, copy, check=True)
        self.assertRegex(run(copy, "all", preexec_fn=limit_resources).stderr,
                         frame("store") + frame("crash"))

    def test_cxx_names_are_readable(self):
        source = """#include <mpi.h>
            namespace sea { struct Wave { void rise(int *height); }; }
            void sea::Wave::rise(int *height) { MPI_Barrier(MPI_COMM_WORLD); *height = 1; }
            int main() { MPI_Init(0, 0); sea::Wave().rise(0); }"""
        folder = self.enterContext(tempfile.TemporaryDirectory())
        for debugging, place in ("-g", " at "), ("-g0", " in "):
            run(ROOT / "bin/mpicxx", debugging, "-xc++", "-", input=source, cwd=folder, check=True)
            result = mpiexec("--report=report.json", "./a.out", cwd=folder,
                             preexec_fn=limit_resources)
            self.assertIn("#0  sea::Wave::rise(int*)" + place, result.stderr)
        self.assertIn("sea::Wave::rise(int*)+0x", Path(folder, "report.json").read_text())

    def test_mistaken_command(self):
        self.assertEqual(run(ROOT / "bin" / "lucid", "backtrace", "12x").returncode, 2)
        result = run(ROOT / "bin" / "lucid", "backtrace", 2**31 - 1)
        self.assertEqual(result.returncode, 1)
        self.assertIn("cannot read the stack", result.stderr)


if __name__ == "__main__":
    unittest.main()
