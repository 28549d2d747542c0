// Compiler attributes, atomic operations, integer helpers, and single processor instructions.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CACHE_LINE 64

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define always_inline inline __attribute__((__always_inline__))
#define never_inline __attribute__((noinline))
#define rarely_called __attribute__((cold, noinline))
#define printf_like(text, first) __attribute__((format(printf, text, first)))
// For a variable that a fast path reads: it is addressed directly, not through the GOT.
#define in_this_library __attribute__((visibility("hidden")))
#define line_aligned __attribute__((aligned(CACHE_LINE)))
// Runs as the library loads; in a static link, before the constructors of the program too.
#define before_main __attribute__((constructor(101)))
// Runs after the program's exit handlers and destructors, which may call MPI; in a static link too.
#define after_main __attribute__((destructor(101)))

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define length_of(array) (sizeof(array) / sizeof((array)[0]))

#define load_relaxed(atomic) atomic_load_explicit(atomic, memory_order_relaxed)
#define load_acquire(atomic) atomic_load_explicit(atomic, memory_order_acquire)
#define store_relaxed(atomic, value) atomic_store_explicit(atomic, value, memory_order_relaxed)
#define store_release(atomic, value) atomic_store_explicit(atomic, value, memory_order_release)
// For a number with one writer at a time. It costs a plain addition, and readers never see it torn.
#define add_relaxed(atomic, amount) store_relaxed(atomic, load_relaxed(atomic) + (amount))

// False only in the build without counters and events, which is made to measure their cost.
#ifdef LUCID_NO_MEASURING
#define MEASURING_IS_BUILT false
#else
#define MEASURING_IS_BUILT true
#endif

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

// `unit` must be a power of two.
static inline int64_t round_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) & -unit;
}

// The least n with 2^n >= value.
static inline int log2_ceiling(uint64_t value)
{
    return value <= 1 ? 0 : 64 - __builtin_clzll(value - 1);
}

// add_relaxed for a counter. Compilers emit three instructions for that, where x86 needs one.
static always_inline void tally(_Atomic uint64_t *counter, uint64_t amount)
{
    if (!MEASURING_IS_BUILT)
        return;
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
    __asm__("addq %1, %0" : "+m"(*(uint64_t *)counter) : "er"(amount));
#else
    add_relaxed(counter, amount);
#endif
}

// load_acquire of a flag on a fast path. Compilers emit two instructions, where x86 needs one.
static always_inline bool flag_is_set(_Atomic bool *flag)
{
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang_analyzer__)
    bool is_set;
    __asm__ volatile("cmpb $0, %1" : "=@ccne"(is_set) : "m"(*(bool *)flag));
    return is_set;
#else
    return load_acquire(flag);
#endif
}

// Prefetches a cache line for writing. Compilers do not assume that x86 has this instruction.
static inline void prefetch_to_write(const void *address)
{
#if defined(__x86_64__)
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

// Tells the processor that this thread is spinning.
static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
