// An open file, as the parts of this layer share it.
#pragma once

#include "core/request.h"
#include "io/disk.h"
#include "io/hints.h"
#include "io/view.h"
#include "transport/shm/shm.h"

struct file {
    struct object object;
    struct comm *comm; // its own duplicate
    struct errhandler *errhandler;
    int amode;
    bool atomic;
    struct range_locks *range_locks; // NULL where the system's locks serve
    struct disk disk;
    char *doomed_path; // what MPI_MODE_DELETE_ON_CLOSE removes, wherever we then are
    struct file_hints hints;
    struct view view;

    // Both pointers count elementary types.
    _Atomic int64_t pointer;
    // The shared pointer and its block. If the ranks span hosts, only rank 0 has them.
    _Atomic int64_t *shared_word;
    struct shm_block shared_block;
    struct pointer_keeper *pointer_keeper;

    // Collective accesses run one at a time, in the order of their calls. Only the first in the
    // queue is a task, so those behind it cost nothing while they wait.
    struct list collectives;
    struct lock collectives_lock;
    uint64_t collectives_begun;
    _Atomic uint64_t collectives_ended;
    struct request *split; // the split collective that has begun,
    int split_manner;      // and which it is
};

extern struct object_class file_class;

// Whose handler takes the errors of a file: its own, or given NULL that of MPI_FILE_NULL.
struct object *file_subject(struct file *file);

// Each is an error unless the access mode allows it.
int file_check_writable(const struct file *file);
int file_check_seekable(const struct file *file);
