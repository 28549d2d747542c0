// Runs the threads as coroutines, once for each sequence of choices, in depth-first order.
#include "internal.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

enum { STACK_BYTES = 256 << 10, MOST_CHOICES = 4096 };

enum state {
    RUNNABLE,
    AWAITING_STORE, // its load has chosen to read a store that is yet to be made
    SLEEPING,
    SPINNING, // it read the newest stores in vain, and would do so for ever
    RETURNED,
};

struct thread {
    enum state state;
    const void *word;        // that it awaits or sleeps on
    long changes_at_timeout; // `changes` at its last timeout, or -1
    bool has_started;
    jmp_buf start, resume;
    char stack[STACK_BYTES];
};

const struct model_test *test;
int running = -1;
uint32_t execution;
const void *caller;
bool is_tracing;

static struct thread threads[MODEL_MOST_THREADS];
static jmp_buf scheduler, end_of_execution;
static struct model_result result;
static long changes; // stores of this execution that changed a value

// An execution repeats the recorded choices, and then takes the first option of each new one.
static struct {
    int taken, count;
} choices[MOST_CHOICES];
static int choices_recorded, choices_made;

int choose(int count)
{
    if (count == 0)
        abandon();
    if (count == 1)
        return 0;
    if (choices_made == MOST_CHOICES)
        fail(FAULT_UNSUPPORTED, "more than %d choices in one execution", MOST_CHOICES);
    if (choices_made == choices_recorded) {
        choices[choices_recorded].taken = 0;
        choices[choices_recorded++].count = count;
    }
    if (choices[choices_made].count != count)
        fail(FAULT_UNSUPPORTED, "the test keeps state outside the memory of model_allocate");
    return choices[choices_made++].taken;
}

// Returns false if all sequences of choices have been tried.
static bool advance_choices(void)
{
    for (; choices_recorded; choices_recorded--)
        if (++choices[choices_recorded - 1].taken < choices[choices_recorded - 1].count)
            return true;
    return false;
}

void abandon(void)
{
    _longjmp(end_of_execution, 1);
}

void fail(enum model_fault fault, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.message, sizeof result.message, format, arguments);
    va_end(arguments);
    result.fault = fault;
    if (!test) {
        fprintf(stderr, "outside the threads of a test: %s\n", result.message);
        exit(1);
    }
    abandon();
}

const char *source_line(const void *code)
{
    static char texts[2][128]; // a message names up to two lines
    static int turn;
    char *text = texts[turn++ % 2], command[128];
    // The address is that of the instruction after a call.
    snprintf(text, sizeof texts[0], "%p", (const char *)code - 1);
    snprintf(command, sizeof command, "addr2line -s -e /proc/%d/exe %.32s", getpid(), text);
    FILE *output = is_tracing ? popen(command, "r") : NULL;
    if (output) {
        const bool is_named = fscanf(output, "%127s", text) == 1;
        pclose(output);
        return is_named ? text : "(no addr2line)";
    }
    return text;
}

// Threads switch by _longjmp, since swapcontext makes a system call each time.
static void suspend(enum state state, const void *word)
{
    const void *own_caller = caller;
    threads[running].state = state;
    threads[running].word = word;
    if (!_setjmp(threads[running].resume))
        _longjmp(scheduler, 1);
    caller = own_caller;
}

static void run_until_suspended(int index)
{
    struct thread *thread = &threads[index];
    if (test->on_switch)
        test->on_switch(index);
    running = index;
    if (!_setjmp(scheduler)) {
        const bool has_started = thread->has_started;
        thread->has_started = true;
        _longjmp(has_started ? thread->resume : thread->start, 1);
    }
    running = -1;
}

// The bottom of each coroutine's stack. Every execution jumps back into it.
static void thread_main(int index)
{
    if (!_setjmp(threads[index].start))
        _longjmp(scheduler, 1);
    test->run(running);
    suspend(RETURNED, NULL);
}

static void create_coroutine(int index)
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = threads[index].stack, .ss_size = STACK_BYTES};
    context.uc_link = NULL;
    makecontext(&context, (void (*)(void))thread_main, 1, index);
    if (!_setjmp(scheduler))
        setcontext(&context);
}

