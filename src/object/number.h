// Attribute values that Fortran has set. The value that is stored, and that C sees, is the address
// of the integer. All but the first function take any value, and leave those of C alone.
#pragma once

#include <mpi.h>

// It lasts until it has been retained and released.
void *number_create(MPI_Aint value);
void number_retain(void *attribute);
void number_release(void *attribute);
// The integer, or else the address itself.
MPI_Aint number_value(const void *attribute);
