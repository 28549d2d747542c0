// Updates one element of addressable memory with an atomic instruction. Private to this folder.
#pragma once

#include "rma/batch.h"

static inline bool hardware_atomic_fits(const struct datatype *element, const void *address)
{
    const int64_t size = element->size;
    return element->dense && size <= 8 && !(size & (size - 1)) &&
           !((uintptr_t)address & (size - 1));
}

// Every operation is sequentially consistent, so that accumulates of any kinds keep their order.
#define DEFINE_ATOMIC_UPDATE(name, word)                                                           \
    static always_inline void name(const struct update *update, _Atomic word *target,              \
                                   const void *operand, void *old)                                 \
    {                                                                                              \
        word given = 0, before, after;                                                             \
        if (update->action != ACTION_READ)                                                         \
            memcpy(&given, operand, sizeof given);                                                 \
        if (update->action == ACTION_READ) {                                                       \
            before = atomic_load(target);                                                          \
        } else if (update->action == ACTION_REPLACE) {                                             \
            before = atomic_exchange(target, given);                                               \
        } else if (update->action == ACTION_COMPARE_AND_SWAP) {                                    \
            memcpy(&before, update->compare, sizeof before);                                       \
            atomic_compare_exchange_strong(target, &before, given);                                \
        } else if (update->op->operation == OP_SUM && update->element->family == FAMILY_INTEGER) { \
            before = atomic_fetch_add(target, given);                                              \
        } else {                                                                                   \
            before = atomic_load(target);                                                          \
            do                                                                                     \
                op_combine(update->op, &given, &before, &after, 1, update->element);               \
            while (!atomic_compare_exchange_weak(target, &before, after));                         \
        }                                                                                          \
        if (old)                                                                                   \
            memcpy(old, &before, sizeof before);                                                   \
    }

DEFINE_ATOMIC_UPDATE(update_8_bits, uint8_t)
DEFINE_ATOMIC_UPDATE(update_16_bits, uint16_t)
DEFINE_ATOMIC_UPDATE(update_32_bits, uint32_t)
DEFINE_ATOMIC_UPDATE(update_64_bits, uint64_t)

// `old` receives the previous value, unless it is NULL.
static always_inline void hardware_atomic_apply(const struct update *update, void *target,
                                                const void *operand, void *old)
{
    const int64_t size = update->element->size;
    if (size == 8)
        update_64_bits(update, target, operand, old);
    else if (size == 4)
        update_32_bits(update, target, operand, old);
    else if (size == 2)
        update_16_bits(update, target, operand, old);
    else
        update_8_bits(update, target, operand, old);
}
