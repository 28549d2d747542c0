// The shared-memory transport, as the layers above see it.
//
// A process is known by a small local number. Those of our own job have their world ranks; each
// job that is attached later gets the next block of numbers.
#pragma once

#include "common/compiler.h"

// Names a process to any other.
struct process_id {
    uint64_t job;
    int64_t rank;
};

// Names a block of shared memory to any process that has attached its job. Offset 0 is no block.
struct shm_block {
    uint64_t job;
    uint64_t offset;
};

// Attaches our own job. Needs boot_start.
void shm_start(void);
// In a restarted process, whose memory is as it was and whose id is not. It takes no lock.
void shm_restarted(void);

// What a process must know of a job, to find the way to it.
struct job_label {
    uint64_t id;
    uint64_t universe; // see boot.h
    int32_t size;
    uint16_t is_networked, is_on_one_node;
};

// Attaches another job through its memfd, which is duplicated; with -1, its processes are far.
// Known jobs are left as they are. Jobs that have ended meanwhile are let go of.
void shm_attach_job(struct job_label label, int fd);
// For passing an attached job on to others. The descriptor stays ours.
struct job_label shm_job_label(uint64_t job);
int shm_job_descriptor(uint64_t job);

int process_count(void);
int living_process_count(void); // leaves out those that have ended, or are on other hosts
// Whether we share memory with it. If not, its mailbox here is a blank.
bool process_is_near(int process);
struct process_id process_id_of(int process);
int process_from_id(struct process_id id); // -1 if its job is not attached

// A zeroed block, aligned to its size up to a page; offset 0 when there is no room. Its pages take
// memory only once touched, or reserved.
struct shm_block shm_allocate(size_t bytes);
bool shm_reserve(struct shm_block block, size_t bytes);
// Any one process may free a block, once nobody uses it.
void shm_free(struct shm_block block, size_t bytes);

// NULL when out of address space. Mapping a small block is a table look-up.
void *shm_map(struct shm_block block, size_t bytes);
void shm_unmap(void *memory, size_t bytes);

// Call it after storing something that the process may be waiting for. If it is awake, this is one
// load.
void shm_wake(int process);

// Copy to and from another process's private memory, with no help from it.
// False if the system refuses; then use messages.
bool shm_read(int process, void *local, uintptr_t remote, size_t bytes);
bool shm_write(int process, const void *local, uintptr_t remote, size_t bytes);
