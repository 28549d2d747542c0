// The file journal on disk. docs/internals/checkpoints.md gives an overview.
// Any change here needs a new JOURNAL_VERSION, and a reader for the old one.
//
// The journal records how each file was before the job first changed it. Each checkpoint and each
// restart begins a new segment. A path's state at a checkpoint is in the path's first record from
// that checkpoint's segment on. A path with no such record has not been changed.
#pragma once

#include <stdint.h>

#define JOURNAL_MAGIC "Lucid's journal."

// A segment is a folder. Beside these two files it holds copies and hard links, named by number.
#define RECORDS_FILE "records"
#define INPUT_FILE "input"

enum { JOURNAL_VERSION = 1 };

struct file_state {
    uint32_t mode; // 0 if nothing has that name
    uint32_t links;
    uint64_t identity; // a hash of the inode's number and time of birth
    int64_t size;
    int64_t modified, changed; // mtime and ctime, in nanoseconds
};

struct journal_segment_header {
    char magic[sizeof JOURNAL_MAGIC - 1];
    uint64_t version;
    uint64_t length; // of the header and the records; 0 until the segment is closed
    uint32_t has_successor;
    uint32_t begins_with_restart;
    uint64_t boot, mount; // while these are the same, unsynced writes have not been lost
    uint64_t network;     // the network namespace of the recorder's socket
    int64_t began;        // in nanoseconds since 1970, like all times here
};

enum record_kind {
    RECORD_HOME,  // the checkpoint directory, which shows later whether it was moved
    RECORD_OTHER, // another directory with checkpoints of this job, and so with a journal
    RECORD_NAME,  // the state of a path before the job's first change; a link's target is the text
    // The bytes from `start` to `end` are in the file `stored`, or in the record if that is 0.
    RECORD_COPY,
    RECORD_DETACH, // the file may lose this name; `stored`, unless it is 0, is a hard link to it
    RECORD_GAP,    // a change went unrecorded; the text says why
    // Until the time `end`, the records of new names below this folder are not synced one by one.
    RECORD_LEASE,
};

// How the job left a path. It is rewritten in place, and valid only if its checksum is right.
struct final_state {
    struct file_state state;
    uint64_t checksum;
};

// A path and a text follow, each with its NUL. Then come any bytes of a copy, and from one to eight
// zeros, up to a multiple of 8 bytes.
struct journal_record {
    struct final_state final; // of a RECORD_NAME
    uint64_t checksum;        // of all that follows it
    uint32_t kind, size;      // `size` includes all that follows the struct
    int64_t time;
    struct file_state state;
    int64_t start, end;
    uint64_t stored;
    uint64_t was_open; // for writing, when the segment began
};

// The bytes that follow it are those of a piped standard input, from the offset `start` on.
// Offsets count from the job's first checkpoint.
struct input_header {
    uint64_t start;
    uint32_t has_ended;
    uint32_t is_from_launcher; // rather than a pipe that a wrapper made
};
