// The memory model: which stores a load may return, and what happens before what.
//
// Each word keeps its stores in modification order. A thread may read, or put its own store after,
// any store from the last one that it is bound to know. It is bound to know a store if a read or
// the write of that store happens before the thread's present step; these are C11's coherence
// rules.
//
// Making a store early only adds to what other threads may read, so schedules need no enumerating.
// A thread runs until one of its loads chooses to read a store that has not been made yet. In this
// way each execution is explored exactly once.
#include "internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_WORDS = 512, MOST_STORES = 64, MOST_STEPS = 20000 };

struct store {
    uint64_t value;
    int serial;            // counts the stores of the execution; 0 for the initial value
    bool is_update;        // a read-modify-write, which must stay right after the store it read
    struct clock released; // what an acquiring reader comes to happen after
    struct clock seen_at;  // the step at which each thread first wrote or read it, or 0
};

struct word {
    void *address;
    int bytes;
    int most_writes[MODEL_MOST_THREADS]; // by each thread, in any execution so far

    uint32_t execution;             // to which the rest belongs
    int writes[MODEL_MOST_THREADS]; // failed compare-exchanges count too
    int count;
    struct store stores[MOST_STORES];
};

struct thread_view {
    struct clock at_release_fence;  // which later relaxed stores release
    struct clock for_acquire_fence; // what relaxed loads would have acquired
    int caught_up_to;               // a serial
    bool spin_has_stored;
    int spin_read_count;
    struct {
        const struct word *word;
        int serial;
    } spin_reads[MOST_STEPS];
};

struct clock clocks[MODEL_MOST_THREADS];
bool found_new_store;

static struct thread_view views[MODEL_MOST_THREADS];
static struct word words[MOST_WORDS];
static struct word *word_at_offset[MEMORY_BYTES];
static int word_count, last_serial;
static uint32_t *fence_word; // all seq_cst fences update it, which puts them in one order

void atomics_clear(void)
{
    while (word_count)
        word_at_offset[memory_offset(words[--word_count].address)] = NULL;
    fence_word = model_allocate(sizeof *fence_word);
}

void atomics_begin_execution(void)
{
    last_serial = 0;
    found_new_store = false;
    for (int thread = 0; thread < MODEL_MOST_THREADS; thread++) {
        memset(&views[thread], 0, offsetof(struct thread_view, spin_reads));
        clocks[thread] = (struct clock){0};
        clocks[thread].steps[thread] = 1;
    }
}

static void join(struct clock *clock, const struct clock *other)
{
    for (int thread = 0; thread < MODEL_MOST_THREADS; thread++)
        clock->steps[thread] = max64(clock->steps[thread], other->steps[thread]);
}

static bool acquires(memory_order order)
{
    return order != memory_order_relaxed && order != memory_order_release;
}

static bool releases(memory_order order)
{
    return order >= memory_order_release;
}

// The real memory holds the last store in modification order.
static uint64_t read_memory(const struct atomic_call *call)
{
    switch (call->bytes) {
    case 1:
        return *(uint8_t *)call->address;
    case 2:
        return *(uint16_t *)call->address;
    case 4:
        return *(uint32_t *)call->address;
    default:
        return *(uint64_t *)call->address;
    }
}

static void write_memory(const struct atomic_call *call, uint64_t value)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low bytes come first");
    memcpy(call->address, &value, call->bytes);
}

static bool writes_after_reading(const struct atomic_call *call, uint64_t old)
{
    return call->operation == COMPARE_EXCHANGE ? old == call->expected : call->operation != LOAD;
}

static uint64_t new_value(const struct atomic_call *call, uint64_t old)
{
    const uint64_t mask = UINT64_MAX >> (64 - 8 * call->bytes);
    switch (call->operation) {
    case ADD:
        return (old + call->operand) & mask;
    case SUBTRACT:
        return (old - call->operand) & mask;
    case OR:
        return old | call->operand;
    case AND:
        return old & call->operand;
    default:
        return call->operand;
    }
}

