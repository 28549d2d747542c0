"""Every argument of every function in the tables is made invalid in turn, among good ones."""

import re
import sys
import tempfile
import unittest
from pathlib import Path

from arguments import HANDLES, values
from launching import ROOT, SANITIZE, mpiexec, run

SOURCE = Path(__file__).resolve().parents[2]
sys.path.append(str(SOURCE))
from gen import tables  # noqa: E402

FUNCTIONS = [function for chapter in tables.read_chapters(SOURCE / "spec")
             for function in chapter.functions]
CODES = {name.replace("MPI_", "").replace("ERR_", ""): int(value, 0)
         for name, value in tables.read_constants(SOURCE / "spec/standard_abi.txt")["int"]
         if "ERR_" in name or name == "MPI_SUCCESS"}


def conversion_cases(function):
    """These cannot fail, but must survive anything."""
    name = HANDLES[function.parameters[0].kind.small][2].lower()
    bad = [f"stale_{name}()", "NULL"] if "to_int" in function.flags else ["-12345", "1 << 30"]
    choice = f"which ? {bad[0]} : {bad[1]}"
    return f"{function.c_name}({choice}), 0", [("handle", value, "SUCCESS") for value in bad]


def call_and_cases(function):
    """A call in which `which` picks the case, and each case's parameter, value and classes."""
    if {"to_int", "from_int"} & function.flags.keys():
        return conversion_cases(function)
    cases, arguments = [], []
    for parameter in function.parameters:
        good, bad = values(function, parameter)
        choices = ""
        for value, classes in bad:
            choices += f"which == {len(cases)} ? (intptr_t)({value}) : "
            cases.append((parameter.name, value, classes))
        arguments.append(f"({choices}(intptr_t)({good}))")
    return f"{function.c_name}({', '.join(arguments)})", cases


def program(calls):
    text, lists = '#include "abi/fixtures.h"\n', {False: "", True: ""}
    for name, (call, cases) in calls.items():
        text += f"static int call_{name}(int which) {{ return {call}; }}\n"
        lists["t_instance" in call] += f'try("{name}", call_{name}, {len(cases)});\n'
    event = "MPI_Sendrecv_replace(room, 1, MPI_INT, 0, 4, 0, 4, comm, MPI_STATUS_IGNORE);"
    return (f"{text}static void try_all(void) {{ {event}\n{lists[False]} }}\n"
            f"static void try_all_in_event(void) {{ {lists[True]} }}\n")


class BadArguments(unittest.TestCase):
    def test_each_gives_its_class(self):
        calls = {function.c_name: call_and_cases(function) for function in FUNCTIONS}
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "cases.c").write_text(program(calls))
        for step in (["-c", "-w", "-Wno-int-conversion", "-I", SOURCE / "tests", "cases.c"],
                     [*SANITIZE, "cases.o"]):
            built = run(ROOT / "bin/mpicc", *step, cwd=folder)
            self.assertEqual(built.returncode, 0, built.stderr[:3000])
        result = mpiexec("--timeout", 50, "-n", 2, "./a.out", cwd=folder)

        wrong, lines = [], result.stdout.splitlines()
        for line in lines:
            name, which, code, message = (line + "\t").split("\t")[:4]
            cases = calls[name][1]
            parameter, value, classes = cases[int(which)]
            blamed = re.search(rf"{name}: (\w+)(\[\d+\])? is ", message)
            blames_another = (blamed and blamed[1] in {case[0] for case in cases} - {parameter}
                              and f"{parameter} is" not in message and value not in message)
            if blames_another or code not in [str(CODES[one]) for one in classes.split("|")]:
                wrong.append(f"{name}: {parameter} = {value} wants {classes}: {message or code}")
        self.assertFalse(wrong or result.returncode, "\n".join([*wrong, result.stderr]))
        self.assertEqual(len(lines), sum(len(cases) for _, cases in calls.values()))
        print(f"{len(lines)} cases in {len(calls)} functions")


if __name__ == "__main__":
    unittest.main()
