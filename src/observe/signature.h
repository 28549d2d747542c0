// Type signatures (the sequence of predefined types in data), for --check. Private to this folder.
#pragma once

#include "datatype/type.h"

// Only so many elements are compared. Two periodic sequences that agree this far agree for ever,
// unless the sum of their periods is greater.
enum { SIGNATURE_LENGTH = 1024 };

// The first elements of a datatype, which repeat to fill any count. It is never freed.
struct signature {
    int length; // of the period, if that is shorter than SIGNATURE_LENGTH
    uint16_t handles[];
};

// Returns NULL for a type that matches anything: MPI_PACKED, or one with no data.
const struct signature *signature_of(const struct datatype *type);

// Hashes the elements that fill the first `bytes` bytes.
uint64_t signature_hash(const struct signature *signature, int64_t bytes);

// Returns a short form that can be sent to another process, and named there by signature_name.
uint32_t signature_summary(const struct signature *signature);

struct signature_name {
    char text[2 * MPI_MAX_OBJECT_NAME];
};

struct signature_name signature_name(uint32_t summary);

static inline uint64_t hash_step(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}
