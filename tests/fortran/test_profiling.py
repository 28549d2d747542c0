"""A tool sees each call of a Fortran program once, and no other."""

import re
import unittest
from collections import Counter

from fortran import BINDINGS, HERE, MPICC, MPIFORT, FortranTest
from launching import ROOT

CALLS = Counter(re.findall(r"\b(MPI_[A-Z][a-z]\w+)\(", (HERE / "parts/profiled.c").read_text()))


def wrapper(result, name, parameters):
    """Wraps one function of mpi.h, and prints its name."""
    names = re.findall(r"(\w+)(?:\[\w*\]|\)\[3\])*(?:,|$)", parameters.replace("void", "v"))
    arguments = "" if parameters == "void" else ", ".join(names)
    return f'{result} {name}({parameters}) {{ puts("{name}"); return P{name}({arguments}); }}\n'


class Profiling(FortranTest):
    def c_tool(self):
        header = (ROOT / "include/mpi.h").read_text()
        functions = re.findall(r"^(\w+) (MPI_\w+)\((.*)\);", header, re.M)
        self.assertGreater(len(functions), 500)
        text = "#include <mpi.h>\n#include <stdio.h>\n" + "".join(wrapper(*f) for f in functions)
        self.succeed(MPICC, "-c", "-fPIC", self.write("tool.c", text))
        return "tool.o"

    def seen(self, *arguments):
        return Counter(self.launch("-n", 1, *arguments).split())

    def test_one_c_tool_counts_the_same_in_every_language(self):
        tool = self.c_tool()
        self.succeed(MPICC, "-shared", tool, "-o", "libtool.so")
        ways = {"object": [tool], "static": [tool, "-static-mpi"], "preloaded": [],
                "shared": ["-L.", "-ltool", f"-Wl,-rpath,{self.folder}"]}
        programs = {"C": (MPICC, HERE / "parts/profiled.c")}
        programs |= {binding: (MPIFORT, self.compile("profiled", binding)) for binding in BINDINGS}
        for language, (compiler, main) in programs.items():
            for way, options in ways.items():
                with self.subTest(language=language, way=way):
                    program = self.link(main, *options, compiler=compiler)
                    preload = ["env", f"LD_PRELOAD={self.folder}/libtool.so"] * (not options)
                    self.assertEqual(self.seen(*preload, program), CALLS)

    def test_a_tool_in_both_languages_counts_each_call_once(self):
        tool = self.c_tool()
        for binding in BINDINGS:
            taken = {"mpif": ["Send", "Wtime"], "mpi": ["Send", "Wtime", "Irecv=2", "F_sync_reg"],
                     "mpi_f08": ["Wtime", "Irecv=2", "F_sync_reg"]}[binding]
            expected = CALLS - Counter("MPI_" + name.partition("=")[0] for name in taken)
            expected.update("Fortran:" + name for name in [*taken, "Sizeof=4", "Sizeof=8"])
            main, own = self.compile("profiled", binding), self.compile("tool", binding, "-fPIC")
            self.succeed(MPIFORT, "-shared", own, "-o", "libown.so")
            for options in [own, "-static-mpi"], [self.folder / "libown.so"]:
                with self.subTest(binding=binding, options=options):
                    self.assertEqual(self.seen(self.link(main, tool, *options)), expected)


if __name__ == "__main__":
    unittest.main()
