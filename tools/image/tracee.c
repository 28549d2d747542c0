// Holds a process still with ptrace, and makes system calls in its name.
#include "tracee.h"

#include "files.h"
#include "interrupted.h"
#include "report.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OPTIONS = PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC };
enum { SYSCALL_STOP = SIGTRAP | 0x80, DIRECTION_FLAG = 0x400 };

// What threads reported while we waited for another.
static TABLE_OF(struct news {
    pid_t id;
    int status;
}) news;

static long request(enum __ptrace_request what, pid_t id, uintptr_t address, uintptr_t data)
{
    return ptrace(what, id, address, data);
}

// It listens to all, since a dead process is not reported before we have heard of each thread.
static int await_news(pid_t id)
{
    for (;;) {
        table_for_each (item, news) {
            if (item->id == id) {
                const int status = item->status;
                *item = news.items[--news.count];
                return status;
            }
        }
        int status;
        const pid_t reporter = TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL));
        if (reporter < 0 || reporter == id)
            return reporter < 0 ? 0 : status;
        *table_add(news, 1) = (struct news){reporter, status};
    }
}

// The signal that the thread stopped to deliver, or 0.
static int signal_of(int status)
{
    return status >> 16 || WSTOPSIG(status) == SYSCALL_STOP ? 0 : WSTOPSIG(status);
}

// Waits for the stop that PTRACE_INTERRUPT asks for. False if the thread ends instead.
static bool await_interruption(pid_t id)
{
    for (;;) {
        const int status = await_news(id);
        if (!WIFSTOPPED(status) || status >> 16 == PTRACE_EVENT_STOP)
            return WIFSTOPPED(status);
        request(PTRACE_INTERRUPT, id, 0, 0); // any stop cancels the request
        request(PTRACE_CONT, id, 0, signal_of(status));
    }
}

static _Noreturn void refuse_access(const struct tracee *tracee, int error)
{
    char *status = read_text(proc_path(tracee->pid, "status"));
    const uint64_t tracer = number_after(status, "TracerPid:", 10);
    if (tracer)
        give_up("%s is being traced by process %lu; detach that debugger", tracee->name, tracer);
    give_up("the system does not let us trace %s (%s); checkpoints need ptrace, with "
            "kernel.yama.ptrace_scope at most 1 and a job that mpiexec started",
            tracee->name, strerror(error));
}

// Also true of one that is too far into its exit to be traced.
static bool has_ended(pid_t id)
{
    char *status = read_text(proc_path(id, "status"));
    const bool ended = !find_line(status, "VmSize:");
    free(status);
    return ended;
}

bool tracee_open(struct tracee *tracee, pid_t pid, const char *name)
{
    *tracee = (struct tracee){.pid = pid};
    snprintf(tracee->name, sizeof tracee->name, "%s", name);
    tracee->memory = open(proc_path(pid, "mem"), O_RDWR | O_CLOEXEC);
    const int error = errno;
    if (tracee->memory < 0 && !has_ended(pid))
        refuse_access(tracee, error);
    return tracee->memory >= 0;
}

void tracee_reopen(struct tracee *tracee)
{
    close(tracee->memory);
    tracee->memory = open(proc_path(tracee->pid, "mem"), O_RDWR | O_CLOEXEC);
    tracee->syscall_at = 0;
    if (tracee->memory < 0)
        refuse_access(tracee, errno);
}

static bool knows_thread(const struct tracee *tracee, pid_t id)
{
    table_for_each (thread, tracee->threads)
        if (thread->id == id)
            return true;
    return false;
}

static bool interrupt_thread(struct tracee *tracee, pid_t id, bool insists)
{
    if (knows_thread(tracee, id))
        return true;
    if (request(PTRACE_SEIZE, id, 0, OPTIONS)) {
        const int error = errno;
        if (insists && error != ESRCH && !has_ended(id))
            refuse_access(tracee, error);
        return false;
    }
    *table_add(tracee->threads, 1) = (struct held_thread){id, .sleep = sample_sleep(id)};
    request(PTRACE_INTERRUPT, id, 0, 0);
    return true;
}

bool tracee_interrupt(struct tracee *tracee, bool insists)
{
    if (!interrupt_thread(tracee, tracee->pid, insists))
        return false;
    int *ids = list_numbers(proc_path(tracee->pid, "task"));
    for (const int *id = ids; *id >= 0; id++)
        interrupt_thread(tracee, *id, insists);
    free(ids);
    return true;
}

