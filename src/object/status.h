// Reads and writes an MPI_Status, whose MPI_internal holds the size and the cancelled flag.
#pragma once

#include "common/compiler.h"

#include <mpi.h>
#include <string.h>

enum { STATUS_BYTES = 0, STATUS_CANCELLED = 2 };

static inline int64_t status_bytes(const MPI_Status *status)
{
    int64_t bytes;
    memcpy(&bytes, &status->MPI_internal[STATUS_BYTES], sizeof bytes);
    return bytes;
}

static inline void status_set_bytes(MPI_Status *status, int64_t bytes)
{
    memcpy(&status->MPI_internal[STATUS_BYTES], &bytes, sizeof bytes);
}

// Takes MPI_STATUS_IGNORE too. MPI_ERROR is left alone, as the standard demands.
static inline void status_set(MPI_Status *status, int source, int tag, int64_t bytes)
{
    if (!status)
        return;
    status->MPI_SOURCE = source;
    status->MPI_TAG = tag;
    status->MPI_internal[STATUS_CANCELLED] = false;
    status_set_bytes(status, bytes);
}

// Copies all fields but MPI_ERROR.
static inline void status_copy(MPI_Status *to, const MPI_Status *from)
{
    const int kept = to->MPI_ERROR;
    *to = *from;
    to->MPI_ERROR = kept;
}

// Sets the empty status, which a null or inactive request gives. `status` may be NULL.
static inline void status_set_empty(MPI_Status *status)
{
    if (status)
        *status = (MPI_Status){.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG};
}
