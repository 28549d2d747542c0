// The inner loops of packing and of reductions, in one version for each width of vector.
#pragma once

#include "os/os.h"
#include "scalar.h"

#include <string.h>

enum operation {
    OP_USER,
    OP_SUM,
    OP_PROD,
    OP_MIN,
    OP_MAX,
    OP_LAND,
    OP_LOR,
    OP_LXOR,
    OP_BAND,
    OP_BOR,
    OP_BXOR,
    OP_MINLOC,
    OP_MAXLOC,
    OP_REPLACE,
    OP_NO_OP,
    OPERATIONS
};

// out = left op right, over `bytes` bytes with any alignment. `out` may be either input.
typedef void reduce_kernel(const void *left, const void *right, void *out, int64_t bytes);

// Copies `count` runs of `length` bytes, with a stride on each side.
typedef void copy_kernel(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                         int64_t length, int64_t count);

// All sets of kernels give the same bits.
struct vector_kernels {
    copy_kernel *copy;
    reduce_kernel *reduce[SCALARS][OPERATIONS];
};

extern const struct vector_kernels portable_kernels, avx2_kernels, avx512_kernels;

// The widest set that the processor has and the settings allow.
const struct vector_kernels *vector_kernels(void);

// The kernels for the scalars and operations that the vector sets lack.
extern reduce_kernel *const scalar_kernels[SCALARS][OPERATIONS];
extern reduce_kernel *const complex_products[SCALARS];

struct datatype;
// MPI_MINLOC or MPI_MAXLOC on an array of a predefined pair.
void reduce_pairs(enum operation operation, const struct datatype *pair, const void *left,
                  const void *right, void *out, int64_t count);

// Copies `length` bytes, from `width` to 2 * `width`, in two moves that may overlap.
static always_inline void copy_ends(char *to, const char *from, int64_t length, int width)
{
    memcpy(to, from, width);
    memcpy(to + length - width, from + length - width, width);
}

static always_inline void copy_runs(char *to, int64_t to_stride, const char *from,
                                    int64_t from_stride, int64_t length, int64_t count)
{
    if (count > 2) {
        vector_kernels()->copy(to, to_stride, from, from_stride, length, count);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        if (length > 16 || length < 4)
            copy_memory(to + i * to_stride, from + i * from_stride, length);
        else if (length >= 8)
            copy_ends(to + i * to_stride, from + i * from_stride, length, 8);
        else
            copy_ends(to + i * to_stride, from + i * from_stride, length, 4);
    }
}