static bool settle(const struct tracee *tracee, struct held_thread *thread)
{
    struct user_regs_struct *registers = &thread->registers;
    if (!await_interruption(thread->id) ||
        request(PTRACE_GETREGS, thread->id, 0, (uintptr_t)registers) ||
        request(PTRACE_GETSIGMASK, thread->id, sizeof(uint64_t),
                (uintptr_t)&thread->blocked_signals))
        return false;
    if (hide_interruption(tracee, thread))
        request(PTRACE_SETREGS, thread->id, 0, (uintptr_t)registers);
    return thread->stopped = true;
}

// Waits for those that were told to stop, and forgets those that ended. Returns how many there
// were.
static size_t settle_all(struct tracee *tracee)
{
    size_t awaited = 0, kept = 0;
    table_for_each (thread, tracee->threads) {
        awaited += !thread->stopped;
        if (thread->stopped || settle(tracee, thread))
            tracee->threads.items[kept++] = *thread;
    }
    tracee->threads.count = kept;
    return awaited;
}

// Until they have all stopped, threads may make more.
bool tracee_hold(struct tracee *tracee)
{
    while (tracee_interrupt(tracee, true))
        if (settle_all(tracee) == 0)
            return true;
    return false;
}

// A dead thread is ours until we have heard of its end, and until then its parent cannot.
static void await_end(pid_t id)
{
    const int look = WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL;
    for (siginfo_t info; waitid(P_PID, id, &info, look) == 0 && WIFSTOPPED(await_news(id));)
        continue;
}

void tracee_release(struct tracee *tracee)
{
    settle_all(tracee);
    table_for_each (thread, tracee->threads) {
        if (shorten_time_limit(tracee, thread))
            request(PTRACE_SETREGS, thread->id, 0, (uintptr_t)&thread->registers);
        if (thread->borrowed) {
            // Back to the kind of stop from which the kernel starts an interrupted call again.
            request(PTRACE_INTERRUPT, thread->id, 0, 0);
            if (request(PTRACE_CONT, thread->id, 0, 0) || !await_interruption(thread->id))
                continue;
            request(PTRACE_SETREGS, thread->id, 0, (uintptr_t)&thread->registers);
            request(PTRACE_SETSIGMASK, thread->id, sizeof(uint64_t),
                    (uintptr_t)&thread->blocked_signals);
        }
    }
    table_for_each (thread, tracee->threads)
        if (request(PTRACE_DETACH, thread->id, 0, 0))
            await_end(thread->id);
    tracee->threads.count = 0;
}

void tracee_kill(struct tracee *tracee)
{
    kill(tracee->pid, SIGKILL);
    await_end(tracee->pid);
    tracee->threads.count = 0;
}

static _Noreturn void lose(const struct tracee *tracee)
{
    give_up("%s ended meanwhile", tracee->name);
}

void tracee_read(const struct tracee *tracee, void *buffer, size_t bytes, uint64_t address)
{
    if (read_at(tracee->memory, buffer, bytes, address) == bytes)
        return;
    if (!errno)
        lose(tracee);
    give_up("cannot read the memory of %s at %#lx: %s", tracee->name, address, strerror(errno));
}

void tracee_write(const struct tracee *tracee, const void *buffer, size_t bytes, uint64_t address)
{
    errno = ESRCH;
    if (!write_at(tracee->memory, buffer, bytes, address))
        give_up("cannot write the memory of %s at %#lx: %s", tracee->name, address,
                strerror(errno));
}

// Every process has one in its vDSO.
static uint64_t find_syscall_instruction(const struct tracee *tracee)
{
    char *maps = read_text(proc_path(tracee->pid, "maps"));
    const char *line = strstr(maps, " [vdso]\n");
    while (line && line > maps && line[-1] != '\n')
        line--;
    const uint64_t start = line ? strtoull(line, NULL, 16) : 0;
    free(maps);
    char code[2 * PAGE];
    const size_t size = read_at(tracee->memory, code, sizeof code, start);
    const char *found = memmem(code, size, &(uint16_t){SYSCALL_INSTRUCTION}, sizeof(uint16_t));
    if (!found)
        give_up("%s has ended, or has no vDSO", tracee->name);
    return start + (found - code);
}

