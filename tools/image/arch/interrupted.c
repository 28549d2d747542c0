// Hides from a program that its system calls were interrupted.
#include "interrupted.h"

#include "common/anchor.h"
#include "common/clock.h"
#include "image/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { SYSCALL_SIZE = 2 };

struct sleep_sample take_sleep_sample(pid_t thread, bool only_if_asleep)
{
    enum { CPU_FIELD = 39 };
    const struct proc_stat status = read_proc_stat(proc_path(thread, "task/%d/stat", thread));
    struct sleep_sample sample = {.cpu = (int)status.field[CPU_FIELD]};
    if (only_if_asleep && status.state != 'S')
        return sample;
    scoped char *text = read_text(proc_path(thread, "task/%d/sched", thread));
    const char *ran = find_line(text, "se.exec_start"),
               *sleeps = find_line(text, "nr_voluntary_switches");
    if (ran && sleeps) {
        sample.last_ran = (int64_t)(strtod(ran + strspn(ran, " :"), NULL) * MILLISECOND);
        sample.sleeps = strtoull(sleeps + strspn(sleeps, " :"), NULL, 10);
    }
    return sample;
}

// Task clocks drift apart, so we briefly move to that CPU to read its own. Returns 0 if we may not.
static int64_t task_clock_of(int cpu)
{
    cpu_set_t before, there;
    CPU_ZERO(&there);
    CPU_SET(cpu, &there);
    if (sched_getaffinity(0, sizeof before, &before) || sched_setaffinity(0, sizeof there, &there))
        return 0;
    const int64_t now = take_sleep_sample(gettid(), false).last_ran;
    sched_setaffinity(0, sizeof before, &before);
    return now;
}

// How long the thread had slept in its call, or 0 if the kernel does not tell. This is never too
// long, since a task clock runs no faster than real time.
static int64_t time_asleep(const struct traced_thread *thread)
{
    const struct sleep_sample before = thread->sleep, now = take_sleep_sample(thread->id, false);
    // If it has woken, it may be in another call.
    if (!before.last_ran || now.sleeps != before.sleeps + 1)
        return 0;
    return max64(
        (now.cpu == before.cpu ? now.last_ran : task_clock_of(before.cpu)) - before.last_ran, 0);
}

// Returns the register that holds the call's timeout, or NULL if the kernel handles the timeout.
static unsigned long long *timeout_of(struct user_regs_struct *registers, bool *is_milliseconds)
{
    *is_milliseconds =
        registers->orig_rax == SYS_epoll_wait || registers->orig_rax == SYS_epoll_pwait;
    switch (registers->orig_rax) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
        return &registers->r10;
    case SYS_rt_sigtimedwait:
        return &registers->rdx;
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return &registers->r8;
    default:
        return NULL;
    }
}

// We leave this on the stack of a call with a timeout, at the far end of the red zone. The C
// library's wrappers do not use that space, and signal handlers skip it.
struct time_note {
    struct timespec left; // the call's argument points here
    int64_t deadline;     // for the next checkpoint, in case time_asleep returns 0 then
    uint64_t checksum;    // tells a note about this call from stale bytes
};

static uint64_t checksum_of(const struct traced_thread *thread, const struct time_note *note,
                            uint64_t argument)
{
    const uint64_t words[] = {thread->id, thread->registers.rip, note->deadline, argument};
    return digest_of(words, sizeof words).low;
}

static int64_t find_deadline(const struct tracee *tracee, struct traced_thread *thread)
{
    enum { LONGEST = INT32_MAX }; // seconds; a longer timeout counts as none
    bool is_milliseconds;
    const unsigned long long *argument = timeout_of(&thread->registers, &is_milliseconds);
    struct timespec limit = {-1, 0};
    if (argument && is_milliseconds)
        limit = (struct timespec){0, (int)*argument * MILLISECOND};
    else if (argument && *argument)
        read_at(tracee->memory, &limit, sizeof limit, *argument);
    if (limit.tv_sec < 0 || limit.tv_sec > LONGEST || limit.tv_nsec < 0)
        return 0;
    const int64_t asleep = time_asleep(thread), now = clock_now();
    struct time_note note = {0};
    read_at(tracee->memory, &note, sizeof note, thread->registers.rsp - RED_ZONE);
    const int64_t latest = now + limit.tv_sec * SECOND + limit.tv_nsec - asleep;
    const bool is_noted =
        note.checksum == checksum_of(thread, &note, *argument) && note.deadline > now;
    return is_noted ? min64(note.deadline, latest) : latest;
}

bool shorten_timeout(const struct tracee *tracee, struct traced_thread *thread)
{
    if (!thread->deadline)
        return false;
    bool is_milliseconds;
    unsigned long long *argument = timeout_of(&thread->registers, &is_milliseconds);
    const int64_t left = max64(thread->deadline - clock_now(), 0);
    const uint64_t place = thread->registers.rsp - RED_ZONE;
    const uint64_t shorter =
        is_milliseconds ? (uint64_t)(left + MILLISECOND - 1) / MILLISECOND : place;
    struct time_note note = {{left / SECOND, left % SECOND}, .deadline = thread->deadline};
    // A timeout that has not changed gets no checksum, since a later call would look the same.
    if (shorter != *argument || !is_milliseconds)
        note.checksum = checksum_of(thread, &note, shorter);
    if (write_at(tracee->memory, &note, sizeof note, place) || is_milliseconds)
        *argument = shorter;
    return true;
}

