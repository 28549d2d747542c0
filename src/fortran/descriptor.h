// How gfortran (8 and later) passes an argument that is TYPE(*), DIMENSION(..).
#pragma once

#include "abi/binding.h"

// The compiler's own form. Only the first `rank` dimensions exist.
struct descriptor {
    void *base; // the first element
    ptrdiff_t offset;
    size_t element_size;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span; // the bytes in a stride of 1
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[LUCID_MOST_DIMENSIONS];
};

// The form for a BIND(C) routine: CFI_cdesc_t, whose header comes only with the compiler.
struct c_descriptor {
    void *base;
    size_t element_size;
    int version;
    signed char rank, attribute;
    short type;
    struct {
        ptrdiff_t lower, count, stride;
    } dimensions[];
};

// The same array in the compiler's own form, which is put in `room`.
const struct descriptor *descriptor_from_c(const struct c_descriptor *given,
                                           struct descriptor *room);

// An array with no elements, or with no memory, counts as contiguous.
struct lucid_section section_of(const struct descriptor *array);

static always_inline bool is_contiguous(const struct descriptor *array)
{
    if (likely(array->rank == 0 || (array->rank == 1 && array->dimensions[0].stride == 1 &&
                                    array->span == (ptrdiff_t)array->element_size)))
        return true;
    return section_of(array).rank == 0;
}
