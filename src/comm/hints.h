// The info hints of communicators, and the kinds of memory that they and other objects support.
#pragma once

#include "core/comm.h"
#include "object/info.h"

// Stores the hints that the library knows. `info` may be NULL.
int comm_take_hints(struct comm *comm, const struct info *info);

// Sets mpi_memory_alloc_kinds in `to`, for a session that asked for `wanted`, which may be NULL.
int memory_kinds_grant(const struct info *wanted, struct info *to);
// Sets the same key for a communicator, or for a window or file made from it.
int memory_kinds_report(const struct comm *comm, struct info *to);
// Copies mpi_assert_memory_alloc_kinds, if all the kinds that it names are supported.
int memory_kinds_take_assertion(const struct info *from, struct info *to);
