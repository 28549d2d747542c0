// Writes one node's journal in one checkpoint directory: before the job changes a file, it keeps
// what the change would destroy. The caller serializes all calls.
#pragma once

#include "request.h"
#include "segment.h"
#include "state.h"

#include <sys/queue.h>

// A descriptor that is open for writing.
struct writer {
    uint64_t device, inode;
    pid_t pid; // 0 for none
    int fd;
};

// A path that has its RECORD_NAME in the current segment.
struct name {
    const char *path;
    uint64_t record;
    bool is_new;      // nothing had that name when the segment began
    bool is_original; // it still leads to the regular file that the record describes
    // Until the job is seen to be done with the path, it is active and has no final state.
    bool is_active;
    bool was_touched;     // since the last sweep
    bool is_unseen;       // no sweep could tell, so it stays active
    bool is_rolled_back;  // a rollback is changing it
    struct writer writer; // as the last sweep found it
    struct file_state final;
};

struct lease {
    char *folder;
    int64_t end;
};

// What is known of one segment.
struct journal_tables {
    void *names, *inodes; // trees of tsearch
};

struct journal {
    char home[PATH_MAX]; // the checkpoint directory, as it was when the segment began
    int directory;
    uint64_t lineage;
    struct segment segment;
    struct journal_tables current, earlier;
    int earlier_folder;
    TABLE_OF(struct name *) active;
    TABLE_OF(uint64_t) unneeded; // copies that only the segment's own checkpoint needs
    struct lease leases[8];
    int64_t burst_began; // when it last began to count new names
    int burst;
    uint64_t swept_length; // of the records, when they were last synced in the background
    bool must_sync;        // the pending records have to be on disk before the change is made
    bool has_unsynced_copies, has_gap;
    LIST_ENTRY(journal) link;
};

// NULL, with errno set, if the first segment cannot be made.
struct journal *journal_open(const char *home, uint64_t lineage, int part, bool restarts);
// Returns an errno, and then the current segment goes on.
int journal_next_segment(struct journal *journal, int part);
// With `has_ended`, the job can change nothing more, so each path has its final state.
void journal_close(struct journal *journal, bool has_ended);
// Frees the room of the copies that were made for a checkpoint that has failed.
void journal_drop_copies(struct journal *journal);

// Takes any request that announces a change. A failure is recorded as a gap.
struct reply journal_record(struct journal *journal, const struct request *request);
// Returns an errno.
int journal_sync(struct journal *journal);
void journal_mention(struct journal *journal, const struct journal *other);

// For journal.c, contents.c and sweep.c.

// These return false with errno set.
bool contents_keep(struct journal *journal, const struct request *request, const char *path,
                   const struct file_facts *facts, struct reply *reply);
// Keeps the file's contents within reach, although it is about to lose this name.
bool contents_detach(struct journal *journal, const struct request *request, const char *path,
                     const struct file_facts *facts, struct reply *reply);
// A path that leads to an inode which this segment knows, or NULL. The caller frees it.
char *contents_find(const struct journal *journal, uint64_t inode);
void contents_forget(void *inodes);

struct name *name_find(const struct journal_tables *tables, const char *path);
struct file_facts facts_of_name(const char *path);
