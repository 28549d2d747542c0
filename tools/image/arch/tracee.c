// Stops a process with ptrace, and makes system calls in it.
#include "tracee.h"

#include "image/files.h"
#include "image/process/mappings.h"
#include "image/report.h"
#include "interrupted.h"

#include <assert.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OPTIONS = PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC };
enum { SYSCALL_STOP = SIGTRAP | 0x80, DIRECTION_FLAG = 0x400 };

// Results of waitpid for other threads than the one that we were waiting for.
static TABLE_OF(struct wait_result {
    pid_t id;
    int status;
}) pending;

static long request(enum __ptrace_request what, pid_t id, uintptr_t address, uintptr_t data)
{
    return ptrace(what, id, address, data);
}

// This waits for any thread, since the kernel reports a dead process only after all its threads.
static int wait_for_thread(pid_t id)
{
    for (;;) {
        table_for_each (item, pending) {
            if (item->id == id) {
                const int status = item->status;
                *item = pending.items[--pending.count];
                return status;
            }
        }
        int status;
        const pid_t waited = TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL));
        if (waited < 0 || waited == id)
            return waited < 0 ? 0 : status;
        *table_add(pending, 1) = (struct wait_result){waited, status};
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
        const int status = wait_for_thread(id);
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

bool tracee_open(struct tracee *tracee, pid_t pid, const char *name)
{
    *tracee = (struct tracee){.pid = pid};
    snprintf(tracee->name, sizeof tracee->name, "%s", name);
    tracee->memory = open(proc_path(pid, "mem"), O_RDWR | O_CLOEXEC);
    const int error = errno;
    if (tracee->memory < 0 && !process_has_exited(pid))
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

static bool interrupt_thread(struct tracee *tracee, pid_t id, bool must_succeed)
{
    table_for_each (thread, tracee->threads)
        if (thread->id == id)
            return true;
    if (request(PTRACE_SEIZE, id, 0, OPTIONS)) {
        const int error = errno;
        if (must_succeed && error != ESRCH && !process_has_exited(id))
            refuse_access(tracee, error);
        return false;
    }
    *table_add(tracee->threads, 1) =
        (struct traced_thread){id, .sleep = take_sleep_sample(id, true)};
    request(PTRACE_INTERRUPT, id, 0, 0);
    return true;
}

bool tracee_interrupt(struct tracee *tracee, bool must_succeed)
{
    if (!interrupt_thread(tracee, tracee->pid, must_succeed))
        return false;
    for_each_number (id, proc_path(tracee->pid, "task"))
        interrupt_thread(tracee, *id, must_succeed);
    return true;
}

static bool await_stop(const struct tracee *tracee, struct traced_thread *thread)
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

// Waits for the threads that were asked to stop, drops any that ended, and counts the waits.
static size_t await_all_stops(struct tracee *tracee)
{
    size_t awaited = 0;
    table_for_each (thread, tracee->threads)
        awaited += !thread->stopped;
    table_keep_if(thread, tracee->threads, thread->stopped || await_stop(tracee, thread));
    return awaited;
}

// This repeats until no new thread appears, since running threads can create more.
bool tracee_stop(struct tracee *tracee)
{
    while (tracee_interrupt(tracee, true))
        if (await_all_stops(tracee) == 0)
            return true;
    return false;
}

// The parent of a dead tracee cannot wait for it until we have done so.
static void await_end(pid_t id)
{
    const int look = WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL;
    for (siginfo_t info; waitid(P_PID, id, &info, look) == 0 && WIFSTOPPED(wait_for_thread(id));)
        continue;
}

void tracee_detach(struct tracee *tracee)
{
    await_all_stops(tracee);
    table_for_each (thread, tracee->threads) {
        if (shorten_timeout(tracee, thread))
            request(PTRACE_SETREGS, thread->id, 0, (uintptr_t)&thread->registers);
        if (thread->is_controlled) {
            // Return to a PTRACE_EVENT_STOP, from which the kernel restarts an interrupted call.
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

static _Noreturn void fail_as_ended(const struct tracee *tracee)
{
    give_up("%s ended meanwhile", tracee->name);
}

void tracee_read(const struct tracee *tracee, void *buffer, size_t bytes, uint64_t address)
{
    if (read_at(tracee->memory, buffer, bytes, address) == bytes)
        return;
    if (!errno)
        fail_as_ended(tracee);
    give_up("cannot read the memory of %s at %#lx: %m", tracee->name, address);
}

void tracee_write(const struct tracee *tracee, const void *buffer, size_t bytes, uint64_t address)
{
    errno = ESRCH;
    if (!write_at(tracee->memory, buffer, bytes, address))
        give_up("cannot write the memory of %s at %#lx: %m", tracee->name, address);
}

// Every process has a syscall instruction in its vDSO.
static uint64_t find_syscall_instruction(const struct tracee *tracee)
{
    const uint64_t start = mapping_of_vdso(tracee->pid).start;
    char code[2 * PAGE];
    const size_t size = read_at(tracee->memory, code, sizeof code, start);
    const char *found = memmem(code, size, &(uint16_t){SYSCALL_INSTRUCTION}, sizeof(uint16_t));
    if (!found)
        give_up("%s has ended, or has no vDSO", tracee->name);
    return start + (found - code);
}

// Prepares a thread to run our calls, with all signals blocked.
static struct traced_thread *take_control(struct tracee *tracee, size_t index)
{
    assert(index < tracee->threads.count && tracee->threads.items[index].stopped);
    struct traced_thread *thread = &tracee->threads.items[index];
    const uint64_t all = UINT64_MAX;
    if (!tracee->syscall_at)
        tracee->syscall_at = find_syscall_instruction(tracee);
    if (!thread->is_controlled)
        request(PTRACE_SETSIGMASK, thread->id, sizeof all, (uintptr_t)&all);
    thread->is_controlled = true;
    return thread;
}

// Runs on to the next entry to a system call, or exit from one.
static void step(const struct tracee *tracee, pid_t id)
{
    for (int signal = 0;;) {
        const int status = request(PTRACE_SYSCALL, id, 0, signal) ? 0 : wait_for_thread(id);
        if (!WIFSTOPPED(status))
            fail_as_ended(tracee);
        if (WSTOPSIG(status) == SYSCALL_STOP)
            return;
        signal = signal_of(status);
        if (signal && signal != SIGSTOP)
            give_up("%s got signal %d (%s) while it was stopped", tracee->name, signal,
                    strsignal(signal));
    }
}

static void run_one_call(const struct tracee *tracee, pid_t id, struct user_regs_struct *registers)
{
    step(tracee, id);
    step(tracee, id);
    if (request(PTRACE_GETREGS, id, 0, (uintptr_t)registers))
        fail_as_ended(tracee);
}

long tracee_syscall(struct tracee *tracee, size_t thread, long number, const uint64_t arguments[6])
{
    const struct traced_thread *traced = take_control(tracee, thread);
    struct user_regs_struct registers = traced->registers;
    registers.rip = tracee->syscall_at;
    registers.orig_rax = -1;
    registers.rax = number;
    registers.rdi = arguments[0];
    registers.rsi = arguments[1];
    registers.rdx = arguments[2];
    registers.r10 = arguments[3];
    registers.r8 = arguments[4];
    registers.r9 = arguments[5];
    request(PTRACE_SETREGS, traced->id, 0, (uintptr_t)&registers);
    run_one_call(tracee, traced->id, &registers);
    return (long)registers.rax;
}

long tracee_check(const struct tracee *tracee, const char *call, long result)
{
    if (result < 0)
        give_up("the system call %s failed in %s: %s", call, tracee->name, strerror((int)-result));
    return result;
}

uint64_t tracee_workspace(struct tracee *tracee)
{
    if (!tracee->workspace)
        tracee->workspace = tracee_must(tracee, 0, mmap, 0, WORKSPACE, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1);
    return tracee->workspace;
}

void tracee_unmap_workspace(struct tracee *tracee)
{
    if (tracee->workspace)
        tracee_must(tracee, 0, munmap, tracee->workspace, WORKSPACE);
    tracee->workspace = 0;
}

uint64_t tracee_put(struct tracee *tracee, const void *bytes, size_t size)
{
    assert(size <= WORKSPACE);
    tracee_write(tracee, bytes, size, tracee_workspace(tracee));
    return tracee->workspace;
}

uint64_t tracee_put_text(struct tracee *tracee, const char *text)
{
    return tracee_put(tracee, text, strlen(text) + 1);
}

// The function returns to a syscall instruction, where the thread stops. Its result is in rax, so
// it selects the system call, and SYS_getpid is a harmless one.
void tracee_run(struct tracee *tracee, size_t thread, uint64_t function, uint64_t argument,
                uint64_t stack)
{
    const struct traced_thread *traced = take_control(tracee, thread);
    struct user_regs_struct registers = traced->registers;
    registers.rip = function;
    registers.orig_rax = -1;
    registers.rdi = argument;
    registers.rsp = stack - sizeof tracee->syscall_at;
    registers.eflags &= ~DIRECTION_FLAG;
    tracee_write(tracee, &tracee->syscall_at, sizeof tracee->syscall_at, registers.rsp);
    request(PTRACE_SETREGS, traced->id, 0, (uintptr_t)&registers);
    do
        run_one_call(tracee, traced->id, &registers);
    while (registers.rsp != stack);
}

void tracee_add_thread(struct tracee *tracee, pid_t id)
{
    struct traced_thread *thread = table_add(tracee->threads, 1);
    thread->id = id;
    if (!await_stop(tracee, thread))
        fail_as_ended(tracee);
}

void tracee_adopt_child(const struct tracee *parent, struct tracee *child, pid_t pid)
{
    if (!tracee_open(child, pid, parent->name))
        fail_as_ended(parent);
    child->syscall_at = parent->syscall_at;
    tracee_add_thread(child, pid);
}

struct iovec tracee_get_vectors(const struct tracee *tracee, size_t thread)
{
    static char state[64 << 10];
    struct iovec area = {state, sizeof state};
    if (request(PTRACE_GETREGSET, tracee->threads.items[thread].id, NT_X86_XSTATE,
                (uintptr_t)&area))
        give_up("cannot read the registers of %s: %m", tracee->name);
    return area;
}

void tracee_set_vectors(const struct tracee *tracee, size_t thread, const void *state, size_t size)
{
    struct iovec area = {(void *)state, size};
    if (tracee_get_vectors(tracee, thread).iov_len != size)
        give_up("the job was saved on a processor with other registers than this one's");
    if (request(PTRACE_SETREGSET, tracee->threads.items[thread].id, NT_X86_XSTATE,
                (uintptr_t)&area))
        give_up("this processor does not take the registers of %s: %m", tracee->name);
}
