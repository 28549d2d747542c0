// How gfortran (8 and later) passes a TYPE(*), DIMENSION(..) argument. Private to this folder.
#pragma once

#include "api/abi/binding.h"

// gfortran's native descriptor. Only the first `rank` dimensions exist.
struct descriptor {
    void *base; // the first element
    ptrdiff_t offset;
    size_t element_size;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span; // the unit of `stride`, in bytes
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[LUCID_MOST_DIMENSIONS];
};

// The descriptor for a BIND(C) routine: CFI_cdesc_t, whose header comes only with gfortran.
struct c_descriptor {
    void *base;
    size_t element_size;
    int version;
    signed char rank, attribute;
    short type;
    struct {
        ptrdiff_t lower, count, stride; // `stride` is in bytes
    } dimensions[];
};

// Converts to the native descriptor, which is built in `storage`.
const struct descriptor *descriptor_from_c(const struct c_descriptor *given,
                                           struct descriptor *storage);

// Returns the array's layout in memory, with contiguous dimensions merged. An array with no
// elements, or with no memory, counts as contiguous.
struct lucid_section section_of(const struct descriptor *array);

// A quick test. It gives false for a few arrays that are contiguous, such as a(i:i:2).
static always_inline bool is_plainly_contiguous(const struct descriptor *array)
{
    size_t bytes = array->element_size; // unsigned: an unallocated array's bounds may overflow
    for (int d = 0; d < array->rank; d++) {
        if ((size_t)array->dimensions[d].stride * array->span != bytes)
            return false;
        bytes *= (size_t)array->dimensions[d].upper - array->dimensions[d].lower + 1;
    }
    return true;
}
