// A template for one set of vector kernels, private to this folder. Define these, then include it:
//   KERNEL_SET   the name of the set
//   WIDTH        the bytes in a vector
//   TARGET       the attribute that allows its instructions
// Private to this folder.
#include "kernels.h"

#define EACH_RUN(statement)                                     \
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) \
    {                                                           \
        char *target = to + i * to_stride;                      \
        const char *source = from + i * from_stride;            \
        statement;                                              \
    }

typedef char whole_vector __attribute__((vector_size(WIDTH), aligned(1), may_alias));

TARGET static always_inline void copy_vectors(char *to, const char *from, int64_t length)
{
    for (int64_t done = 0; done < length - WIDTH; done += WIDTH)
        *(whole_vector *)(to + done) = *(const whole_vector *)(from + done);
    *(whole_vector *)(to + length - WIDTH) = *(const whole_vector *)(from + length - WIDTH);
}

// Branches on the length once, where memcpy would branch on it for each run.
TARGET static void copy(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                        int64_t length, int64_t count)
{
    if (length == 8)
        EACH_RUN(memcpy(target, source, 8))
    else if (length == 4)
        EACH_RUN(memcpy(target, source, 4))
    else if (length == 16)
        EACH_RUN(memcpy(target, source, 16))
    else if (length == 1)
        EACH_RUN(*target = *source)
    else if (length < 4)
        EACH_RUN(copy_ends(target, source, length, 2))
    else if (length < 8)
        EACH_RUN(copy_ends(target, source, length, 4))
    else if (length < 16)
        EACH_RUN(copy_ends(target, source, length, 8))
    else if (length <= 32)
        EACH_RUN(copy_ends(target, source, length, 16))
    else if (length <= 64)
        EACH_RUN(copy_ends(target, source, length, 32))
    else if (length <= 16 * WIDTH)
        EACH_RUN(copy_vectors(target, source, length))
    else
        EACH_RUN(copy_memory(target, source, length))
}

// The operations, on vectors `a` and `b`. A comparison gives all ones or all zeros in each lane.
#define CHOOSE(mask, yes, no) \
    (vector)(((mask) & (__typeof__(mask))(yes)) | (~(mask) & (__typeof__(mask))(no)))
#define TRUTH(mask) (vector)((mask)&1)
// Given two NaNs the processor keeps the first, but the compiler may swap the operands. Replacing
// `b` with `a` where `a` is a NaN makes the result the same either way.
#define B_UNLESS_NAN CHOOSE(a != a, a, b)

#define REDUCE_AT(at, width, type, expression)                                          \
    {                                                                                   \
        typedef type vector __attribute__((vector_size(width), aligned(1), may_alias)); \
        const vector a = *(const vector *)((const char *)left + (at));                  \
        const vector b = *(const vector *)((const char *)right + (at));                 \
        *(vector *)((char *)out + (at)) = (expression);                                 \
    }

// A store that straddles two cache lines is slow, so a long array starts with single elements.
static always_inline int64_t unaligned_head(const void *out, int64_t bytes)
{
    return bytes < 32 * WIDTH ? 0 : (int64_t)(-(uintptr_t)out % WIDTH);
}

#define KERNEL(name, type, expression)                                                           \
    TARGET static void name(const void *left, const void *right, void *out, int64_t bytes)       \
    {                                                                                            \
        int64_t done = 0;                                                                        \
        for (const int64_t head = unaligned_head(out, bytes); done < head; done += sizeof(type)) \
            REDUCE_AT(done, sizeof(type), type, expression)                                      \
        _Pragma("GCC unroll 2") for (; done <= bytes - WIDTH; done += WIDTH)                     \
            REDUCE_AT(done, WIDTH, type, expression) for (; done < bytes; done += sizeof(type))  \
                REDUCE_AT(done, sizeof(type), type, expression)                                  \
    }

#define ORDER_KERNELS(name, type)                 \
    KERNEL(min_##name, type, CHOOSE(a < b, a, b)) \
    KERNEL(max_##name, type, CHOOSE(a > b, a, b))

// Signed and unsigned integers share these kernels.
#define INTEGER_KERNELS(bits)                                       \
    KERNEL(sum_##bits, uint##bits##_t, a + b)                       \
    KERNEL(prod_##bits, uint##bits##_t, (a * b))                    \
    KERNEL(land_##bits, uint##bits##_t, TRUTH((a != 0) & (b != 0))) \
    KERNEL(lor_##bits, uint##bits##_t, TRUTH((a | b) != 0))         \
    KERNEL(lxor_##bits, uint##bits##_t, TRUTH((a != 0) ^ (b != 0))) \
    KERNEL(band_##bits, uint##bits##_t, (a & b))                    \
    KERNEL(bor_##bits, uint##bits##_t, a | b)                       \
    KERNEL(bxor_##bits, uint##bits##_t, a ^ b)

#define REAL_KERNELS(name, type)               \
    KERNEL(sum_##name, type, a + B_UNLESS_NAN) \
    KERNEL(prod_##name, type, (a * B_UNLESS_NAN))

NARROW_INTEGERS(ORDER_KERNELS)
COMMON_REALS(ORDER_KERNELS)
COMMON_REALS(REAL_KERNELS) // NOLINT(misc-redundant-expression): a NaN differs from itself
INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)

#define ARITHMETIC(name, kind) \
    [OP_SUM] = sum_##kind, [OP_PROD] = prod_##kind, [OP_MIN] = min_##name, [OP_MAX] = max_##name
#define INTEGER_ROW(name, bits)                                                                 \
    [SCALAR_##name] = {ARITHMETIC(name, bits),  [OP_LAND] = land_##bits, [OP_LOR] = lor_##bits, \
                       [OP_LXOR] = lxor_##bits, [OP_BAND] = band_##bits, [OP_BOR] = bor_##bits, \
                       [OP_BXOR] = bxor_##bits}

const struct vector_kernels KERNEL_SET = {
    .copy = copy,
    .reduce = {INTEGER_ROW(I8, 8), INTEGER_ROW(I16, 16), INTEGER_ROW(I32, 32), INTEGER_ROW(I64, 64),
               INTEGER_ROW(U8, 8), INTEGER_ROW(U16, 16), INTEGER_ROW(U32, 32),
               INTEGER_ROW(U64, 64), [SCALAR_FLOAT] = {ARITHMETIC(FLOAT, FLOAT)},
               [SCALAR_DOUBLE] = {ARITHMETIC(DOUBLE, DOUBLE)}},
};
