// The datatype calls that MPI 3.0 removed.
#pragma once

#include "datatype/type.h"

enum bound { BOUND_EXTENT, BOUND_LOWER, BOUND_UPPER };

// MPI_LB and MPI_UB, on numbers that the standard ABI leaves free.
#define LOWER_MARKER ((MPI_Datatype)0x2fe)
#define UPPER_MARKER ((MPI_Datatype)0x2ff)
