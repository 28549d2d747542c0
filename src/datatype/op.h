// Reduction operations, as the layers above see them.
#pragma once

#include "kernels.h"
#include "object/callback.h"
#include "type.h"

struct op {
    struct object object;
    bool commutative;
    enum operation operation;
    struct callback user; // its function is NULL for a predefined operation
};

extern struct object_class op_class;

// Whether a reduction may use this operation on this datatype. A predefined operation also takes a
// derived datatype whose `basic` type suits it. MPI_REPLACE and MPI_NO_OP are refused here, but the
// functions below accept them.
bool op_applies(const struct op *op, const struct datatype *type);

// inout[i] = in[i] op inout[i]. It may run the program's code, so hold no lock.
void op_reduce(const struct op *op, const void *in, void *inout, int64_t count,
               const struct datatype *type);

// out[i] = left[i] op right[i], in one pass where the operation is predefined.
// `out` may be `right`, and for a predefined operation also `left`.
void op_combine(const struct op *op, const void *left, const void *right, void *out, int64_t count,
                const struct datatype *type);
