// The seccomp filter that reports to the recorder each system call that may change a file.
//
// It leaves out write, which would be too slow. A write changes nothing below the descriptor's
// position, so it is enough to see the open and each call that may move the position back.
#pragma once

#include <linux/filter.h>
#include <stdint.h>
#include <sys/types.h>

// A large file that is opened for writing at offset 0 may then only be read or appended to, as in
// Fortran. To avoid a copy it gets a watched descriptor, for which the filter does report write.
enum { FIRST_WATCHED_FD = 960, WATCHED_FDS = 64 };

static inline int is_watched_fd(int64_t fd)
{
    return fd >= FIRST_WATCHED_FD && fd < FIRST_WATCHED_FD + WATCHED_FDS;
}

// Under the filter, unlinkat on this invalid descriptor returns the recorder's socket name.
enum { FILTER_PROBE = -0x4c756369 };

// Calls that are newer than some systems' headers.
enum { CALL_FCHMODAT2 = 452 };

enum { LONGEST_FILTER = 512 };

// Builds the filter in `program`, and returns the number of instructions.
unsigned short filter_build(struct sock_filter program[LONGEST_FILTER]);

// Makes a system call, in this process or in a tracee. Returns -errno on failure.
typedef long syscall_function(void *context, long number, const uint64_t arguments[6]);

// `program` is the address of a sock_fprog in the process that makes the calls. Returns the
// listener's descriptor, or -errno. The filter covers all threads and all descendants.
long filter_install(syscall_function *call, void *context, uint64_t program);

// Returns the socket name of the recorder whose filter this process has, or 0.
uint64_t filter_recorder_here(void);
// Tests in a child process whether the filter can be installed. Returns an errno.
int filter_try(void);
// Installs that recorder's filter in this process. It does not allocate. Returns an errno.
int filter_install_here(uint64_t recorder);

// Announces to the journal what each filtered call is about to change, and then lets it proceed.
// Returns once no process has the filter. `first` installed it, and `recorder` names our socket.
void calls_serve(int listener, pid_t first, uint64_t recorder);
