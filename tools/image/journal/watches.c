// The files for which seeks and positioned writes matter.
#include "watches.h"

#include "image/manifest.h"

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
    pthread_mutex_lock(&lock);
    const bool exist = watches.count > 0;
    pthread_mutex_unlock(&lock);
    return exist;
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
    pthread_mutex_lock(&lock);
    const struct watch *watch = find(device, inode);
    const int64_t limit = watch ? watch->limit : 0;
    pthread_mutex_unlock(&lock);
    return limit;
}

void watch_set(uint64_t device, uint64_t inode, int64_t limit)
{
    pthread_mutex_lock(&lock);
    struct watch *watch = find(device, inode);
    if (limit > 0)
        *(watch ? watch : table_add(watches, 1)) = (struct watch){device, inode, limit, false};
    else if (watch)
        *watch = watches.items[--watches.count];
    pthread_mutex_unlock(&lock);
}

void watches_age(void)
{
    pthread_mutex_lock(&lock);
    table_for_each (watch, watches)
        watch->is_old = true;
    pthread_mutex_unlock(&lock);
}

void watches_drop_old(void)
{
    pthread_mutex_lock(&lock);
    size_t kept = 0;
    table_for_each (watch, watches)
        if (!watch->is_old)
            watches.items[kept++] = *watch;
    watches.count = kept;
    pthread_mutex_unlock(&lock);
}
