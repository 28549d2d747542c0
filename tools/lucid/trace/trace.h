// A job's timeline, and the formats that it is written in.
#pragma once

#include "lucid/recording/recording.h"

// The name's ending chooses the format. Returns false after a warning.
bool trace_write(const struct recording *recording, const char *path);

enum { TRACE_FORMAT = 1 };

struct trace {
    const struct recording *recording;
    struct message_end *ends; // sorted
    size_t end_count;
    long long events_lost, unpaired;
    int64_t *delays; // to add to each node's times, or NULL
};

// One thing that a thread did. Times are nanoseconds from the job's start, and never fall.
struct step {
    enum trace_kind kind;
    int64_t time;
    const struct site *site; // of the call that it enters or leaves
    int64_t nanoseconds;     // waited, in the call that it leaves or for a lock until `time`
    const char *lock;
    // Of a message. Its other end is in the trace too.
    size_t message;
    int peer, tag;
    int64_t bytes;
    const struct comm_record *comm;
};

// Tells all that the thread did, in order. Calls nest, and each that is entered is left.
void trace_replay(const struct trace *trace, const struct thread_record *thread,
                  void (*emit)(void *writer, const struct step *step), void *writer);

// trace_order.c: the delays, or NULL if none will do.
int64_t *trace_order_nodes(const struct trace *trace);

bool write_perfetto(const struct trace *trace, const char *path);
bool write_otf2(const struct trace *trace, const char *path);
