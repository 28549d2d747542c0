// Reduction operations: the datatypes that each accepts, and the choice of its kernel.
#include "op.h"

#include "datatype/op_api.h"
#include "object/error.h"
#include "runs.h"

#include <limits.h>

struct object_class op_class = OBJECT_CLASS(struct op, "operation");

// Sets of families. They go beyond the standard, as programs expect: characters and bytes count as
// integers, and logical operations take any number that is not complex.
enum {
    INTEGERS = 1 << FAMILY_INTEGER,
    ORDERED = INTEGERS | 1 << FAMILY_REAL,
    NUMBERS = ORDERED | 1 << FAMILY_COMPLEX,
    TRUTHS = ORDERED | 1 << FAMILY_LOGICAL,
    PAIRS = 1 << FAMILY_PAIR,
};

static const struct {
    MPI_Op handle;
    int families;
} operations[OPERATIONS] = {
    [OP_SUM] = {MPI_SUM, NUMBERS},     [OP_PROD] = {MPI_PROD, NUMBERS},
    [OP_MIN] = {MPI_MIN, ORDERED},     [OP_MAX] = {MPI_MAX, ORDERED},
    [OP_LAND] = {MPI_LAND, TRUTHS},    [OP_LOR] = {MPI_LOR, TRUTHS},
    [OP_LXOR] = {MPI_LXOR, TRUTHS},    [OP_BAND] = {MPI_BAND, INTEGERS},
    [OP_BOR] = {MPI_BOR, INTEGERS},    [OP_BXOR] = {MPI_BXOR, INTEGERS},
    [OP_MINLOC] = {MPI_MINLOC, PAIRS}, [OP_MAXLOC] = {MPI_MAXLOC, PAIRS},
    [OP_REPLACE] = {MPI_REPLACE, 0},   [OP_NO_OP] = {MPI_NO_OP, 0},
};

before_main static void predefine_operations(void)
{
    static struct op ops[OPERATIONS];
    for (enum operation i = OP_SUM; i < OPERATIONS; i++) {
        ops[i].operation = i;
        ops[i].commutative = i != OP_REPLACE && i != OP_NO_OP;
        object_predefine(&ops[i], &op_class, operations[i].handle);
    }
}

bool op_applies(const struct op *op, const struct datatype *type)
{
    const int families = operations[op->operation].families;
    if (likely(type->basic && families & 1 << type->basic->family))
        return true;
    return op->operation == OP_USER || (families && !type->basic && !type->size);
}

static reduce_kernel *find_kernel(enum operation operation, const struct datatype *basic)
{
    if (basic->family == FAMILY_COMPLEX && operation == OP_PROD)
        return complex_products[basic->scalar];
    reduce_kernel *kernel = vector_kernels()->reduce[basic->scalar][operation];
    assert(kernel || scalar_kernels[basic->scalar][operation]); // op_applies has accepted the type
    return kernel ? kernel : scalar_kernels[basic->scalar][operation];
}

// A value and its index may lie in different runs, so pairs are gathered into arrays and back.
static void combine_scattered_pairs(enum operation operation, const void *left, const void *right,
                                    void *out, int64_t bytes, const struct datatype *type)
{
    const struct datatype *pair = type->basic;
    char packed[2048], arrays[2][sizeof packed];
    const int64_t block = sizeof packed / pair->extent * pair->size;
    for (int64_t done = 0; done < bytes; done += block) {
        const int64_t part = min64(block, bytes - done);
        for (int side = 0; side < 2; side++) {
            type_pack(type, side ? right : left, done, packed, part);
            type_unpack(pair, arrays[side], 0, packed, part);
        }
        reduce_pairs(operation, pair, arrays[0], arrays[1], arrays[1], part / pair->size);
        type_pack(pair, arrays[1], 0, packed, part);
        type_unpack(type, out, done, packed, part);
    }
}

static void combine_runs(reduce_kernel *kernel, const void *left, const void *right, void *out,
                         int64_t bytes, const struct datatype *type)
{
    struct walk walk;
    walk_start(&walk, type, 0, bytes);
    for (struct runs runs; walk_next(&walk, &runs);) {
        for (int64_t i = 0; i < runs.count; i++) {
            const int64_t at = runs.offset + i * runs.stride;
            kernel(address_at(left, at), address_at(right, at), address_at(out, at), runs.length);
        }
    }
    walk_end(&walk);
}

// For a user-defined operation, MPI_REPLACE and MPI_NO_OP, which have no kernel.
static void combine_in_steps(const struct op *op, const void *left, const void *right, void *out,
                             int64_t count, const struct datatype *type)
{
    assert(op->operation != OP_USER || out != left || out == right || !count || !type->size);
    const void *kept = op->operation == OP_REPLACE ? left : right;
    if (kept != out)
        type_copy(out, type, kept, type, count * type->size);
    const int64_t most = op->user.large ? count : INT_MAX;
    for (int64_t done = 0; op->operation == OP_USER && done < count; done += most)
        op->user.caller->reduce(&op->user, address_at(left, done * type->extent),
                                address_at(out, done * type->extent), min64(count - done, most),
                                (struct object *)type);
}

void op_combine(const struct op *op, const void *left, const void *right, void *out, int64_t count,
                const struct datatype *type)
{
    const enum operation operation = op->operation;
    const int64_t bytes = count * type->size;
    if (!operations[operation].families || !bytes)
        combine_in_steps(op, left, right, out, count, type);
    else if (operations[operation].families == PAIRS && type == type->basic)
        reduce_pairs(operation, type, left, right, out, count);
    else if (operations[operation].families == PAIRS)
        combine_scattered_pairs(operation, left, right, out, bytes, type);
    else if (type_is_one_run(type, count))
        find_kernel(operation, type->basic)(type_start(type, left), type_start(type, right),
                                            type_start(type, out), bytes);
    else
        combine_runs(find_kernel(operation, type->basic), left, right, out, bytes, type);
}

void op_reduce(const struct op *op, const void *in, void *inout, int64_t count,
               const struct datatype *type)
{
    op_combine(op, in, inout, inout, count, type);
}

int lu_op_create(struct callback user_fn, int commute, struct op **op)
{
    *op = object_create(&op_class);
    if (!*op)
        return error_no_memory();
    (*op)->user = user_fn;
    (*op)->commutative = commute;
    return MPI_SUCCESS;
}

int lu_op_free(struct op **op)
{
    if (object_is_predefined(*op))
        return error_set(MPI_ERR_OP, "op is predefined; only one from MPI_Op_create can be freed");
    object_release(*op);
    *op = NULL;
    return MPI_SUCCESS;
}

int lu_reduce_local(const void *inbuf, void *inoutbuf, int64_t count, struct datatype *datatype,
                    struct op *op)
{
    if (inbuf == inoutbuf && count && datatype->size)
        return error_set(MPI_ERR_BUFFER, "inbuf and inoutbuf are both %p; they must differ", inbuf);
    op_reduce(op, inbuf, inoutbuf, count, datatype);
    return MPI_SUCCESS;
}
