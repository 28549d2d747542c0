"""`make install` and `make demo`, and what users then do with the installation."""

import os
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

CMAKE_PROJECT = """cmake_minimum_required(VERSION 3.20)
project(user C CXX)
find_package(MPI 5.0 REQUIRED)
add_executable(in_c ../sum.c)
target_link_libraries(in_c MPI::MPI_C)
add_executable(in_cxx ../sum.cc)
target_link_libraries(in_cxx MPI::MPI_CXX)
file(WRITE ${CMAKE_BINARY_DIR}/launcher ${MPIEXEC_EXECUTABLE})
"""


class Installation(WithScratch):
    @classmethod
    def make(cls, *arguments):
        """Runs the Makefile on the tree that is being tested, and builds nothing."""
        return run("make", "-C", cls.scratch, "-f", SOURCE / "Makefile",
                   "-o", "product", *arguments)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        (cls.scratch / "build").mkdir()
        (cls.scratch / "build/release").symlink_to(BUILD.resolve())
        (cls.scratch / "examples").symlink_to(SOURCE / "examples")
        cls.make("install", f"PREFIX={cls.scratch}/first place")
        cls.prefix = (cls.scratch / "first place").rename(cls.scratch / "moved here").resolve()
        cls.bin = cls.prefix / "bin"
        cls.c, cls.cxx = cls.write("sum.c", PROGRAM), cls.write("sum.cc", PROGRAM)

    def check_program(self, program, shared=True):
        self.assertEqual(run(self.bin / "mpirun", "-n", 3, program), "sum 3\n")
        self.assertEqual(run(program), "sum 0\n")
        libraries = run("ldd", program)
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

    def test_demo(self):
        self.assertIn("4 ranks", self.make("--silent", "demo"))


if __name__ == "__main__":
    unittest.main()
