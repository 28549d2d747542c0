// The requests that a recorder serves. They come from saves, restores, ranks and other nodes'
// recorders. All of these run the same release, so this is not a stored format.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

// For `from`: the job will append, or change no bytes at all.
#define AT_THE_END INT64_MAX

enum request_kind {
    // These announce a change, which must not be made until the reply has come.
    REQUEST_WRITE,  // `path` is created, or its attributes or its bytes from `from` on change
    REQUEST_REMOVE, // `path` is removed
    REQUEST_RENAME, // `path` is renamed to `other`
    REQUEST_LINK,   // `path` gets the hard link `other`
    REQUEST_GAP,    // a change will be impossible to undo; `other` says why

    // The value of the reply says yes or no.
    REQUEST_SHARES,    // whether `path` is the same folder here as on the sender's host
    REQUEST_IS_ENDING, // whether the job is ending

    // These are for the journal of `lineage` in the checkpoint directory `path`.
    REQUEST_BEGIN,  // begin a segment, whose number is the value of the reply
    REQUEST_CANCEL, // the checkpoint that began the segment has failed
    // Passes the standard input to the recorder. The reply carries the pipe to read instead, unless
    // the input is that pipe. If `from` is not 0, the log is replayed from that segment.
    REQUEST_INPUT,

    REQUEST_SYNC,   // all that has been recorded must reach the disk
    REQUEST_RESUME, // all open files have been announced, and the job is about to go on
    REQUEST_LISTEN, // carries the listener of the filter that the process `from` has installed
};

enum request_flag {
    CHANGE_IS_OPEN = 1,     // the file is open for writing as a segment begins; the job is stopped
    CHANGE_IS_MAPPED = 2,   // it is written through a mapping
    CHANGE_IS_UNSEEN = 4,   // the descriptors of this node may not show whether it is still open
    CHANGE_IS_ROLLBACK = 8, // a rollback on this node, which makes the change after a REQUEST_SYNC
    CHANGE_HAS_PEERS = 16,  // the job has other nodes, which may have changed the folder
    CHANGE_IS_REMOTE = 32,  // another node's recorder has forwarded the request
    CHANGE_CREATES = 64,    // the name is free, even if a symbolic link above it leads to a file
    BEGIN_AT_RESTART = 128,
    SHARES_BY_NETWORK = 256, // the sender has the folder on a network file system
};

struct request {
    uint32_t kind, flags;
    int64_t from;
    uint64_t device, inode; // on the sender's host; 0 for a file that is known only by its path
    uint64_t lineage;
    char path[PATH_MAX], other[PATH_MAX];
};

struct reply {
    int32_t error; // an errno
    // For REQUEST_WRITE, the bytes from here on may change with no further request.
    int64_t value;
    uint64_t copy; // the number of the copy that was made in the newest segment, or 0
    int64_t began; // for REQUEST_BEGIN, as in the segment's header
};

// Names a recorder's socket. `lineage` is the job's id across restarts, and `part` the node's.
uint64_t recorder_name(uint64_t lineage, int part);

// Sends a request, with the descriptor `attached` unless that is -1, and waits for the reply. Its
// error is EPIPE if the recorder has gone. `returned`, unless NULL, gets its descriptor or -1.
struct reply request_send(int socket, const struct request *request, int attached, int *returned);

// A save or a restore has one connection, to its node's recorder. It is -1 if there is none.
extern int recorder_socket;
// Sends a request about `path` on that connection.
struct reply recorder_ask(struct request request, const char *path);
