// Holds a mutex until the end of a block.
#pragma once

#include <pthread.h>

static inline void unlock_held_mutex(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

#define WITH_MUTEX(mutex)                                                        \
    pthread_mutex_t *held_ __attribute__((cleanup(unlock_held_mutex), unused)) = \
        (pthread_mutex_lock(mutex), mutex)
