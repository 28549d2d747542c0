// What the generated entry points are made of.
#pragma once

#include "binding.h"
#include "handle.h"
#include "object/error.h"
#include "observe/calls.h"

#include <limits.h>
#include <stdlib.h>

// The MPI_ name is weak, so that a tool can define it in a static link too.
#define INTERCEPTABLE(name) \
    EXPORT extern __typeof__(P##name) name __attribute__((weak, alias("P" #name)))

struct thread *call_enter_slowly(const char *name, const void *caller)
    __attribute__((returns_nonnull));
int call_leave_slowly(struct call *call, int outcome);

// The entry keeps the thread in a register. Where speculative store bypass is off, as in many
// virtual machines, every load waits for the address of each earlier store.
static always_inline struct thread *call_enter(struct call *call, const char *name,
                                               const void *caller)
{
    if (lucid_binding.caller) // the place in a Fortran program
        caller = lucid_binding.caller;
    struct thread *thread = likely(thread_plain) ? thread_plain : call_enter_slowly(name, caller);
    *call = (struct call){.name = name, .caller = caller, .outer = thread->call};
    thread->call = call;
    return thread;
}

static always_inline int call_leave(struct thread *thread, struct call *call, int outcome)
{
    if (unlikely(outcome | thread->work_after_call) || unlikely(call->outer))
        return call_leave_slowly(call, outcome);
    thread->call = NULL; // a constant, so that the next call does not depend on this one
    return MPI_SUCCESS;
}

struct thread *library_enter(void);
void library_leave(struct thread *const *locker);

// To the end of the block, for work that is no call of the program and reports no error.
#define WITHIN_LIBRARY() \
    struct thread *const locker_ __attribute__((cleanup(library_leave), unused)) = library_enter()

// Each describes a bad argument and returns the class. `index` is -1 unless it is in an array.
int reject_null(int class, const char *name) rarely_called;
int reject_handle(int class, const char *name, int64_t index, const void *handle,
                  const void *null_handle, const struct object_class *wanted) rarely_called;
int reject_object(int class, const char *name, int64_t index, const void *object,
                  const char *allowed, ...) printf_like(5, 6) rarely_called;
int reject_number(int class, const char *name, int64_t index, int64_t value, const char *allowed,
                  ...) printf_like(5, 6) rarely_called;
int reject_pointer(int class, const char *name, int64_t index, uintptr_t value, const char *allowed,
                   ...) printf_like(5, 6) rarely_called;

static inline int narrow_count(int64_t count)
{
    return count > INT_MAX || count < INT_MIN ? MPI_UNDEFINED : (int)count;
}

// Room for an array of 64-bit counts or of pointers, on the stack if it is short.
struct scratch {
    void *heap;
    char stack[128 * sizeof(int64_t)] __attribute__((aligned(8)));
};

#define SCRATCH(name)                                           \
    struct scratch name __attribute__((cleanup(scratch_free))); \
    (name).heap = NULL

static inline void *scratch_take(struct scratch *scratch, int64_t length)
{
    if (length <= (int64_t)(sizeof scratch->stack / sizeof(int64_t)))
        return scratch->stack;
    scratch->heap = reallocarray(NULL, length, sizeof(int64_t));
    return scratch->heap;
}

static inline void scratch_free(struct scratch *scratch)
{
    if (scratch->heap)
        free(scratch->heap);
}

struct comm;
struct lucid_comm_shape comm_shape(const struct comm *comm);
