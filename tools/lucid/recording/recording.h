// Reads what a job has recorded in its shared memory, in the layout of common/inspect/journal.h.
#pragma once

#include "common/inspect/journal.h"
#include "lucid/document.h"
#include "lucid/job/nodes.h"

// One thread's journal, with its records by number.
struct thread_record {
    int rank;
    int number; // within the rank, from 0 in order of first call
    const struct journal *journal;
    const struct site **sites;
    const struct comm_record **comms;
    uint32_t site_count, comm_count;
};

struct rank_location {
    int node;
    const char *host; // NULL if the job has only one node
};

struct recording {
    const char *memory;
    size_t bytes;
    int ranks;
    const struct rank_record **rank_records; // NULL for a rank that has recorded nothing
    const struct rank_record *first;         // the one that began first
    struct rank_location *locations;         // of each rank
    int node_count;                          // the nodes that have recorded anything
    struct thread_record *threads;           // in order of rank
    size_t thread_count;
    double seconds_per_tick;
    int64_t begun, now;
    int64_t now_monotonic; // only for one node: `now` on CLOCK_MONOTONIC, in nanoseconds
};

// These end the command if there is nothing to read.
struct recording recording_open(const struct running_job *job);
struct recording recording_of_node(const struct running_job *job);
// To build one: create it from a mapping, which it then owns, fill in rank_records, and index it.
struct recording recording_create(const char *memory, size_t bytes, int ranks);
void recording_index(struct recording *recording);

// packing.c: writes this node's recording for recording_unpack, or nothing if there is none.
void recording_pack(FILE *out, const struct running_job *job);
// Joins the packed recordings of all nodes, and takes ownership of the parts. The ticks of the
// result are nanoseconds on one host's clock.
struct recording recording_unpack(struct parts parts);

void recording_close(struct recording *recording);

// Returns NULL for offset 0, or out of bounds: the program may have corrupted the memory.
const void *recording_at(const struct recording *recording, uint64_t offset, size_t bytes);

// The same for a chunk, whose contents are checked too.
const struct chunk *chunk_at(const struct recording *recording, uint64_t offset);

#define for_each_thread(thread, recording)                          \
    for (const struct thread_record *thread = (recording)->threads; \
         thread < (recording)->threads + (recording)->thread_count; thread++)

// An iterator over a chain of chunks. To start it, set only `next`.
struct walk {
    uint64_t next;
    const char *place, *end;
};

static inline bool is_message(const struct trace_event *event)
{
    return event->kind == TRACE_SEND || event->kind == TRACE_RECEIVE;
}

// These return NULL at the end.
const void *next_record(const struct recording *recording, struct walk *walk,
                        enum record_kind kind);
const struct trace_event *next_event(const struct recording *recording, struct walk *walk);

// A rank that did not finish counts as having run until now.
int64_t end_of_rank(const struct recording *recording, int rank);

// Returns NULL if the site's rank is not in this recording.
const struct site *site_with_id(const struct recording *recording, uint64_t id);

struct capacity {
    int ranks, cpus;
};

// Summed over all nodes, or over those that have more ranks than processors.
struct capacity capacity_of(const struct recording *recording, bool only_crowded);

// Returns an object with "call" and "place".
json_t *describe_site(const struct site *site);

const char *lock_class_name(uint32_t class);
