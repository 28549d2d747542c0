// What the files behind the MPI_T functions share. Private to this layer.
#pragma once

#include "base/list.h"
#include "base/lock.h"
#include "object/object.h"
#include "tool/setting_table.h"

// Guards every list of handles, and the start and end of the interface. Reading takes no lock.
extern struct lock tool_lock;

static inline void tool_unlock(struct lock **lock)
{
    lock_release_always(*lock);
}

// Holds it to the end of the block.
#define WITH_TOOL_LOCK()                                                           \
    struct lock *held_ __attribute__((cleanup(tool_unlock), unused)) = &tool_lock; \
    lock_acquire_always(&tool_lock)

// Under the lock: reads the environment the first time. Returns NULL, or what is wrong with it.
const char *settings_load(void);
extern bool settings_are_frozen;