static struct held_thread *borrow(struct tracee *tracee, size_t index)
{
    struct held_thread *thread = &tracee->threads.items[index];
    const uint64_t all = UINT64_MAX;
    if (!tracee->syscall_at)
        tracee->syscall_at = find_syscall_instruction(tracee);
    if (!thread->borrowed)
        request(PTRACE_SETSIGMASK, thread->id, sizeof all, (uintptr_t)&all);
    thread->borrowed = true;
    return thread;
}

// Runs on to the next entry to a system call, or exit from one.
static void step(const struct tracee *tracee, pid_t id)
{
    for (int signal = 0;;) {
        const int status = request(PTRACE_SYSCALL, id, 0, signal) ? 0 : await_news(id);
        if (!WIFSTOPPED(status))
            lose(tracee);
        if (WSTOPSIG(status) == SYSCALL_STOP)
            return;
        signal = signal_of(status);
        if (signal && signal != SIGSTOP)
            give_up("%s got signal %d (%s) while it was held", tracee->name, signal,
                    strsignal(signal));
    }
}

static void run_one_call(const struct tracee *tracee, pid_t id, struct user_regs_struct *registers)
{
    step(tracee, id);
    step(tracee, id);
    if (request(PTRACE_GETREGS, id, 0, (uintptr_t)registers))
        lose(tracee);
}

long tracee_syscall(struct tracee *tracee, size_t thread, long number, const uint64_t arguments[6])
{
    const struct held_thread *held = borrow(tracee, thread);
    struct user_regs_struct registers = held->registers;
    registers.rip = tracee->syscall_at;
    registers.orig_rax = -1;
    registers.rax = number;
    registers.rdi = arguments[0];
    registers.rsi = arguments[1];
    registers.rdx = arguments[2];
    registers.r10 = arguments[3];
    registers.r8 = arguments[4];
    registers.r9 = arguments[5];
    request(PTRACE_SETREGS, held->id, 0, (uintptr_t)&registers);
    run_one_call(tracee, held->id, &registers);
    return (long)registers.rax;
}

long tracee_check(const struct tracee *tracee, const char *call, long result)
{
    if (result < 0)
        give_up("the system call %s failed in %s: %s", call, tracee->name, strerror((int)-result));
    return result;
}

// The function returns to the system call instruction, with a harmless call's number.
void tracee_run(struct tracee *tracee, size_t thread, uint64_t function, uint64_t argument,
                uint64_t stack)
{
    const struct held_thread *held = borrow(tracee, thread);
    struct user_regs_struct registers = held->registers;
    registers.rip = function;
    registers.orig_rax = -1;
    registers.rdi = argument;
    registers.rsp = stack - sizeof tracee->syscall_at;
    registers.eflags &= ~DIRECTION_FLAG;
    tracee_write(tracee, &tracee->syscall_at, sizeof tracee->syscall_at, registers.rsp);
    request(PTRACE_SETREGS, held->id, 0, (uintptr_t)&registers);
    do
        run_one_call(tracee, held->id, &registers);
    while (registers.rsp != stack);
}

void tracee_add_thread(struct tracee *tracee, pid_t id)
{
    struct held_thread *thread = table_add(tracee->threads, 1);
    thread->id = id;
    if (!settle(tracee, thread))
        lose(tracee);
}

void tracee_adopt_child(const struct tracee *parent, struct tracee *child, pid_t pid)
{
    if (!tracee_open(child, pid, parent->name))
        lose(parent);
    child->syscall_at = parent->syscall_at;
    tracee_add_thread(child, pid);
}

size_t tracee_get_vectors(const struct tracee *tracee, size_t thread, void *state, size_t room)
{
    struct iovec area = {state, room};
    if (request(PTRACE_GETREGSET, tracee->threads.items[thread].id, NT_X86_XSTATE,
                (uintptr_t)&area))
        give_up("cannot read the registers of %s: %s", tracee->name, strerror(errno));
    return area.iov_len;
}

void tracee_set_vectors(const struct tracee *tracee, size_t thread, const void *state, size_t size)
{
    struct iovec area = {(void *)state, size};
    if (request(PTRACE_SETREGSET, tracee->threads.items[thread].id, NT_X86_XSTATE,
                (uintptr_t)&area))
        give_up("this processor does not take the registers of %s: %s", tracee->name,
                strerror(errno));
}
