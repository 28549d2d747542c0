// What the files of the checker share.
#pragma once

#include "model.h"

// A vector clock: for each thread, its latest step that happens before some point.
struct clock {
    uint16_t steps[MODEL_MOST_THREADS];
};

// explore.c: threads and choices.

extern const struct model_test *test;
extern int running;        // the thread, or -1 outside the threads, where accesses are not modelled
extern uint32_t execution; // a number that is never reused; state with an older number is void
extern const void *caller; // the code address of the access being modelled
extern bool is_tracing;

// Returns each number below `count`, in one execution or another.
int choose(int count);
// Suspends the running thread until another thread stores to the word.
void await_store(const void *word);
// Resumes the threads that wait for a store to the word. `changed` says that its value is new.
void notify_store(const void *word, bool changed);
bool thread_may_run_again(int thread);
// Gives up an execution whose behaviours are all covered by others.
_Noreturn void abandon(void);
_Noreturn void fail(enum model_fault fault, const char *format, ...) printf_like(2, 3);
// "file:line". It is slow, and so gives only the address unless a trace is being printed.
const char *source_line(const void *code);

// memory.c: allocation and data races.

enum { REGION_BYTES = 128 << 10, MEMORY_BYTES = (MODEL_MOST_THREADS + 1) * REGION_BYTES };
enum { ACCESS_READ = 0, ACCESS_WRITE = 1, ACCESS_ATOMIC = 2, ACCESS_FREE = 4 };

void memory_clear(void);
void memory_save(void);
void memory_restore(void);
// The offset of an address in the modelled memory, or -1 if it lies outside.
ptrdiff_t memory_offset(const void *address);
// `kind` combines the ACCESS_ flags.
void memory_access(const void *address, size_t bytes, int kind);

// atomics.c: the memory model.

enum operation { LOAD, STORE, EXCHANGE, ADD, SUBTRACT, OR, AND, COMPARE_EXCHANGE };

struct atomic_call {
    enum operation operation;
    void *address;
    int bytes;
    memory_order order, failure_order;
    uint64_t operand, expected;
};

extern struct clock clocks[MODEL_MOST_THREADS];
// The last execution made more stores to some word than any before. See may_be_stored_later.
extern bool found_new_store;

void atomics_clear(void);
void atomics_begin_execution(void);
// Remembers how many stores the last execution made to each word.
void atomics_learn(void);
// Returns the value that the operation read.
uint64_t atomics_perform(const struct atomic_call *call);
void atomics_fence(memory_order order);
// From now on, the thread's loads return nothing older than the stores that are the newest now.
void atomics_catch_up(int thread);
// These two describe what the thread has done since model_begin_spin.
bool spin_has_stored(int thread);
bool spin_has_missed_a_store(int thread);
