// Stops a process with ptrace, and makes system calls in it. If we exit while it is attached, the
// kernel kills it, since its registers may still hold our values.
#pragma once

#include "image/store/manifest.h"

#include <sys/syscall.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <sys/user.h>

enum { RED_ZONE = 128, SYSCALL_INSTRUCTION = 0x050f };

// The kernel's internal results for a system call that will be restarted, which a tracer can see.
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

// The scheduler's statistics for a thread.
struct sleep_sample {
    int cpu;
    int64_t last_ran; // by that CPU's task clock; 0 unless the thread was asleep
    uint64_t sleeps;  // how often it has gone to sleep
};

struct traced_thread {
    pid_t id;
    bool stopped;
    bool is_controlled;        // it has run our system calls, so its state must be put back
    struct sleep_sample sleep; // from just before it was told to stop
    int64_t deadline;          // of its interrupted call, if the kernel would forget that; else 0
    // The state with which it will continue.
    struct user_regs_struct registers;
    uint64_t blocked_signals;
};

struct tracee {
    pid_t pid;
    char name[64];                          // for messages
    int memory;                             // its /proc/PID/mem
    uint64_t syscall_at;                    // the address of a system call instruction
    uint64_t workspace;                     // see tracee_workspace; 0 while unmapped
    uint64_t finish_transfer;               // its address in the library (anchor.h), or 0
    TABLE_OF(struct traced_thread) threads; // the main thread first; empty unless we are attached
};

// These return false if the process has ended, and call give_up on any other failure.
bool tracee_open(struct tracee *tracee, pid_t pid, const char *name);
// Asks all threads to stop, without waiting. It calls give_up only with `must_succeed`.
bool tracee_interrupt(struct tracee *tracee, bool must_succeed);
bool tracee_stop(struct tracee *tracee);
void tracee_detach(struct tracee *tracee);
void tracee_kill(struct tracee *tracee);

// These also work while the process runs, and ignore page protections.
void tracee_read(const struct tracee *tracee, void *buffer, size_t bytes, uint64_t address);
void tracee_write(const struct tracee *tracee, const void *buffer, size_t bytes, uint64_t address);

// Makes a system call in one thread. On failure tracee_try returns -errno and tracee_must gives up.
#define tracee_try(tracee, thread, call, ...) \
    tracee_syscall(tracee, thread, SYS_##call, (const uint64_t[6]){__VA_ARGS__})
#define tracee_must(tracee, thread, call, ...) \
    tracee_check(tracee, #call, tracee_try(tracee, thread, call, __VA_ARGS__))
long tracee_syscall(struct tracee *tracee, size_t thread, long number, const uint64_t arguments[6]);
long tracee_check(const struct tracee *tracee, const char *call, long result);

// The workspace is a temporary mapping in the process, for the arguments of system calls. It is
// mapped on first use, and must be unmapped before the process continues.
enum { WORKSPACE = 256 << 10 };
uint64_t tracee_workspace(struct tracee *tracee);
void tracee_unmap_workspace(struct tracee *tracee);
// Copies an argument to the workspace, over the previous one. Returns its address.
uint64_t tracee_put(struct tracee *tracee, const void *bytes, size_t size);
uint64_t tracee_put_text(struct tracee *tracee, const char *text);

// Calls a function in the process, on a stack whose top is `stack`. It must return SYS_getpid.
void tracee_run(struct tracee *tracee, size_t thread, uint64_t function, uint64_t argument,
                uint64_t stack);

// Both start to track a thread or process that clone has created with CLONE_PTRACE.
void tracee_add_thread(struct tracee *tracee, pid_t id);
void tracee_adopt_child(const struct tracee *parent, struct tracee *child, pid_t pid);
// Reopens the process's memory, which is needed after execve.
void tracee_reopen(struct tracee *tracee);

// Both copy all registers but the general ones (XSAVE). The result is valid until the next call.
struct iovec tracee_get_vectors(const struct tracee *tracee, size_t thread);
void tracee_set_vectors(const struct tracee *tracee, size_t thread, const void *state, size_t size);
