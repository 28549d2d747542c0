// Gives a restored process its threads, and each of them its registers.
#include "files.h"
#include "rebuild.h"
#include "report.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    THREAD_FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                   CLONE_SYSVSEM | CLONE_PTRACE,
};

enum { PAGE_WORDS = PAGE / sizeof(uint32_t) };

// Whether `word`, a thread's id, is the owner in one of glibc's locks that check their owner.
// Those that may reach into a page which we do not have get the benefit of the doubt.
static bool names_owner(const uint32_t *word, const uint32_t *start, const uint32_t *end)
{
    enum { CHECKED_KINDS = 3, KIND_LIMIT = 1024, WRITE_LOCKED = 3 };
    if (word - start < 6 || end - word < 3)
        return true;
    const uint32_t state = word[-2], users = word[1], kind = word[2];
    const bool checked_mutex = (state == 1 || state == 2) && kind & CHECKED_KINDS;
    const bool robust_mutex = (state & FUTEX_TID_MASK) == *word;
    if ((checked_mutex || robust_mutex) && users && kind < KIND_LIMIT)
        return true;
    return (word[-6] & WRITE_LOCKED) == WRITE_LOCKED && !word[-2] && !word[-1]; // an rwlock
}

// Written so that it becomes vector code.
static always_inline bool has_word_between(const uint32_t *page, uint32_t least, uint32_t most)
{
    uint32_t found = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < PAGE_WORDS; i++)
        found |= -(uint32_t)(page[i] - least <= most - least);
    return found;
}

// Not a target_clone, whose resolver would run before a sanitizer is ready.
__attribute__((target("avx2"))) static bool has_word_between_avx2(const uint32_t *page,
                                                                  uint32_t least, uint32_t most)
{
    return has_word_between(page, least, most);
}

void find_lock_owners(const struct patient *patient, const char *pages, size_t count)
{
    uint32_t least = UINT32_MAX, most = 0;
    table_for_each (owner, patient->owners) {
        least = owner->id && owner->id < least ? owner->id : least;
        most = owner->id > most ? owner->id : most;
    }
    const uint32_t *start = (const uint32_t *)pages, *end = start + count * PAGE / sizeof *start;
    for (const uint32_t *page = start; page < end; page += PAGE_WORDS) {
        if (!(__builtin_cpu_supports("avx2") ? has_word_between_avx2(page, least, most)
                                             : has_word_between(page, least, most)))
            continue;
        for (const uint32_t *word = page; word < page + PAGE_WORDS; word += 2)
            table_for_each (owner, patient->owners)
                if (owner->id == *word && names_owner(word, start, end))
                    store_relaxed(&owner->holds_lock, true);
    }
}

// A thread that is taking or leaving a lock may have its id only in a register.
static bool is_handling_id(const struct rebuild *rebuild, const struct saved_thread *saved,
                           const struct user_regs_struct *registers)
{
    bool in_libc = false;
    table_for_process (region, rebuild->manifest->regions, saved->process)
        if (region->start <= registers->rip && registers->rip < region->end)
            in_libc =
                strstr(manifest_text(rebuild->manifest, region->name), "/libc.so") || !region->name;
    const size_t general = offsetof(struct user_regs_struct, orig_rax) / sizeof(uint64_t);
    for (size_t i = 0; in_libc && (long)registers->orig_rax < 0 && i < general; i++)
        if (saved->registers[i] == (uint64_t)saved->libc_id)
            return true;
    return false;
}

// libc keeps a copy of each thread's id, and needs the new one to signal the thread. But some locks
// record that copy as their owner, so a thread that holds one goes on under its old name.
static void update_id(const struct rebuild *rebuild, struct patient *patient, size_t index,
                      const struct saved_thread *saved)
{
    const struct held_thread *thread = &patient->tracee.threads.items[index];
    if (saved->libc_id > 0 && !patient->owners.items[index].holds_lock &&
        !is_handling_id(rebuild, saved, &thread->registers))
        tracee_write(&patient->tracee, &thread->id, sizeof thread->id, saved->id_address);
}

static bool is_address(const struct tracee *tracee, uint64_t address)
{
    char byte;
    return read_at(tracee->memory, &byte, 1, address) == 1;
}