// Whether a short count can only mean that the call was interrupted, or is about to fail.
static bool transfers_all(const struct tracee *tracee, const struct user_regs_struct *registers)
{
    enum { MEMORY_DEVICES = 1 }; // such as /dev/zero and /dev/urandom
    const long call = (long)registers->orig_rax;
    if (call == SYS_getrandom)
        return true;
    struct stat file;
    const int fd = (int)registers->rdi;
    const bool blocks = !(descriptor_detail(tracee->pid, fd, "flags:", 8) & O_NONBLOCK);
    if (!blocks || stat(proc_path(tracee->pid, "fd/%d", fd), &file))
        return false;
    if (call == SYS_read || call == SYS_readv)
        return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES;
    if (call == SYS_sendto)
        return !(registers->r10 & MSG_DONTWAIT);
    return S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || S_ISCHR(file.st_mode);
}

// The rest of a transfer, as it will lie on the thread's stack.
struct remainder {
    struct transfer_frame frame;
    struct iovec pieces[IOV_MAX];
};

// Returns how many pieces are left.
static size_t skip_done(struct iovec *pieces, size_t count, uint64_t done)
{
    size_t first = 0;
    for (; first < count && done >= pieces[first].iov_len; first++)
        done -= pieces[first].iov_len;
    if (first < count)
        pieces[first] =
            (struct iovec){(char *)pieces[first].iov_base + done, pieces[first].iov_len - done};
    memmove(pieces, pieces + first, (count - first) * sizeof *pieces);
    return count - first;
}

// Makes the thread transfer the remaining bytes in the library's finish_transfer, as if it had been
// about to make the call there. A signal handler can still cut the transfer short, as it should.
static bool continue_transfer(const struct tracee *tracee, struct user_regs_struct *registers)
{
    static struct remainder rest;
    const long call = (long)registers->orig_rax;
    const bool is_vector = call == SYS_writev || call == SYS_readv;
    if (!is_vector && call != SYS_write && call != SYS_read && call != SYS_sendto &&
        call != SYS_getrandom)
        return false;
    unsigned long long *buffer = call == SYS_getrandom ? &registers->rdi : &registers->rsi;
    unsigned long long *length = call == SYS_getrandom ? &registers->rsi : &registers->rdx;
    size_t count = is_vector ? min64((int64_t)*length, IOV_MAX) : 1;
    rest.pieces[0] = (struct iovec){(void *)*buffer, *length};
    if (is_vector && read_at(tracee->memory, rest.pieces, count * sizeof *rest.pieces, *buffer) <
                         count * sizeof *rest.pieces)
        return false;
    count = skip_done(rest.pieces, count, registers->rax);
    if (count == 0 || !transfers_all(tracee, registers))
        return false;
    rest.frame = (struct transfer_frame){
        0, registers->rip, registers->rsp, {registers->rdi, registers->rsi, registers->rdx}};
    // If an earlier checkpoint has sent the thread to finish_transfer, keep that frame.
    if (registers->rip == tracee->finish_transfer + SYSCALL_SIZE)
        read_at(tracee->memory, &rest.frame, sizeof rest.frame, registers->rsp);
    rest.frame.done += registers->rax;
    const size_t size = sizeof rest.frame + (is_vector ? count * sizeof *rest.pieces : 0);
    const uint64_t stack = (rest.frame.stack - RED_ZONE - size) & -16;
    if (!write_at(tracee->memory, &rest, size, stack))
        return false;
    *buffer = is_vector ? stack + sizeof rest.frame : (uintptr_t)rest.pieces[0].iov_base;
    *length = is_vector ? count : rest.pieces[0].iov_len;
    registers->rsp = stack;
    registers->rip = tracee->finish_transfer + SYSCALL_SIZE;
    registers->rax = -ERESTARTNOHAND;
    return true;
}

bool hide_interruption(const struct tracee *tracee, struct traced_thread *thread)
{
    struct user_regs_struct *registers = &thread->registers;
    const long result = (long)registers->rax;
    if ((long)registers->orig_rax < 0)
        return false;
    if (result > 0)
        return tracee->finish_transfer && continue_transfer(tracee, registers);
    // close must not be repeated: it has closed the descriptor even when it fails with EINTR.
    if ((result != -EINTR && result != -ERESTARTNOHAND) || registers->orig_rax == SYS_close)
        return false;
    registers->rax = -ERESTARTNOHAND;
    thread->deadline = find_deadline(tracee, thread);
    shorten_timeout(tracee, thread);
    return true;
}

static bool is_address(const struct tracee *tracee, uint64_t address)
{
    char byte;
    return read_at(tracee->memory, &byte, 1, address) == 1;
}

// A call with a timeout that was interrupted and resumed shows only as restart_syscall. Just four
// calls are resumed that way, and their arguments tell them apart.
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

void start_call_anew(const struct tracee *tracee, struct user_regs_struct *registers)
{
    uint16_t instruction = 0;
    if ((long)registers->orig_rax >= 0 && (long)registers->rax == -ERESTART_RESTARTBLOCK)
        registers->rax = -ERESTARTNOHAND;
    if (registers->orig_rax == SYS_restart_syscall)
        registers->orig_rax = resumed_call(tracee, registers);
    // The thread may also have been stopped just before it entered restart_syscall.
    read_at(tracee->memory, &instruction, sizeof instruction, registers->rip);
    if (registers->rax == SYS_restart_syscall && instruction == SYSCALL_INSTRUCTION)
        registers->rax = resumed_call(tracee, registers);
}
