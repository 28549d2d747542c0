// Descriptors, folders and mutexes that are released when their block ends, with errno unchanged.
#pragma once

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

static inline void close_keeping_errno(const int *fd)
{
    const int error = errno;
    close(*fd);
    errno = error;
}

static inline void closedir_keeping_errno(DIR **folder)
{
    const int error = errno;
    if (*folder)
        closedir(*folder);
    errno = error;
}

static inline void unlock_held_mutex(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

#define scoped_fd __attribute__((cleanup(close_keeping_errno)))
#define scoped_dir __attribute__((cleanup(closedir_keeping_errno)))
#define WITH_MUTEX(mutex)                                                        \
    pthread_mutex_t *held_ __attribute__((cleanup(unlock_held_mutex), unused)) = \
        (pthread_mutex_lock(mutex), mutex)