// Once a call with a time limit has been interrupted and resumed, the kernel no longer shows which
// it was. Only four calls are resumed that way, and their arguments tell them apart.
static long resumed_call(const struct tracee *tracee, const struct user_regs_struct *registers)
{
    const uint64_t operation = registers->rsi & FUTEX_CMD_MASK;
    if (!is_address(tracee, registers->rdi))
        return is_address(tracee, registers->rdx) ? SYS_clock_nanosleep : SYS_poll;
    if ((operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
        is_address(tracee, registers->r10))
        return SYS_futex;
    return !registers->rsi || is_address(tracee, registers->rsi) ? SYS_nanosleep : SYS_poll;
}

// The new thread has no record of how far such a call had got, so it makes the call anew.
static void start_call_anew(const struct tracee *tracee, struct user_regs_struct *registers)
{
    uint16_t instruction = 0;
    if ((long)registers->orig_rax >= 0 && (long)registers->rax == -ERESTART_RESTARTBLOCK)
        registers->rax = -ERESTARTNOHAND;
    if (registers->orig_rax == SYS_restart_syscall)
        registers->orig_rax = resumed_call(tracee, registers);
    // It may also have been stopped on its way back into the call.
    read_at(tracee->memory, &instruction, sizeof instruction, registers->rip);
    if (registers->rax == SYS_restart_syscall && instruction == SYSCALL_INSTRUCTION)
        registers->rax = resumed_call(tracee, registers);
}

static void register_again(struct patient *patient, size_t index, const struct saved_thread *saved,
                           const char *name)
{
    struct tracee *tracee = &patient->tracee;
    struct saved_stack stack = saved->signal_stack;
    stack.flags = (uint32_t)stack.flags & ~SS_ONSTACK;
    tracee_must(tracee, index, set_tid_address, saved->id_address);
    if (saved->robust_list)
        tracee_must(tracee, index, set_robust_list, saved->robust_list, saved->robust_list_size);
    if (saved->rseq)
        tracee_must(tracee, index, rseq, saved->rseq, saved->rseq_size, 0, saved->rseq_signature);
    if (!(stack.flags & SS_DISABLE))
        tracee_must(tracee, index, sigaltstack, patient_put(patient, &stack, sizeof stack));
    tracee_must(tracee, index, prctl, PR_SET_NAME, patient_put_text(patient, name));
}

void rebuild_add_threads(struct patient *patient)
{
    struct tracee *tracee = &patient->tracee;
    while (tracee->threads.count < patient->owners.count)
        tracee_add_thread(tracee, (pid_t)tracee_must(tracee, 0, clone, THREAD_FLAGS));
}

static void rebuild_thread(const struct rebuild *rebuild, struct patient *patient, size_t index,
                           const struct saved_thread *saved)
{
    struct tracee *tracee = &patient->tracee;
    struct held_thread *thread = &tracee->threads.items[index];
    memcpy(&thread->registers, saved->registers, sizeof thread->registers);
    thread->blocked_signals = saved->blocked_signals;
    thread->deadline = 0;
    start_call_anew(tracee, &thread->registers);
    update_id(rebuild, patient, index, saved);
    register_again(patient, index, saved, manifest_text(rebuild->manifest, saved->name));
}

static void set_vectors(const struct rebuild *rebuild, const struct tracee *tracee, size_t index,
                        const struct saved_thread *saved)
{
    static char present[LARGEST_VECTOR_STATE];
    if (tracee_get_vectors(tracee, index, present, sizeof present) != saved->vector_state_size)
        give_up("the job was saved on a processor with other registers than this one's");
    tracee_set_vectors(tracee, index, manifest_text(rebuild->manifest, saved->vector_state),
                       saved->vector_state_size);
}

static void raise_again(pid_t pid, pid_t thread, uint64_t signals)
{
    for (int i = 0; i < SIGNAL_COUNT; i++)
        if (signals >> i & 1)
            thread ? tgkill(pid, thread, i + 1) : kill(pid, i + 1);
}

// The new launcher binds the process. Threads that the program itself had set apart go back.
static void bind_again(const struct tracee *tracee, const struct saved_thread *saved)
{
    bool set_apart = false;
    for (size_t i = 1; i < tracee->threads.count; i++)
        set_apart |= memcmp(saved[i].cpus, saved[0].cpus, sizeof saved->cpus) != 0;
    for (size_t i = 0; set_apart && i < tracee->threads.count; i++)
        sched_setaffinity(tracee->threads.items[i].id, sizeof saved[i].cpus,
                          (const cpu_set_t *)saved[i].cpus);
}

void rebuild_threads(const struct rebuild *rebuild, struct patient *patient,
                     const struct restart_news *news)
{
    struct tracee *tracee = &patient->tracee;
    const struct saved_thread *saved = rebuild->manifest->threads.items;
    while (saved->process != patient->index)
        saved++;
    for (size_t i = 0; i < patient->owners.count; i++)
        rebuild_thread(rebuild, patient, i, &saved[i]);
    bind_again(tracee, saved);

    struct anchor saved_anchor;
    tracee_read(tracee, &saved_anchor, sizeof saved_anchor, patient->saved->anchor);
    for (size_t i = 0; i < tracee->threads.count; i++) {
        tracee_run(tracee, i, (uintptr_t)saved_anchor.restarted,
                   i == 0 ? patient_put(patient, news, sizeof *news) : 0,
                   patient->workspace + WORKSPACE);
        set_vectors(rebuild, tracee, i, &saved[i]);
    }
    tracee_must(tracee, 0, munmap, patient->workspace, WORKSPACE);
    for (size_t i = 0; i < tracee->threads.count; i++)
        raise_again(tracee->pid, tracee->threads.items[i].id, saved[i].pending_signals);
    raise_again(tracee->pid, 0, patient->saved->pending_signals);
}
