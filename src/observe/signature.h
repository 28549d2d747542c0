// Type signatures, for --check: the sequence of predefined types that data is made of.
#pragma once

#include "datatype/type.h"

// Only so many elements are compared. Two repeating sequences that agree this far agree for good,
// unless their periods together are longer.
enum { SIGNATURE_LENGTH = 1024 };

// The start of a datatype's endless repetition. It lasts as long as the process.
struct signature {
    int length; // of the period, if that is shorter than SIGNATURE_LENGTH
    uint16_t handles[];
};

// NULL for what matches anything: MPI_PACKED, or a type with no data.
const struct signature *signature_of(const struct datatype *type);

// Of the elements that fill so many bytes.
uint64_t signature_hash(const struct signature *signature, int64_t bytes);

// A short form that any process can put into words.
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
