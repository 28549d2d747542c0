// What error codes mean. The library's own codes are plain classes; the program may add more.
#pragma once

#include <mpi.h>

// The value of the attribute MPI_LASTUSEDCODE.
extern int error_last_class;

// -1 if there is no such code.
int error_class_of(int code);

// Writes the code's meaning and, if it is this thread's most recent error, its description.
void error_describe(int code, char text[MPI_MAX_ERROR_STRING]);
