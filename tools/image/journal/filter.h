// The seccomp filter that shows the recorder each system call that may change a file.
//
// It leaves out write, which would be too slow. That call changes nothing below a descriptor's
// position, so it is enough to see the open, and whatever may move the position back.
#pragma once

#include <linux/filter.h>
#include <stdint.h>

// A large file that is opened for writing at its start may yet be only read, or appended to, as by
// Fortran. It gets one of these descriptors, for which the filter does show write.
enum { FIRST_WATCHED_FD = 960, WATCHED_FDS = 64 };

static inline int is_watched_fd(int64_t fd)
{
    return fd >= FIRST_WATCHED_FD && fd < FIRST_WATCHED_FD + WATCHED_FDS;
}

// Under the filter, unlinkat with this for a descriptor returns the name of the recorder's socket.
enum { FILTER_PROBE = -0x4c756369 };

// Calls that are newer than some systems' headers.
enum { CALL_FCHMODAT2 = 452 };

enum { LONGEST_FILTER = 512 };

// Returns the number of instructions.
unsigned short filter_write(struct sock_filter program[LONGEST_FILTER]);

// A way to make the two system calls that install it, here or in another process. Both return
// -errno if they fail.
struct filter_installer {
    long (*seccomp)(void *context, unsigned flags);
    long (*forgo_privileges)(void *context);
    void *context;
};

// Returns the listener's descriptor, or -errno. The filter covers all threads and all descendants.
long filter_install(const struct filter_installer *installer);

// The name of the recorder whose filter this process is under, or 0.
uint64_t filter_recorder_here(void);
// Tries it in a child process. Returns an errno.
int filter_try(void);
// Puts this process under the filter of that recorder. It does not allocate. Returns an errno.
int filter_install_here(uint64_t recorder);
