// What all kinds of packing share.
#pragma once

#include "type.h"

// The product, unless it overflows.
int packed_size(int64_t count, int64_t item_size, int64_t *bytes);

// Finds the place of so many items in a packed buffer, and moves the position past them.
int packed_claim(const void *buffer, int64_t size, int64_t *position, int64_t count,
                 int64_t item_size, char **start);

// Converts whole elements, from any offset in the packed form, to external32 or back. Returns their
// size there.
int64_t external_convert(bool outward, const struct datatype *type, void *buffer, int64_t offset,
                         int64_t bytes, char *external);
