// A job's timeline, and the formats that it is written in.
#pragma once

#include "lucid/recording/recording.h"

// The file's extension chooses the format. On failure, warns and returns false.
bool trace_write(const struct recording *recording, const char *path);

enum { TRACE_FORMAT = 1 };

struct trace {
    const struct recording *recording;
    struct message_end *ends; // sorted
    size_t end_count;
    long long events_lost, unpaired;
    int64_t *delays; // to add to each node's times, or NULL
};

// One thing that a thread did. Times are nanoseconds from the job's start, and never decrease.
struct step {
    enum trace_kind kind;
    int node; // where the thread ran
    int64_t time;
    const struct site *site; // of the call that it enters or leaves
    int64_t nanoseconds;     // spent waiting: in the call that it leaves, or for `lock`
    const char *lock;
    // The rest describes a message, whose other end is in the trace too.
    size_t message;
    int peer, tag;
    int64_t bytes;
    const struct comm_record *comm;
};

// Emits each step of the thread, in order. Calls nest, and each TRACE_ENTER has its TRACE_LEAVE.
void trace_replay(const struct trace *trace, const struct thread_record *thread,
                  void (*emit)(void *writer, const struct step *step), void *writer);

// clock_order.c: returns the delay for each node, or NULL if no delays put all messages in order.
int64_t *trace_order_nodes(const struct trace *trace);

bool write_perfetto(const struct trace *trace, const char *path);
bool write_otf2(const struct trace *trace, const char *path);