static struct word *find_word(const struct atomic_call *call, ptrdiff_t offset)
{
    struct word *word = word_at_offset[offset];
    if (!word) {
        if (word_count == MOST_WORDS)
            fail(FAULT_UNSUPPORTED, "more than %d atomic words", MOST_WORDS);
        word = word_at_offset[offset] = &words[word_count++];
        *word = (struct word){.address = call->address};
    }
    if (word->execution != execution) {
        word->execution = execution;
        word->bytes = call->bytes;
        memset(word->writes, 0, sizeof word->writes);
        word->count = 1;
        word->stores[0] = (struct store){.value = read_memory(call)};
    }
    if (word->bytes != call->bytes)
        fail(FAULT_UNSUPPORTED, "atomic accesses of two sizes to one address");
    return word;
}

static bool must_know(const struct store *store)
{
    for (int thread = 0; thread < MODEL_MOST_THREADS; thread++) {
        const int step = store->seen_at.steps[thread];
        if (step && step <= clocks[running].steps[thread])
            return true;
    }
    return store->serial <= views[running].caught_up_to;
}

// Whether waiting for a later store can succeed, as far as the executions so far show. When an
// execution shows more, the exploration starts again; so its last pass has left out nothing.
static bool may_be_stored_later(const struct word *word)
{
    for (int thread = 0; thread < test->thread_count; thread++)
        if (thread != running && word->writes[thread] < word->most_writes[thread] &&
            thread_may_run_again(thread))
            return true;
    return false;
}

void atomics_learn(void)
{
    for (struct word *word = words; word < words + word_count; word++)
        for (int thread = 0; word->execution == execution && thread < MODEL_MOST_THREADS; thread++)
            word->most_writes[thread] = max64(word->most_writes[thread], word->writes[thread]);
}

// Returns the index of the store that the call reads or, for a plain store, comes right after.
static int choose_store(const struct word *word, const struct atomic_call *call)
{
    for (int declined = -1;;) { // the stores up to this serial were on offer before
        int options[MOST_STORES], count = 0;
        for (int i = word->count - 1; i >= 0; i--) {
            const struct store *store = &word->stores[i];
            const bool is_taken = i + 1 < word->count && store[1].is_update;
            if (store->serial > declined && !(is_taken && writes_after_reading(call, store->value)))
                options[count++] = i;
            if (must_know(store))
                break;
        }
        const int choice = choose(count + (call->operation != STORE && may_be_stored_later(word)));
        if (choice < count)
            return options[choice];
        declined = last_serial;
        await_store(word->address);
    }
}

static void read_store(const struct word *word, struct store *store, bool acquire)
{
    struct thread_view *view = &views[running];
    if (!store->seen_at.steps[running])
        store->seen_at.steps[running] = clocks[running].steps[running];
    join(acquire ? &clocks[running] : &view->for_acquire_fence, &store->released);
    view->spin_reads[view->spin_read_count].word = word;
    view->spin_reads[view->spin_read_count++].serial = store->serial;
}

static void insert_store(struct word *word, int after, const struct atomic_call *call, bool release)
{
    if (word->count == MOST_STORES)
        fail(FAULT_UNSUPPORTED, "more than %d stores to one word", MOST_STORES);
    const struct store *previous = &word->stores[after];
    struct store *store = &word->stores[after + 1];
    memmove(store + 1, store, (word->count++ - after - 1) * sizeof *store);
    *store =
        (struct store){.value = new_value(call, previous->value),
                       .serial = ++last_serial,
                       .is_update = call->operation != STORE,
                       .released = release ? clocks[running] : views[running].at_release_fence};
    if (store->is_update)
        join(&store->released, &previous->released); // it continues the release sequence
    store->seen_at.steps[running] = clocks[running].steps[running];
    write_memory(call, word->stores[word->count - 1].value);
    views[running].spin_has_stored = true;
    notify_store(word->address, store->value != previous->value);
}

