// What the journal needs to know about files, file systems and this host.
#pragma once

#include "common/clock.h"
#include "format.h"

#include <stdbool.h>
#include <sys/types.h>

// A file's stored state, and facts that are valid only on this host and at this moment.
struct file_facts {
    struct file_state state;
    uint64_t device, inode;
    int64_t born; // 0 if the file system does not say
    uid_t owner;
};

// Like lstat, but bypasses a network file system's attribute cache. An empty path stands for
// `directory` itself. On failure the mode is 0 and errno is set.
struct file_facts facts_at(int directory, const char *path);
// Also bypasses the cache of names, for a path that another host may have just created or removed.
struct file_facts fresh_facts(const char *path);

static inline bool is_same_inode(const struct file_facts *a, const struct file_facts *b)
{
    return a->state.mode && b->state.mode && a->device == b->device && a->inode == b->inode;
}

void set_modified(const char *path, int64_t time);
bool times_agree(int64_t a, int64_t b);
// Whether they are of one type and, if they are regular files, seem to have the same contents.
bool states_agree(const struct file_state *a, const struct file_state *b);

// A volume is a mounted file system.
enum volume_kind {
    VOLUME_LOCAL,
    VOLUME_NETWORK,
    VOLUME_KERNEL, // /proc, /sys and the like, whose files hold no data
};

enum volume_kind volume_kind_of(const char *path);

// The most by which a file's times can lag behind wall_time.
#define FILE_CLOCK_LAG (50 * MILLISECOND)

int64_t wall_time(void);

// Returns once any file that is made from now on gets a later time of birth than `time`.
void wait_for_file_times_after(int64_t time);

// These identify the current boot, our network namespace, and the mount that a file is on.
uint64_t this_boot(void);
uint64_t this_network(void);
uint64_t mount_of(int fd);
