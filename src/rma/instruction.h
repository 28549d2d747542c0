// Changing one element of mapped memory with one atomic instruction.
#pragma once

#include "rma/batch.h"

static inline bool fits_instruction(const struct datatype *element, const void *address)
{
    const int64_t size = element->size;
    return element->dense && size <= 8 && !(size & (size - 1)) &&
           !((uintptr_t)address & (size - 1));
}

// Sequentially consistent, so that accumulates keep their order whatever their kind.
#define DEFINE_INSTRUCTION(name, word)                                                             \
    static always_inline void name(const struct change *change, _Atomic word *target,              \
                                   const void *operand, void *old)                                 \
    {                                                                                              \
        word given = 0, before, after;                                                             \
        if (change->action != ACTION_KEEP)                                                         \
            memcpy(&given, operand, sizeof given);                                                 \
        if (change->action == ACTION_KEEP) {                                                       \
            before = atomic_load(target);                                                          \
        } else if (change->action == ACTION_REPLACE) {                                             \
            before = atomic_exchange(target, given);                                               \
        } else if (change->action == ACTION_COMPARE_AND_SWAP) {                                    \
            memcpy(&before, change->compare, sizeof before);                                       \
            atomic_compare_exchange_strong(target, &before, given);                                \
        } else if (change->op->operation == OP_SUM && change->element->family == FAMILY_INTEGER) { \
            before = atomic_fetch_add(target, given);                                              \
        } else {                                                                                   \
            before = atomic_load(target);                                                          \
            do                                                                                     \
                op_combine(change->op, &given, &before, &after, 1, change->element);               \
            while (!atomic_compare_exchange_weak(target, &before, after));                         \
        }                                                                                          \
        if (old)                                                                                   \
            memcpy(old, &before, sizeof before);                                                   \
    }

DEFINE_INSTRUCTION(change_8_bits, uint8_t)
DEFINE_INSTRUCTION(change_16_bits, uint16_t)
DEFINE_INSTRUCTION(change_32_bits, uint32_t)
DEFINE_INSTRUCTION(change_64_bits, uint64_t)

// `old` may be NULL.
static always_inline void run_instruction(const struct change *change, void *target,
                                          const void *operand, void *old)
{
    const int64_t size = change->element->size;
    if (size == 8)
        change_64_bits(change, target, operand, old);
    else if (size == 4)
        change_32_bits(change, target, operand, old);
    else if (size == 2)
        change_16_bits(change, target, operand, old);
    else
        change_8_bits(change, target, operand, old);
}
