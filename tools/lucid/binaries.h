// `lucid run` and `lucid doctor`: programs that were built for another MPI library.
#pragma once

int run_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
