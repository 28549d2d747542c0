// Attribute values that Fortran has set. The standard says that C sees the address of such an
// integer, so that address is what is stored. The last three functions accept any attribute value.
#pragma once

#include <mpi.h>

// The integer has no references yet, and is freed when it has been retained and released.
void *fortran_value_create(MPI_Aint value);
void fortran_value_retain(void *attribute);
void fortran_value_release(void *attribute);
// The integer if Fortran set the attribute, and otherwise the pointer as an integer.
MPI_Aint fortran_value_get(const void *attribute);
