// What MPI_Pack, MPI_Pack_external and file I/O share.
#pragma once

#include "type.h"

// Sets `*bytes` to count * item_size, or returns an error if that overflows.
int packed_size(int64_t count, int64_t item_size, int64_t *bytes);

// Checks that `count` items fit at `*position` in a packed buffer, sets `*start` to their address,
// and advances the position past them.
int packed_claim(const void *buffer, int64_t size, int64_t *position, int64_t count,
                 int64_t item_size, char **start);

// Converts whole elements to external32 (`outward`) or back. `offset` and `bytes` refer to the
// native packed form. Returns the size of those elements in external32.
int64_t external_convert(bool outward, const struct datatype *type, void *buffer, int64_t offset,
                         int64_t bytes, char *external);
