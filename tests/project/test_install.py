"""`make install`, `make package` and `make demo`, and what users then do with the installation."""

import os
import re
import shutil
import unittest

from project import BUILD, SOURCE, WithScratch, run

PROGRAM = """#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("sum %d\\n", sum);
    return MPI_Finalize();
}
"""

FORTRAN_PROGRAM = """use mpi_f08
integer :: rank, total
call MPI_Init()
call MPI_Comm_rank(MPI_COMM_WORLD, rank)
call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
if (rank == 0) print '(a, i0)', 'sum ', total
call MPI_Finalize()
end
"""

MESON_PROJECT = """project('user', 'c', 'fortran')
foreach language, source : {'c': '../sum.c', 'fortran': '../sum.f90'}
  mpi = dependency('mpi', language: language, method: 'config-tool')
  executable('in_' + language, source, dependencies: mpi)
endforeach
"""

AUTOCONF_PROJECT = """AC_INIT([user], [1])
AC_PROG_CC
AC_CHECK_HEADER([mpi.h], [], [exit 1])
AC_CHECK_FUNC([MPI_Session_init], [], [exit 1])
$CC ../sum.c -o in_c
"""

CMAKE_PROJECT = """cmake_minimum_required(VERSION 3.20)
project(user C CXX Fortran)
find_package(MPI 5.0 REQUIRED)
add_executable(in_c ../sum.c)
target_link_libraries(in_c MPI::MPI_C)
add_executable(in_cxx ../sum.cc)
target_link_libraries(in_cxx MPI::MPI_CXX)
add_executable(in_fortran ../sum.f90)
target_link_libraries(in_fortran MPI::MPI_Fortran)
file(WRITE ${CMAKE_BINARY_DIR}/launcher ${MPIEXEC_EXECUTABLE})
"""


class Installation(WithScratch):
    @classmethod
    def make(cls, *arguments, **options):
        """Runs the Makefile on the tree that is being tested, and builds nothing."""
        return run("make", "-C", cls.scratch, "-f", SOURCE / "Makefile",
                   "-o", "product", *arguments, **options)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        (cls.scratch / "build").mkdir()
        (cls.scratch / "build/release").symlink_to(BUILD.resolve())
        for name in "examples", "packaging", "scripts":
            (cls.scratch / name).symlink_to(SOURCE / name)
        cls.make("install", f"PREFIX={cls.scratch}/first place")
        cls.prefix = (cls.scratch / "first place").rename(cls.scratch / "moved here").resolve()
        cls.bin = cls.prefix / "bin"
        cls.c, cls.cxx = cls.write("sum.c", PROGRAM), cls.write("sum.cc", PROGRAM)
        cls.fortran = cls.write("sum.f90", FORTRAN_PROGRAM)

    def shell(self, script, folder="."):
        """With the installation's module loaded."""
        return run("env", "-u", "MPI_ROOT", "-C", self.scratch / folder, "bash", "-ec",
                   '. /usr/share/modules/init/bash; module use "$0/share/modulefiles"\n'
                   f"module load lucid-mpi\n{script}", self.prefix)

    def check_program(self, program, shared=True):
        self.assertEqual(run(self.bin / "mpirun", "-n", 3, program), "sum 3\n")
        self.assertEqual(run(program), "sum 0\n")
        libraries = run("ldd", program).replace("/lib/pkgconfig/../..", "")
        self.assertEqual(f"{self.prefix}/lib/libmpi_abi.so.1" in libraries, shared, libraries)
        self.assertEqual("libmpi" in libraries, shared, libraries)

    def build(self, wrapper, *arguments):
        run(self.bin / wrapper, "-Wall", "-Wextra", "-pedantic", "-Werror", *arguments,
            "-o", self.scratch / "program")
        return self.scratch / "program"

    def test_commands(self):
        for name in "mpicc", "mpicxx", "mpiexec", "mpirun", "lucid":
            self.assertIn("Usage", run(self.bin / name, "--help"))

    def test_shared_library(self):
        self.check_program(self.build("mpicc", "-std=c99", self.c))
        self.check_program(self.build("mpicxx", "-std=c++11", self.cxx))

    def test_static_library(self):
        self.check_program(self.build("mpicc", "-static-mpi", self.c), shared=False)
        self.check_program(self.build("mpicxx", "-static-mpi", self.cxx), shared=False)

    def test_cmake_finds_it(self):
        source = self.write("user/CMakeLists.txt", CMAKE_PROJECT).parent
        build = self.scratch / "user/build"
        self.addCleanup(shutil.rmtree, build)
        run("env", "-u", "MPI_ROOT", f"PATH={self.bin}:{os.environ['PATH']}",
            "cmake", "-S", source, "-B", build, "-G", "Ninja")
        run("cmake", "--build", build)
        self.assertEqual((build / "launcher").read_text(), str(self.bin / "mpiexec"))
        self.check_program(build / "in_c")
        self.check_program(build / "in_cxx")
        self.check_program(build / "in_fortran")

    def test_meson_finds_it(self):
        folder = self.write("meson/meson.build", MESON_PROJECT).parent
        self.shell("meson setup build; ninja -C build", folder)
        self.check_program(folder / "build/in_c")
        self.check_program(folder / "build/in_fortran")

    def test_autoconf_finds_it(self):
        folder = self.write("autoconf/configure.ac", AUTOCONF_PROJECT).parent
        self.shell("autoconf; ./configure CC=mpicc", folder)
        self.check_program(folder / "in_c")

    def test_pkg_config_finds_it(self):
        for command, name in ("cc sum.c", "mpi-c"), ("gfortran sum.f90", "lucid-mpi-fort"):
            self.shell(f'eval "{command} $(pkg-config --cflags --libs {name}) -o by_pkg_config"')
            self.check_program(self.scratch / "by_pkg_config")

    def test_every_command_has_a_man_page(self):
        subcommands = set(re.findall(r"(?m)^  (\w+) ", self.shell("lucid help")))
        for name in [path.name for path in self.bin.iterdir()] + [
                f"lucid-{name}" for name in subcommands - {"help", "version"}]:
            self.assertIn(".SH SYNOPSIS", (self.prefix / f"share/man/man1/{name}.1").read_text())
        self.assertRegex(self.shell("man lucid-top"), "(?s)SYNOPSIS.*--once")

    def test_completion(self):
        for line, expected in [("lucid check", "checkpoint"), ("lucid top --on", "--once"),
                               ("mpiexec --tag", "--tag-output"),
                               ("mpiexec --set eager_l", "eager_limit=")]:
            self.assertEqual(self.shell(f"""
                . "$0/share/bash-completion/completions/lucid"
                COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
                $(complete -p $COMP_WORDS | grep -o '_lucid\\w*') $COMP_WORDS \\
                    ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}} || :
                echo ${{COMPREPLY[@]}}"""), expected + "\n")

    def test_package_leaves_other_libraries_alone(self):
        self.make("package")
        listing = run("dpkg-deb", "--contents", *self.scratch.glob("build/*.deb"))
        paths = re.findall(r"(?m)^[-l].*? \.(/\S+)", listing)
        self.assertIn("/usr/bin/mpicc.lucid", paths)
        self.assertEqual([path for path in paths if "lucid" not in path], [])

    def test_demo(self):
        self.assertRegex(self.make("--silent", "demo", errors_too=True),
                         r"(?s)on 4 ranks.*Lucid report: 4 ranks")


if __name__ == "__main__":
    unittest.main()