void await_store(const void *word)
{
    suspend(AWAITING_STORE, word);
}

void notify_store(const void *word, bool changed)
{
    changes += changed;
    for (int index = 0; index < test->thread_count; index++) {
        struct thread *thread = &threads[index];
        // In another execution, the load that missed this store waits for it.
        if (thread->state == SPINNING && spin_has_missed_a_store(index))
            abandon();
        if (thread->word == word && (thread->state == AWAITING_STORE || changed))
            thread->state = RUNNABLE;
    }
}

bool thread_may_run_again(int thread)
{
    return threads[thread].state != RETURNED && threads[thread].state != SPINNING;
}

void model_spin_failed(void)
{
    if (running < 0)
        fail(FAULT_HANG, "the set-up waits for ever");
    if (spin_has_stored(running))
        return;
    if (spin_has_missed_a_store(running))
        abandon();
    suspend(SPINNING, NULL);
}

void model_sleep(const _Atomic uint32_t *word, uint32_t value)
{
    if (running < 0)
        fail(FAULT_HANG, "the set-up sleeps");
    if (load_relaxed(word) != value)
        return;
    if (is_tracing)
        printf("  thread %d  sleeps\n", running);
    suspend(SLEEPING, word);
}

static int first_thread(enum state state)
{
    for (int index = 0; index < test->thread_count; index++)
        if (threads[index].state == state)
            return index;
    return -1;
}

// Ends the sleep of one thread, unless nothing has changed since the last timeout of each.
static bool time_out(void)
{
    for (int index = 0; test->sleep_has_time_limit && index < test->thread_count; index++) {
        struct thread *thread = &threads[index];
        if (thread->state != SLEEPING || thread->changes_at_timeout == changes)
            continue;
        if (is_tracing)
            printf("  thread %d  reaches its time limit\n", index);
        thread->changes_at_timeout = changes;
        thread->state = RUNNABLE;
        atomics_catch_up(index);
        result.timeouts++;
        return true;
    }
    return false;
}

static void schedule(void)
{
    do {
        for (int index; (index = first_thread(RUNNABLE)) >= 0;)
            run_until_suspended(index);
        if (first_thread(AWAITING_STORE) >= 0)
            abandon();
    } while (time_out());
    const int sleeper = first_thread(SLEEPING), spinner = first_thread(SPINNING);
    if (sleeper >= 0 && !test->sleep_has_time_limit)
        fail(FAULT_LOST_WAKE_UP, "lost wake-up: thread %d sleeps for ever", sleeper);
    if (sleeper >= 0 || spinner >= 0)
        fail(FAULT_HANG, "hang: thread %d waits for ever", (int)max64(sleeper, spinner));
    if (test->on_end)
        test->on_end();
    result.executions++;
}

static void execute(void)
{
    execution++;
    choices_made = 0;
    changes = 0;
    memory_restore();
    atomics_begin_execution();
    for (int index = 0; index < test->thread_count; index++) {
        threads[index].state = RUNNABLE;
        threads[index].has_started = false;
        threads[index].changes_at_timeout = -1;
    }
    if (!_setjmp(end_of_execution))
        schedule();
    running = -1;
}

static struct model_test last_test;

struct model_result model_check(const struct model_test *new_test)
{
    last_test = *new_test;
    for (int index = 0; index < last_test.thread_count; index++)
        create_coroutine(index);
    memory_clear();
    atomics_clear();
    last_test.set_up();
    memory_save();
    test = &last_test;
    do {
        atomics_learn();
        result = (struct model_result){FAULT_NONE};
        choices_recorded = 0;
        do
            execute();
        while (!result.fault && !found_new_store && advance_choices());
    } while (!result.fault && found_new_store);
    test = NULL;
    return result;
}

void model_print_trace(void)
{
    test = &last_test;
    is_tracing = true;
    execute();
    printf("  %s\n", result.message);
    is_tracing = false;
    test = NULL;
}
