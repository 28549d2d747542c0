// Holds a process still with ptrace, and makes system calls in its name.
// If this process dies while it holds another, so does that one: its registers may be ours.
#pragma once

#include "manifest.h"

#include <sys/types.h>
#include <sys/user.h>

enum { RED_ZONE = 128, SYSCALL_INSTRUCTION = 0x050f, LARGEST_VECTOR_STATE = 64 << 10 };

// What a system call that is to be made again has for a result, while its thread is stopped.
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

// The scheduler's account of a thread.
struct sleep_sample {
    int cpu;
    int64_t last_ran; // by that processor's task clock; 0 unless the thread was asleep
    uint64_t sleeps;
};

struct held_thread {
    pid_t id;
    bool stopped;
    bool borrowed;             // it has made calls for us
    struct sleep_sample sleep; // from just before it was told to stop
    int64_t deadline;          // of the call that it was in, if that would forget it; else 0
    // What it will go on with.
    struct user_regs_struct registers;
    uint64_t blocked_signals;
};

struct tracee {
    pid_t pid;
    char name[64];                        // for messages
    int memory;                           // its /proc/PID/mem
    uint64_t syscall_at;                  // the address of a system call instruction
    uint64_t finish_transfer;             // as in the anchor, or 0
    TABLE_OF(struct held_thread) threads; // the main one first; none unless it is held
};

// Those that return bool are false if the process has ended. On any other trouble all give up.
bool tracee_open(struct tracee *tracee, pid_t pid, const char *name);
// Tells all threads to stop, and does not wait. Unless it `insists`, it never gives up.
bool tracee_interrupt(struct tracee *tracee, bool insists);
bool tracee_hold(struct tracee *tracee);
void tracee_release(struct tracee *tracee);
void tracee_kill(struct tracee *tracee);

// These need no hold, and pay no heed to the protection of pages.
void tracee_read(const struct tracee *tracee, void *buffer, size_t bytes, uint64_t address);
void tracee_write(const struct tracee *tracee, const void *buffer, size_t bytes, uint64_t address);

// A system call in one of the threads. It returns -errno on failure, where `must` gives up.
#define tracee_try(tracee, thread, call, ...) \
    tracee_syscall(tracee, thread, SYS_##call, (const uint64_t[6]){__VA_ARGS__})
#define tracee_must(tracee, thread, call, ...) \
    tracee_check(tracee, #call, tracee_try(tracee, thread, call, __VA_ARGS__))
long tracee_syscall(struct tracee *tracee, size_t thread, long number, const uint64_t arguments[6]);
long tracee_check(const struct tracee *tracee, const char *call, long result);

// Runs a function of the process, which returns SYS_getpid, on a stack that ends at `stack`.
void tracee_run(struct tracee *tracee, size_t thread, uint64_t function, uint64_t argument,
                uint64_t stack);

// Takes in a held thread, or process, that a call of clone with CLONE_PTRACE has made.
void tracee_add_thread(struct tracee *tracee, pid_t id);
void tracee_adopt_child(const struct tracee *parent, struct tracee *child, pid_t pid);
// After a call of execve.
void tracee_reopen(struct tracee *tracee);

// Reads or writes all registers but the general ones. The first returns their size.
size_t tracee_get_vectors(const struct tracee *tracee, size_t thread, void *state, size_t room);
void tracee_set_vectors(const struct tracee *tracee, size_t thread, const void *state, size_t size);
