// The functions that instrumented code calls: those of ThreadSanitizer's interface, and `assert`.
#include "internal.h"

#include <assert.h>
#include <string.h>

// Inlined, so that the return address is that of the hook.
static always_inline void plain(const void *address, size_t bytes, int kind)
{
    caller = __builtin_return_address(0);
    memory_access(address, bytes, kind);
}

static always_inline uint64_t atomic(const struct atomic_call *call)
{
    caller = __builtin_return_address(0);
    return atomics_perform(call);
}

#define PLAIN_HOOK(name, bytes, kind)       \
    void __tsan_##name(const void *address) \
    {                                       \
        plain(address, bytes, kind);        \
    }

#define PLAIN_HOOKS(bytes)                                \
    PLAIN_HOOK(read##bytes, bytes, ACCESS_READ)           \
    PLAIN_HOOK(write##bytes, bytes, ACCESS_WRITE)         \
    PLAIN_HOOK(unaligned_read##bytes, bytes, ACCESS_READ) \
    PLAIN_HOOK(unaligned_write##bytes, bytes, ACCESS_WRITE)

#define UPDATE_HOOK(bits, name, operation)                                                      \
    uint##bits##_t __tsan_atomic##bits##_##name(void *address, uint##bits##_t value, int order) \
    {                                                                                           \
        return atomic(                                                                          \
            &(struct atomic_call){operation, address, bits / 8, order, .operand = value});      \
    }

// GCC calls the forms that take a pointer to the expected value, and Clang the form `val`.
#define COMPARE_HOOK(bits, name)                                                               \
    int __tsan_atomic##bits##_compare_exchange_##name(                                         \
        void *address, uint##bits##_t *expected, uint##bits##_t value, int order, int failure) \
    {                                                                                          \
        plain(expected, bits / 8, ACCESS_READ);                                                \
        const uint64_t old = atomic(&(struct atomic_call){COMPARE_EXCHANGE, address, bits / 8, \
                                                          order, failure, value, *expected});  \
        if (old == *expected)                                                                  \
            return true;                                                                       \
        plain(expected, bits / 8, ACCESS_WRITE);                                               \
        *expected = old;                                                                       \
        return false;                                                                          \
    }

#define ATOMIC_HOOKS(bits)                                                                       \
    uint##bits##_t __tsan_atomic##bits##_load(void *address, int order)                          \
    {                                                                                            \
        return atomic(&(struct atomic_call){LOAD, address, bits / 8, order});                    \
    }                                                                                            \
    void __tsan_atomic##bits##_store(void *address, uint##bits##_t value, int order)             \
    {                                                                                            \
        atomic(&(struct atomic_call){STORE, address, bits / 8, order, .operand = value});        \
    }                                                                                            \
    uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(                                   \
        void *address, uint##bits##_t expected, uint##bits##_t value, int order, int failure)    \
    {                                                                                            \
        return atomic(&(struct atomic_call){COMPARE_EXCHANGE, address, bits / 8, order, failure, \
                                            value, expected});                                   \
    }                                                                                            \
    COMPARE_HOOK(bits, strong)                                                                   \
    COMPARE_HOOK(bits, weak)                                                                     \
    UPDATE_HOOK(bits, exchange, EXCHANGE)                                                        \
    UPDATE_HOOK(bits, fetch_add, ADD)                                                            \
    UPDATE_HOOK(bits, fetch_sub, SUBTRACT)                                                       \
    UPDATE_HOOK(bits, fetch_or, OR)                                                              \
    UPDATE_HOOK(bits, fetch_and, AND)

PLAIN_HOOKS(1)
PLAIN_HOOKS(2)
PLAIN_HOOKS(4)
PLAIN_HOOKS(8)
PLAIN_HOOKS(16)
ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)

void model_read(const void *memory, size_t bytes)
{
    plain(memory, bytes, ACCESS_READ);
}

void model_write(const void *memory, size_t bytes)
{
    plain(memory, bytes, ACCESS_WRITE);
}

void model_free(const void *memory, size_t bytes)
{
    plain(memory, bytes, ACCESS_WRITE | ACCESS_FREE);
}

void __tsan_read_range(const void *memory, size_t bytes) __attribute__((alias("model_read")));
void __tsan_write_range(const void *memory, size_t bytes) __attribute__((alias("model_write")));

// Newer versions of Clang copy and clear structs with these.
void *__tsan_memmove(void *to, const void *from, size_t bytes)
{
    plain(from, bytes, ACCESS_READ);
    plain(to, bytes, ACCESS_WRITE);
    return memmove(to, from, bytes);
}

void *__tsan_memcpy(void *to, const void *from, size_t bytes)
    __attribute__((alias("__tsan_memmove")));

void *__tsan_memset(void *to, int value, size_t bytes)
{
    plain(to, bytes, ACCESS_WRITE);
    return memset(to, value, bytes);
}

void __tsan_atomic_thread_fence(int order)
{
    caller = __builtin_return_address(0);
    atomics_fence(order);
}

void __tsan_atomic_signal_fence(int order)
{
    caller = __builtin_return_address(0);
    if (running >= 0 && test->signal_fences_are_real)
        atomics_fence(order);
}

// The checker needs no start-up and no call stacks.
void __tsan_init(void)
{
}

void __tsan_func_entry(void *code)
{
}

void __tsan_func_exit(void)
{
}

void __assert_fail(const char *assertion, const char *file, unsigned line, const char *function)
{
    fail(FAULT_ASSERTION, "%s:%u: assertion failed: %s", basename(file), line, assertion);
}