static void end_step(void)
{
    if (++clocks[running].steps[running] == MOST_STEPS)
        fail(FAULT_UNSUPPORTED, "thread %d made %d steps without ending", running, MOST_STEPS);
}

static const char *name_of(const void *address)
{
    if (address == fence_word)
        return "(order of fences)";
    return test->name_of ? test->name_of(address) : NULL;
}

static bool is_weakened(const void *address, memory_order order)
{
    const char *name =
        test->weakening.word && test->weakening.order == order ? name_of(address) : NULL;
    return name && strcmp(name, test->weakening.word) == 0;
}

static void trace(const struct word *word, int index, const struct atomic_call *call, bool acquire,
                  bool release)
{
    const char *name = name_of(word->address);
    if (!name)
        return;
    const uint64_t old = word->stores[index].value;
    printf("  thread %d  %-16s %s@%tx", running, source_line(caller), name,
           memory_offset(word->address));
    if (call->operation != STORE)
        printf(" reads %#" PRIx64 "%s%s", old, acquire ? " (acquire)" : "",
               index + 1 < word->count ? " (stale)" : "");
    if (writes_after_reading(call, old))
        printf(" becomes %#" PRIx64 "%s", new_value(call, old), release ? " (release)" : "");
    printf("\n");
}

static uint64_t perform_unmodelled(const struct atomic_call *call)
{
    const uint64_t old = read_memory(call);
    if (writes_after_reading(call, old)) {
        if (running >= 0)
            fail(FAULT_UNSUPPORTED, "an atomic store outside the memory of model_allocate");
        write_memory(call, new_value(call, old));
    }
    return old;
}

uint64_t atomics_perform(const struct atomic_call *call)
{
    const ptrdiff_t offset = memory_offset(call->address);
    if (running < 0 || offset < 0)
        return perform_unmodelled(call);
    struct word *word = find_word(call, offset);
    const int index = choose_store(word, call);
    const uint64_t old = word->stores[index].value;
    const bool writes = writes_after_reading(call, old);
    const memory_order order =
        call->operation == COMPARE_EXCHANGE && !writes ? call->failure_order : call->order;
    const bool acquire = acquires(order) && !is_weakened(call->address, memory_order_acquire);
    const bool release = releases(order) && !is_weakened(call->address, memory_order_release);
    if (is_tracing)
        trace(word, index, call, acquire, release);
    if (call->operation != STORE)
        read_store(word, &word->stores[index], acquire);
    memory_access(call->address, call->bytes,
                  ACCESS_ATOMIC | (writes ? ACCESS_WRITE : ACCESS_READ));
    if (call->operation != LOAD && ++word->writes[running] > word->most_writes[running])
        found_new_store = true;
    if (writes)
        insert_store(word, index, call, release);
    end_step();
    return old;
}

void atomics_fence(memory_order order)
{
    if (running < 0)
        return;
    if (acquires(order))
        join(&clocks[running], &views[running].for_acquire_fence);
    if (order == memory_order_seq_cst)
        atomics_perform(&(struct atomic_call){ADD, fence_word, sizeof *fence_word, order});
    if (releases(order))
        views[running].at_release_fence = clocks[running];
    end_step();
}

void atomics_catch_up(int thread)
{
    views[thread].caught_up_to = last_serial;
}

void model_begin_spin(void)
{
    if (running < 0)
        return;
    views[running].spin_has_stored = false;
    views[running].spin_read_count = 0;
}

bool spin_has_stored(int thread)
{
    return views[thread].spin_has_stored;
}

bool spin_has_missed_a_store(int thread)
{
    const struct thread_view *view = &views[thread];
    for (int i = 0; i < view->spin_read_count; i++) {
        const struct word *word = view->spin_reads[i].word;
        if (word->stores[word->count - 1].serial != view->spin_reads[i].serial)
            return true;
    }
    return false;
}
