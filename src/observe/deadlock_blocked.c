// Publishes in this rank's status whether it is blocked, and which ranks could unblock it.
//
// This code runs only in threads that have long been asleep, so it costs a busy job nothing.
#include "base/fatal.h"
#include "base/list.h"
#include "boot/threads.h"
#include "common/text_file.h"
#include "observe/deadlock.h"
#include "transport/transport.h"

#include <dirent.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

struct sleeper {
    struct list link;
    const struct wait *wait;     // NULL while the thread is not in the list
    const struct call *call;     // NULL in a thread of the library's own
    const struct thread *thread; // a pointer, since a restart changes the thread's id
    bool has_polled;             // since the rank last incremented its count of polls
};

static _Thread_local struct sleeper own;

static struct lock lock = LOCK_INIT(observe);
static struct list sleepers = LIST_EMPTY(sleepers);
static uint32_t last_ticket;

#define sleeper_of(member) container_of(member, struct sleeper, link)

static bool is_sleeper(unsigned long id)
{
    list_for_each (member, &sleepers)
        if ((unsigned long)sleeper_of(member)->thread->id == id)
            return true;
    return false;
}

// pthread_join waits, with no time limit, on a shared futex that holds the other thread's id.
static bool is_joining_a_sleeper(unsigned long id)
{
    char text[256];
    unsigned long number, operation, value, time_limit;
    const int fields = sscanf(text_file_read(text, sizeof text, "/proc/self/task/%lu/syscall", id),
                              "%lu %*x %lx %lx %lx", &number, &operation, &value, &time_limit);
    if (fields != 4 || number != SYS_futex || time_limit)
        return false;
    operation &= ~FUTEX_CLOCK_REALTIME;
    return (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) && is_sleeper(value);
}

static bool all_threads_are_blocked(void)
{
    if (!threads_are_concurrent) // no other thread may call MPI while this one is inside
        return true;
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return false;
    nlink_t blocked = 0;
    for (struct dirent *entry; (entry = readdir(threads));) {
        const unsigned long id = strtoul(entry->d_name, NULL, 10);
        blocked +=
            id && (is_sleeper(id) || thread_is_passive((pid_t)id) || is_joining_a_sleeper(id));
    }
    // readdir can miss a thread that is just starting, but the folder's link count includes it.
    struct stat folder;
    const bool all = fstat(dirfd(threads), &folder) == 0 && folder.st_nlink == 2 + blocked;
    closedir(threads);
    return all;
}

static bool publish_wait_for(const uint64_t *set)
{
    struct rank_status *status = status_of(boot.rank);
    const size_t words = rank_set_words(boot.size), bytes = words * sizeof *set;
    if (!atomic_load(&status->wait_for))
        atomic_store(&status->wait_for, shm_allocate(bytes).offset);
    const struct shm_block block = {boot.job_id, atomic_load(&status->wait_for)};
    _Atomic uint64_t *shared = block.offset ? shm_map(block, bytes) : NULL;
    for (size_t i = 0; shared && i < words; i++)
        atomic_store(&shared[i], set[i]);
    return shared;
}

static bool is_marked_blocked(void)
{
    return generation_of(boot.rank) & 1;
}

static void mark_blocked(void)
{
    assert(!is_marked_blocked());
    uint64_t *set = allocate_or_die(rank_set_words(boot.size) * sizeof *set);
    bool is_known = true, is_in_call = false;
    list_for_each (member, &sleepers) {
        const struct sleeper *sleeper = sleeper_of(member);
        is_in_call |= sleeper->call != NULL;
        is_known &= !sleeper->call || add_wait_for(sleeper->wait, sleeper->call, set);
    }
    if (is_known && is_in_call && publish_wait_for(set))
        atomic_fetch_add(&status_of(boot.rank)->generation, 1);
    free(set);
}

static void mark_running(void)
{
    if (is_marked_blocked())
        atomic_fetch_add(&status_of(boot.rank)->generation, 1);
}

static bool all_have_polled(void)
{
    list_for_each (member, &sleepers)
        if (!sleeper_of(member)->has_polled)
            return false;
    list_for_each (member, &sleepers)
        sleeper_of(member)->has_polled = false;
    return true;
}

// Updates the status once every sleeping thread has polled. Returns whether the rank is blocked.
static bool count_poll(void)
{
    if (!all_threads_are_blocked() || (network_is_used() && !network_is_idle()))
        mark_running();
    else if (!is_marked_blocked())
        mark_blocked();
    atomic_fetch_add(&status_of(boot.rank)->polls, 1);
    return is_marked_blocked();
}

void deadlock_thread_sleeps(const struct wait *wait, uint32_t ticket)
{
    if (setting(deadlock) == DEADLOCK_OFF) {
        deadlock_thread_woke();
        return;
    }
    lock_acquire(&lock);
    // The ticket is the mailbox's futex value. If it has changed, the rank was woken meanwhile.
    if (!own.wait || ticket != last_ticket)
        mark_running();
    last_ticket = ticket;
    if (!own.wait) {
        own = (struct sleeper){.wait = wait, .call = thread_self()->call, .thread = thread_self()};
        list_append(&sleepers, &own.link);
    }
    own.has_polled = true;
    const bool is_detected = all_have_polled() && count_poll() && deadlock_detect(wait);
    lock_release(&lock);
    if (is_detected)
        deadlock_report();
}

void deadlock_thread_woke(void)
{
    if (!own.wait)
        return;
    lock_acquire(&lock);
    mark_running();
    list_remove(&own.link);
    own.wait = NULL;
    lock_release(&lock);
}
