// The jobs whose memory this process has attached. Private to the transport.
//
// A job's *segment* is one sparse memfd that starts as all zeros. It holds a header, the mailboxes,
// and then allocated blocks. It is mapped in windows of SEGMENT_WINDOW bytes, each on first use.
#pragma once

#include "mailbox.h"

enum { SEGMENT_WINDOW = 32 << 20 };

// The mapped windows. A full table is replaced, and the old one kept, so readers need no lock.
struct window_table {
    size_t length;
    struct window_table *older;
    char *_Atomic windows[];
};

enum reach { REACH_UNKNOWN, REACH_YES, REACH_NO };

struct job {
    uint64_t id;
    struct job_label label;
    int first_process, size;
    int fd;
    bool is_remote;       // it is reached over the network, and `header` is a dummy
    _Atomic bool retired; // all its ranks have ended, and its memfd is closed
    int64_t holds;        // see job_hold; under the segment lock
    struct segment_header *header;
    struct window_table *_Atomic table;
    _Atomic uint8_t *reach; // for each rank: whether process_vm_readv works on it
    struct job *_Atomic next;
};

extern struct job own_job;

struct job *job_of_process(int process);
struct job *job_with_id(uint64_t id); // NULL if it is not attached

static inline size_t job_header_bytes(const struct job *job)
{
    return sizeof *job->header + (size_t)job->size * sizeof(struct mailbox);
}

// Whether Valgrind's Memcheck runs this process. It cannot see what other processes write here.
bool is_under_memcheck(void);

// Makes the segment at least this long.
bool job_extend(const struct job *job, uint64_t bytes);
// The address of an offset, mapping its window if need be; NULL when out of address space.
void *job_address(struct job *job, uint64_t offset);
// Hold another job while keeping an address in its windows. The windows of a retired job are
// unmapped when the last hold is released. For this process's own job these do nothing.
void job_hold(struct job *job);
void job_release(struct job *job);
// Releases the job whose windows hold the address.
void job_release_at(const void *address);
struct shm_block job_allocate(struct job *job, size_t bytes);
