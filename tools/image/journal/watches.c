// The files whose seeks and positioned writes the file journal must follow.
#include "watches.h"

#include "image/mutex.h"
#include "image/table.h"

#include <pthread.h>

struct watch {
    uint64_t device, inode;
    int64_t limit;
    bool is_old;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TABLE_OF(struct watch) watches;

bool watches_exist(void)
{
    WITH_MUTEX(&lock);
    return watches.count > 0;
}

static struct watch *find(uint64_t device, uint64_t inode)
{
    table_for_each (watch, watches)
        if (watch->inode == inode && watch->device == device)
            return watch;
    return NULL;
}

int64_t watch_limit(uint64_t device, uint64_t inode)
{
    WITH_MUTEX(&lock);
    const struct watch *watch = find(device, inode);
    return watch ? watch->limit : 0;
}

void watch_set(uint64_t device, uint64_t inode, int64_t limit)
{
    WITH_MUTEX(&lock);
    struct watch *watch = find(device, inode);
    if (limit > 0)
        *(watch ? watch : table_add(watches, 1)) = (struct watch){device, inode, limit, false};
    else if (watch)
        *watch = watches.items[--watches.count];
}

void watches_mark_old(void)
{
    WITH_MUTEX(&lock);
    table_for_each (watch, watches)
        watch->is_old = true;
}

void watches_drop_old(void)
{
    WITH_MUTEX(&lock);
    table_keep_if(watch, watches, !watch->is_old);
}
