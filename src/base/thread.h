// What the library keeps for each thread. Records are reused and never freed, so that anyone may
// walk them with no lock, even in a signal handler.
#pragma once

#include "base/compiler.h"

enum lock_class {
#define LOCK(name, description) LOCK_CLASS_##name,
#include "base/locks.def"
#undef LOCK
    LOCK_CLASSES
};

struct lock_counts {
    _Atomic uint64_t acquired, contended, wait_time;
};

// Free slots of one pool that a thread keeps to itself.
struct pool_cache {
    struct pool_slot *first;
    int count;
};

struct thread {
    struct call *call;            // the innermost library call in progress
    struct wait *_Atomic waiting; // what it is blocked on
    struct pool_cache requests;
    unsigned polls;
    struct lock_counts locks[LOCK_CLASSES];
    int error_code; // the most recent error, which error_text describes
    char error_text[448];
    _Atomic bool in_use;
    struct thread *next;
} line_aligned;

extern _Thread_local struct thread *thread_current __attribute__((tls_model("initial-exec")));
extern struct thread *_Atomic thread_records;

// The acquire pairs with the release in thread_adopt.
#define thread_for_each(thread_)                                            \
    for (struct thread *thread_ = load_acquire(&thread_records); (thread_); \
         (thread_) = (thread_)->next)

struct thread *thread_adopt(void) __attribute__((returns_nonnull));

static inline struct thread *thread_self(void)
{
    return likely(thread_current) ? thread_current : thread_adopt();
}
