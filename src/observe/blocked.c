// Says in this process's notice whether it is blocked, and which ranks could change that.
//
// It is blocked while no thread of it can send or receive anything new. All of this runs in threads
// that have long been asleep, so it costs a busy job nothing.
#include "base/fatal.h"
#include "base/list.h"
#include "boot/boot.h"
#include "boot/helper.h"
#include "mpit/settings.h"
#include "observe/observe.h"
#include "transport/transport.h"

#include <dirent.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct sleeper {
    struct list link;
    const struct wait *wait;     // NULL while the thread is no sleeper
    const struct call *call;     // NULL in a thread of the library's own
    const struct thread *thread; // whose id a restart changes
    bool has_checked;            // since the process last counted a check
};

static _Thread_local struct sleeper own;

static struct lock lock = LOCK_INIT(observe);
static struct list sleepers = LIST_EMPTY(sleepers);
static uint32_t ticket_of_spell;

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
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%lu/syscall", id);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    unsigned long number, operation, value, time_limit;
    const int fields =
        fscanf(file, "%lu %*x %lx %lx %lx", &number, &operation, &value, &time_limit);
    fclose(file);
    if (fields != 4 || number != SYS_futex || time_limit)
        return false;
    operation &= ~FUTEX_CLOCK_REALTIME;
    return (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) && is_sleeper(value);
}

static bool is_bystander(unsigned long id)
{
    return helper_is_bystander((pid_t)id);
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
        blocked += id && (is_sleeper(id) || is_bystander(id) || is_joining_a_sleeper(id));
    }
    // A listing can miss a thread that is just starting. The number of links cannot.
    struct stat folder;
    const bool all = fstat(dirfd(threads), &folder) == 0 && folder.st_nlink == 2 + blocked;
    closedir(threads);
    return all;
}

static bool publish_rescuers(const uint64_t *set)
{
    struct notice *notice = &own_mailbox->notice;
    const size_t words = rank_set_words(boot.size), bytes = words * sizeof *set;
    if (!atomic_load(&notice->rescuers))
        atomic_store(&notice->rescuers, shm_allocate(bytes).offset);
    const struct shm_block block = {boot.job_id, atomic_load(&notice->rescuers)};
    _Atomic uint64_t *shared = block.offset ? shm_map(block, bytes) : NULL;
    for (size_t i = 0; shared && i < words; i++)
        atomic_store(&shared[i], set[i]);
    return shared;
}

static bool is_in_spell(void)
{
    return atomic_load(&own_mailbox->notice.spell) & 1;
}

static void begin_spell(void)
{
    uint64_t *set = allocate_or_die(rank_set_words(boot.size) * sizeof *set);
    bool is_known = true, is_in_call = false;
    list_for_each (member, &sleepers) {
        const struct sleeper *sleeper = sleeper_of(member);
        is_in_call |= sleeper->call != NULL;
        is_known &= !sleeper->call || rescuers_of(sleeper->wait, sleeper->call, set);
    }
    if (is_known && is_in_call && publish_rescuers(set))
        atomic_fetch_add(&own_mailbox->notice.spell, 1);
    free(set);
}

static void end_spell(void)
{
    if (is_in_spell())
        atomic_fetch_add(&own_mailbox->notice.spell, 1);
}

static bool all_have_checked(void)
{
    list_for_each (member, &sleepers)
        if (!sleeper_of(member)->has_checked)
            return false;
    list_for_each (member, &sleepers)
        sleeper_of(member)->has_checked = false;
    return true;
}

// Returns whether the process is blocked.
static bool count_check(void)
{
    if (!all_threads_are_blocked() || (network_is_used() && !network_is_idle()))
        end_spell();
    else if (!is_in_spell())
        begin_spell();
    atomic_fetch_add(&own_mailbox->notice.checks, 1);
    return is_in_spell();
}

void blocked_dozing(const struct wait *wait, uint32_t ticket)
{
    if (setting(deadlock) == DEADLOCK_OFF) {
        blocked_roused();
        return;
    }
    lock_acquire(&lock);
    // A new ticket means that somebody came to wake us between two naps.
    if (!own.wait || ticket != ticket_of_spell)
        end_spell();
    ticket_of_spell = ticket;
    if (!own.wait) {
        own = (struct sleeper){.wait = wait, .call = thread_self()->call, .thread = thread_self()};
        list_append(&sleepers, &own.link);
    }
    own.has_checked = true;
    const bool is_proved = all_have_checked() && count_check() && deadlock_look(wait);
    lock_release(&lock);
    if (is_proved)
        deadlock_announce();
}

void blocked_roused(void)
{
    if (!own.wait)
        return;
    lock_acquire(&lock);
    end_spell();
    list_remove(&own.link);
    own.wait = NULL;
    lock_release(&lock);
}
