// The object behind an MPI_File.
#pragma once

#include "core/request.h"
#include "io/disk.h"
#include "io/hints.h"
#include "io/view.h"
#include "transport/shm/shm.h"

struct file {
    struct object object;
    struct comm *comm; // a private duplicate of the communicator that opened it
    struct errhandler *errhandler;
    int amode;
    bool atomic;
    struct range_locks *range_locks; // NULL unless atomic mode cannot use fcntl locks
    struct disk disk;
    char *delete_on_close_path; // absolute, since the working directory may change
    struct file_hints hints;
    struct view view;

    // Both file pointers count etypes.
    _Atomic int64_t pointer;
    // The shared pointer, in shared memory. If the ranks span hosts, only rank 0 has it.
    _Atomic int64_t *shared_word;
    struct shm_block shared_block;
    struct am_endpoint *pointer_endpoint; // rank 0's, if the ranks span hosts
    int64_t pointer_reply;                // the buffer for that endpoint's replies

    // Collective accesses run one at a time, in the order of their calls. Only the first in the
    // queue is an active task, so the others cost nothing while they wait.
    struct list collectives;
    struct lock collectives_lock;
    uint64_t collectives_begun;
    _Atomic uint64_t collectives_ended;
    struct file_worker
        *_Atomic worker;       // for nonblocking independent accesses; NULL before the first
    const char *logged_method; // of the last collective access, for the debug log
    struct request *split;     // the split collective access in progress, or NULL
    int split_flags;           // its flags, which the _end call must match
};

extern struct object_class file_class;

// The object whose error handler applies: the file, or for NULL one that stands for MPI_FILE_NULL.
struct object *file_subject(struct file *file);

int file_get_size(struct file *file, int64_t *size);

// Each returns an error if the file's access mode forbids the operation.
int file_check_writable(const struct file *file);
int file_check_seekable(const struct file *file);
