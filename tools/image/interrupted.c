// Hides from a program that its system calls were interrupted.
#include "interrupted.h"

#include "common/anchor.h"
#include "common/clock.h"
#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SYSCALL_SIZE = 2 };

static struct sleep_sample read_schedule(pid_t thread, bool only_if_asleep)
{
    enum { STATE_FIELD = 3, CPU_FIELD = 39 }; // numbered as in proc(5)
    struct sleep_sample sample = {0};
    char *status = read_text(proc_path(thread, "task/%d/stat", thread)),
         *rest = strrchr(status, ')');
    bool is_asleep = false;
    for (int field = STATE_FIELD - 1; rest && field <= CPU_FIELD; field++) {
        const char *word = strsep(&rest, " ");
        is_asleep |= field == STATE_FIELD && *word == 'S';
        sample.cpu = (int)strtol(word, NULL, 10);
    }
    free(status);
    if (only_if_asleep && !is_asleep)
        return sample;
    char *text = read_text(proc_path(thread, "task/%d/sched", thread));
    const char *ran = find_line(text, "se.exec_start"),
               *sleeps = find_line(text, "nr_voluntary_switches");
    if (ran && sleeps) {
        sample.last_ran = (int64_t)(strtod(ran + strspn(ran, " :"), NULL) * MILLISECOND);
        sample.sleeps = strtoull(sleeps + strspn(sleeps, " :"), NULL, 10);
    }
    free(text);
    return sample;
}

struct sleep_sample sample_sleep(pid_t thread)
{
    return read_schedule(thread, true);
}

// The processors' task clocks drift apart, so we go and look at that one. 0 if we may not.
static int64_t task_clock_of(int cpu)
{
    cpu_set_t before, there;
    CPU_ZERO(&there);
    CPU_SET(cpu, &there);
    if (sched_getaffinity(0, sizeof before, &before) || sched_setaffinity(0, sizeof there, &there))
        return 0;
    const int64_t now = read_schedule(gettid(), false).last_ran;
    sched_setaffinity(0, sizeof before, &before);
    return now;
}

// Never too long: a task clock runs no faster than real time. 0 if the kernel does not tell.
static int64_t time_asleep(const struct held_thread *thread)
{
    const struct sleep_sample before = thread->sleep, now = read_schedule(thread->id, false);
    if (!before.last_ran || now.sleeps != before.sleeps + 1) // else it may be in another call
        return 0;
    return max64(
        (now.cpu == before.cpu ? now.last_ran : task_clock_of(before.cpu)) - before.last_ran, 0);
}

// The argument that holds a call's time limit, or NULL if the kernel looks after that.
static unsigned long long *time_limit_of(struct user_regs_struct *registers, bool *is_milliseconds)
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

// What we leave on the stack of such a call, at the far end of the red zone. The C library's
// wrappers do not use that, and a signal handler spares it.
struct time_note {
    struct timespec left; // the call's argument points here
    int64_t deadline;     // for the next checkpoint, on a kernel that does not tell time_asleep
    uint64_t seal;
};

static uint64_t seal_of(const struct held_thread *thread, const struct time_note *note,
                        uint64_t argument)
{
    const uint64_t words[] = {thread->id, thread->registers.rip, note->deadline, argument};
    return digest_of(words, sizeof words).low;
}

static int64_t find_deadline(const struct tracee *tracee, struct held_thread *thread)
{
    enum { LONGEST = INT32_MAX }; // seconds; any longer limit is as good as none
    bool is_milliseconds;
    const unsigned long long *argument = time_limit_of(&thread->registers, &is_milliseconds);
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
    const bool is_noted = note.seal == seal_of(thread, &note, *argument) && note.deadline > now;
    return is_noted ? min64(note.deadline, latest) : latest;
}

bool shorten_time_limit(const struct tracee *tracee, struct held_thread *thread)
{
    if (!thread->deadline)
        return false;
    bool is_milliseconds;
    unsigned long long *argument = time_limit_of(&thread->registers, &is_milliseconds);
    const int64_t left = max64(thread->deadline - clock_now(), 0);
    const uint64_t place = thread->registers.rsp - RED_ZONE;
    const uint64_t shorter =
        is_milliseconds ? (uint64_t)(left + MILLISECOND - 1) / MILLISECOND : place;
    struct time_note note = {{left / SECOND, left % SECOND}, .deadline = thread->deadline};
    // A new call would have the same argument as this one, if that has not become any shorter.
    if (shorter != *argument || !is_milliseconds)
        note.seal = seal_of(thread, &note, shorter);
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
    char *details = read_text(proc_path(tracee->pid, "fdinfo/%d", (int)registers->rdi));
    const bool blocks = !(number_after(details, "flags:", 8) & O_NONBLOCK);
    free(details);
    if (!blocks || stat(proc_path(tracee->pid, "fd/%d", (int)registers->rdi), &file))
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

// Sends the thread through the library's finish_transfer, as if it had been about to make the call
// from there. A signal that it handles meanwhile then cuts the transfer short, as it should.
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
    if (registers->rip == tracee->finish_transfer + SYSCALL_SIZE) // it is there already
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

bool hide_interruption(const struct tracee *tracee, struct held_thread *thread)
{
    struct user_regs_struct *registers = &thread->registers;
    const long result = (long)registers->rax;
    if ((long)registers->orig_rax < 0)
        return false;
    if (result > 0)
        return tracee->finish_transfer && continue_transfer(tracee, registers);
    // A call of close has done its work by the time that it fails.
    if ((result != -EINTR && result != -ERESTARTNOHAND) || registers->orig_rax == SYS_close)
        return false;
    registers->rax = -ERESTARTNOHAND;
    thread->deadline = find_deadline(tracee, thread);
    shorten_time_limit(tracee, thread);
    return true;
}
